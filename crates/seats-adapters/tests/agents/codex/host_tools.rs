//! The host's tools, which a thread keeps from its start.

use seats_adapters::Codex;
use seats_core::transcript::CallStatus;
use seats_core::{FailureKind, HostTool, Run};
use serde_json::json;

use super::assert_failure;
use super::items::{Model, Transcribed};
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};

test_on!([codex]: hold_through_a_resume_and_a_fork_or_are_refused);

fn tool(name: &str, key: &str, result: Result<&'static str, &'static str>) -> HostTool {
    let id = json!({"type": "integer", "minimum": 1, "description": "Its number"});
    let schema = json!({"type": "object", "properties": {key: id}, "required": [key]});
    HostTool::new(name, "Reads a ticket", schema, move |input| async move {
        result.map(|text| format!("{text} {}", input["id"])).map_err(str::to_owned)
    })
}

async fn hold_through_a_resume_and_a_fork_or_are_refused(cli: Cli) {
    Model::each(async |model| {
        let rig = model.of(Rig::calling(cli, model.call("ticket", json!({"id": 7}))).await);
        let mut task = rig.task(PROMPT);
        for (result, forks) in [(Ok("open"), false), (Err("gone"), true), (Ok("shut"), false)] {
            let run = task.clone().with_tool(tool("ticket", "id", result));
            let seen = Transcribed::of(rig.prepare(if forks { run.forking() } else { run })).await;

            seen.ran.assert_reply(DONE);
            let (status, told) = match result {
                Ok(text) => (CallStatus::Ok, format!("{text} 7")),
                Err(text) => (CallStatus::Failed, text.to_owned()),
            };
            let [(call, end)] = seen.calls()[..] else { panic!("{:#?}", seen.items) };
            assert_eq!((&*call.name, &call.input), ("ticket", &Some(json!({"id": 7}))));
            assert_eq!((&end.status, &end.output), (&status, &told));
            assert!(rig.last_request().tool_results()[0].contains(&told));
            task = task.resuming(seen.ran.conversation());
        }

        let asked = rig.provider.requests().len();
        for (name, key) in [("other", "id"), ("ticket", "number"), ("exec_command", "id")] {
            let ran = rig.run_task(task.clone().with_tool(tool(name, key, Ok("")))).await;
            assert_failure(&ran, FailureKind::Unsupported, name);
        }
        let remote = Codex::new().bin(rig.home.bin()).env_clear().envs(rig.home.env()).remote(true);
        let ran = Ran::of(Run::new(remote, task.with_tool(tool("ticket", "id", Ok(""))))).await;
        assert_failure(&ran, FailureKind::Unsupported, "not on this machine");
        assert_eq!(rig.provider.requests().len(), asked);
    })
    .await;
}
