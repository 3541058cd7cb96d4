use std::fs;

use seats_testkit::Response;

use crate::harness::{Cli, once};

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn hooks_run_at_their_events() {
    for cli in Cli::BOTH {
        let provider = once(Response::new().shell("echo tool >>log")).await;
        let mut home = cli.home(provider.url());
        for event in ["Stop", "PreToolUse", "UserPromptSubmit"] {
            home = home.with_hook(event, format!("echo {event} >>log")).unwrap();
        }
        cli.run(&home).await.assert_success();

        let log = fs::read_to_string(home.work_dir().join("log")).unwrap();
        assert_eq!(log, "UserPromptSubmit\nPreToolUse\ntool\nStop\n", "{cli:?}");
    }
}
