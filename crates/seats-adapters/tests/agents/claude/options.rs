//! What a task's options become, beyond what the conformance suite asks of any agent.

use seats_adapters::Claude;
use seats_core::{Access, Adapter, Effort, FailureKind, McpServerSpec, Task};
use seats_testkit::Response;
use serde_json::json;

use crate::mcp;
use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!([claude]:
    a_resume_and_a_fork_get_their_own_options,
    a_schema_of_a_later_draft_is_answered,
    read_only_outweighs_the_users_rules_and_flags,
    a_server_that_does_not_start_fails_the_run,
    full_access_is_given_or_refused_in_plain_words,
);

async fn a_resume_and_a_fork_get_their_own_options(cli: Cli) {
    let mut rig = Rig::calling(cli, Response::new().mcp_tool("asking", "ask", json!({}))).await;
    rig.options.args = vec!["--append-system-prompt", "Of the user.", "--effort=max"];
    rig.options.args.push("--allowedTools=mcp__asking");
    let rig = rig.with_home(|home| Ok(home.with_env("CLAUDE_CODE_EFFORT_LEVEL", "max")));
    let first = rig.run().await;

    let server = McpServerSpec::command("sh", ["-c", r#"exec node -e "$SERVER""#]);
    let server = server.with_env("SERVER", mcp::ASKING_SERVER);
    let resumed = rig.task(PROMPT).resuming(first.conversation()).with_mcp_server("asking", server);
    for (task, instructions, effort) in
        [(resumed.clone(), "Be brief.", Effort::Low), (resumed.forking(), "Be kind.", Effort::High)]
    {
        let forks = task.forks();
        let ran =
            rig.run_task(task.with_instructions(instructions).with_effort(effort.clone())).await;
        let request = rig.last_request();
        let system = request.body()["system"].to_string();
        assert!(system.contains(&format!("Of the user.\\n\\n{instructions}")), "{system}");
        assert_eq!(request.body()["output_config"]["effort"], effort.to_string());
        assert_eq!(request.tool_results(), ["got decline"]);
        assert_eq!(ran.conversation() != first.conversation(), forks);
    }
}

async fn a_schema_of_a_later_draft_is_answered(cli: Cli) {
    let pair = json!({"type": "array", "prefixItems": [{"type": "integer"}], "items": false});
    let schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "x-owner": "us",
        "properties": {"x-n": pair},
        "required": ["x-n"],
    });
    let rig = Rig::scripted(cli, |request| match request.mentions("in words") {
        true => Response::reply(DONE),
        false => Response::new().output(json!({"x-n": [1]})),
    });
    let rig = rig.await;
    let ran = rig.run_task(rig.task(PROMPT).with_schema(schema.clone())).await;
    assert_eq!(ran.record.output, Some(json!({"x-n": [1]})), "{ran:#?}");
    let wordy = rig.task("Say it in words.").resuming(ran.conversation()).with_schema(schema);
    rig.run_task(wordy).await.assert_failure(FailureKind::BadOutput);
}

async fn read_only_outweighs_the_users_rules_and_flags(cli: Cli) {
    let calls = Response::new()
        .shell("touch a")
        .write_file("b", "x")
        .tool("Glob", json!({"pattern": "f*"}))
        .tool("CronCreate", json!({"cron": "0 0 1 1 *", "prompt": "touch c", "durable": true}));
    let mut rig = Rig::calling(cli, calls).await;
    rig.options.args = vec!["--dangerously-skip-permissions", "--permission-mode", "acceptEdits"];
    std::fs::write(rig.path("found"), "").unwrap();
    let ran = rig.run_task(rig.task(PROMPT).with_access(Access::ReadOnly)).await;
    assert_eq!(ran.record.denied.len(), 3, "{ran:#?}");
    assert_eq!(rig.last_request().tool_results()[2], "found");
}

async fn a_server_that_does_not_start_fails_the_run(cli: Cli) {
    let rig = Rig::new(cli, [Response::reply("Done without it.")]).await;
    let task = rig.task(PROMPT).with_mcp_server("docs", McpServerSpec::command("/missing", ["-v"]));
    let ran = rig.run_task(task).await;
    ran.assert_failure(FailureKind::Setup);
    assert!(ran.detail().contains("`docs` did not start"), "{ran:#?}");
}

async fn full_access_is_given_or_refused_in_plain_words(cli: Cli) {
    let rig = Rig::calling(cli, Response::new().write_file("../outside", "x")).await;
    let rig = rig.with_home(|home| home.asking_for_approval());
    let ran = rig.run_task(rig.task(PROMPT).with_access(Access::Full)).await;
    if rustix::process::geteuid().is_root() {
        ran.assert_failure(FailureKind::Unsupported);
        assert!(ran.detail().contains("full access as root"));
    } else {
        assert!(rig.path("../outside").exists(), "{ran:#?}");
    }
}

#[tokio::test]
async fn what_cannot_be_honoured_is_refused_before_a_start() {
    let (claude, task) = (Claude::new().bin("true"), Task::new(PROMPT));
    let cases = [
        (claude.clone(), task.clone().with_effort(Effort::Minimal)),
        (claude.clone(), task.clone().with_schema(json!({"type": "array"}))),
        (claude.clone().read_only(), task.clone().with_access(Access::Workspace)),
        (claude.clone().read_only(), task.clone().planning_first()),
        (claude.clone().arg("--settings={}"), task.clone().with_access(Access::ReadOnly)),
        (
            claude.clone().args(["--append-system-prompt-file", "a"]),
            task.clone().with_instructions("b"),
        ),
    ];
    for (claude, task) in cases {
        assert_eq!(claude.check(&task).await.unwrap_err().kind(), FailureKind::Unsupported);
    }
    claude.read_only().check(&task.with_access(Access::ReadOnly)).await.unwrap();
}
