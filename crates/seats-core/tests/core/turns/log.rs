//! The rules of the turn log.

use seats_core::turns::Label;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_line_waits_for_delivery_and_a_dropped_turn_is_a_lost_reply() {
    let host = Host::new();
    let turn = take_turn(&host.runner(), replies()).await.unwrap();
    assert_eq!(host.logged(&[]), json!([]));
    drop(turn);
    for outcome in [TurnOutcome::Delivered, TurnOutcome::Silent, TurnOutcome::ClaimLost] {
        take_turn(&host.runner(), replies()).await.unwrap().finish(outcome).await;
    }
    assert_eq!(
        host.logged(&["/outcome", "/ok"]),
        json!([
            ["reply_lost", false],
            ["delivered", true],
            ["silent", true],
            ["claim_lost", false]
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_written_at_once() {
    let host = Host::new();
    take_turn(&host.runner(), turn().hang()).await.unwrap_err();
    let line = host.logged(&["/outcome", "/failure", "/duration_ms", "/waiting_for"]);
    assert_eq!(line, json!([["failed", "stuck", T * 1000, "model"]]));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_the_host_drops_is_logged_and_recorded_as_cancelled() {
    let host = Host::new();
    timeout(secs(5), take_turn(&host.runner(), turn().hang())).await.unwrap_err();
    let fields = ["/outcome", "/duration_ms"];
    assert_eq!(host.logged(&fields), json!([["cancelled", 5000]]));
    assert_eq!(host.fields("record", &fields), json!([["cancelled", 5000]]));
}

#[tokio::test(start_paused = true)]
async fn a_refused_run_has_a_record_and_a_notice_but_no_line() {
    let host = Host::new();
    take_turn(&host.runner(), refuses()).await.unwrap_err();
    assert_eq!(host.fields("record", &["/failure/kind"]), json!([["not_installed"]]));
    assert_eq!((host.path("log").exists(), host.notices.all().len()), (false, 1));
}

#[tokio::test(start_paused = true)]
async fn every_name_has_a_private_file_of_its_own_in_the_folder() {
    let (host, long) = (Host::new(), "x".repeat(200));
    let (longer, lookalike) = (format!("{long}y"), Label::new("a/b").to_string());
    let names = ["../../x", "", "..", "a/b", "a_b", "a\0b", "é", &long, &longer, &lookalike];
    for name in names {
        drop(host.runner().run(name, &Scripted::new(replies()), task()).await);
    }
    let files = Vec::from_iter(fs::read_dir(host.path("log")).unwrap().flatten());
    assert_eq!((files.len(), host.troubles.all().len()), (names.len(), 0));
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let mode = |path: PathBuf| path.metadata().unwrap().mode() & 0o777;
        assert_eq!(mode(host.path("log")), 0o700);
        assert!(files.iter().all(|file| mode(file.path()) == 0o600));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn writers_at_once_keep_their_lines_whole() {
    let host = Host::new();
    let write = |runner: TurnRunner| async move {
        take_turn(&runner, replies()).await.unwrap().finish(TurnOutcome::Delivered).await;
    };
    let writers = (0..64).map(|_| tokio::spawn(write(host.runner())));
    futures::future::try_join_all(writers).await.unwrap();
    assert_eq!(host.logged(&["/ok"]), json!(vec![[true]; 64]));
}

#[tokio::test(start_paused = true)]
async fn a_torn_line_costs_only_itself() {
    let host = Host::new();
    fs::create_dir(host.path("log")).unwrap();
    fs::write(host.path("log/ann.jsonl"), r#"{"v":1,"ts"#).unwrap();
    drop(take_turn(&host.runner(), replies()).await);
    let log = host.read("log/ann.jsonl");
    let is_whole = log.lines().map(|line| serde_json::from_str::<Value>(line).is_ok());
    assert_eq!(Vec::from_iter(is_whole), [false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_write_error_is_trouble_and_fails_nothing() {
    let host = Host::new();
    fs::write(host.path("log"), "").unwrap();
    let runner = host.runner().record_to(host.path("log/a")).summarise_to(host.path("log/b"));
    take_turn(&runner, replies()).await.unwrap().finish(TurnOutcome::Delivered).await;
    assert_eq!(host.troubles.all().len(), 3);
}
