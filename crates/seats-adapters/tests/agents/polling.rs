//! codex stops waiting for a long command and polls it, in a way that depends on the model.

use std::time::Duration;

use seats_core::StallPolicy;
use seats_testkit::{ProviderRequest, Response};
use serde_json::json;

use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::{HANG, WINDOW, code_mode, compute};

test_on!([codex]:
    directly,
    directly_when_resumed,
    from_scripts,
    from_scripts_when_resumed,
    by_its_cell,
    by_its_cell_when_resumed,
);

/// codex makes a poll last 5 s or more. A shorter window would end within the first.
const LONGER_THAN_A_POLL: Duration = Duration::from_secs(10);
const DEV_SERVER: &str = "for i in $(seq 800); do echo serving; sleep 0.2; done";
const GREETING: &str = "Hello.";

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// `exec_command`, then `write_stdin`.
    Direct,
    /// The same, each in a script of its own.
    Scripts,
    /// One script waits for the command, and the model calls `wait` on that script's cell. The
    /// command starts only after the script has first yielded.
    Cell,
}

impl Style {
    fn start(self, command: &str) -> Response {
        let input = json!({"cmd": command, "yield_time_ms": 250});
        match self {
            Self::Direct => Response::new().tool("exec_command", input),
            Self::Scripts => Response::new().code(format!("text(await tools.exec_command({input}))")),
            Self::Cell => Response::new().code(format!(
                r#"// @exec: {{"yield_time_ms": 100}}
                await new Promise((resolve) => setTimeout(resolve, 300));
                let result = await tools.exec_command({input});
                while (result.session_id) result = await tools.write_stdin({{session_id: result.session_id}});"#
            )),
        }
    }

    /// Checks on what the last result left running, if anything.
    fn poll(self, request: &ProviderRequest) -> Option<Response> {
        let result = request.tool_results().pop()?;
        let number_after = |label: &str| -> Option<u64> {
            result.split_once(label)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        Some(match self {
            Self::Direct => {
                let input = json!({"session_id": request.running_session()?, "yield_time_ms": 250});
                Response::new().tool("write_stdin", input)
            }
            Self::Scripts => {
                let input = json!({"session_id": number_after(r#""session_id":"#)?});
                Response::new().code(format!("text(await tools.write_stdin({input}))"))
            }
            Self::Cell => {
                let cell = number_after("cell ID ")?.to_string();
                Response::new().tool("wait", json!({"cell_id": cell, "yield_time_ms": 1000}))
            }
        })
    }
}

#[derive(Clone, Copy)]
struct Setting {
    cli: Cli,
    style: Style,
    is_resumed: bool,
}

impl Setting {
    /// The model gives `responses`, and then polls for as long as there is something to poll.
    async fn run(self, responses: &[Response], policy: fn(StallPolicy) -> StallPolicy) -> Ran {
        let responses = responses.to_vec();
        let script =
            move |request: &ProviderRequest| match responses.get(request.tool_results().len()) {
                _ if request.prompt() == GREETING => Response::reply(DONE),
                Some(response) => response.clone(),
                None => self.style.poll(request).unwrap_or_else(|| Response::reply(DONE)),
            };
        let mut rig = Rig::scripted(self.cli, script).await;
        if self.style != Style::Direct {
            rig = rig.with_home(code_mode);
        }
        let mut task = rig.task(PROMPT);
        if self.is_resumed {
            task = task.resuming(rig.run_task(rig.task(GREETING)).await.conversation());
        }
        rig.with_policy(policy).run_task(task).await
    }

    async fn tells_work_from_hangs(self) {
        let start = |command: &str| self.style.start(command);
        let computes = [start(&format!("{}; echo computed", compute(WINDOW * 2)))];
        let hangs = [start(HANG)];
        // A script that went on polling the server would look like the model doing so.
        let serve = if self.style == Style::Direct { self.style } else { Style::Scripts };
        let then_hangs = [serve.start(DEV_SERVER), start(HANG)];
        let then_model_hangs = match self.is_resumed {
            // Until its next call, the model might as well be in the middle of a poll.
            true => vec![serve.start(DEV_SERVER), serve.start("true"), Response::hang()],
            false => vec![start(DEV_SERVER), Response::hang()],
        };
        let (computed, hung, hung_later, model_hung) = tokio::join!(
            self.run(&computes, |policy| policy.tool_stall(WINDOW)),
            self.run(&hangs, |policy| policy.tool_stall(LONGER_THAN_A_POLL)),
            self.run(&then_hangs, |policy| policy.tool_stall(LONGER_THAN_A_POLL)),
            self.run(&then_model_hangs, |policy| policy.model_stall(WINDOW)),
        );

        computed.assert_reply(DONE);
        assert!(computed.record.abandoned.is_empty(), "{computed:#?}");
        hung.assert_stuck_on("the tool");
        hung_later.assert_stuck_on("the tool");
        model_hung.assert_stuck_on("the model");
    }
}

async fn directly(cli: Cli) {
    Setting { cli, style: Style::Direct, is_resumed: false }.tells_work_from_hangs().await;
}

async fn directly_when_resumed(cli: Cli) {
    Setting { cli, style: Style::Direct, is_resumed: true }.tells_work_from_hangs().await;
}

async fn from_scripts(cli: Cli) {
    Setting { cli, style: Style::Scripts, is_resumed: false }.tells_work_from_hangs().await;
}

async fn from_scripts_when_resumed(cli: Cli) {
    Setting { cli, style: Style::Scripts, is_resumed: true }.tells_work_from_hangs().await;
}

async fn by_its_cell(cli: Cli) {
    Setting { cli, style: Style::Cell, is_resumed: false }.tells_work_from_hangs().await;
}

async fn by_its_cell_when_resumed(cli: Cli) {
    Setting { cli, style: Style::Cell, is_resumed: true }.tells_work_from_hangs().await;
}
