//! An agent that stays warm: a shell that runs each prompt as one line of script.
//!
//! A turn prints `TOOL` and `RESULT` around a command, and ends with `DONE reply`, or with `IDLE` if
//! it was cancelled. The shell is sent `:` when it may start its command, and for a cancel.

use seats_adapters::{Codec, Keeper, Output, Program};
use seats_core::{
    Adapter, Attempt, Capability, Control, Event, Failure, ToolCall, ToolKind, Worker, async_trait,
};

/// It adds its pid to the file `$LEDGER`.
const SCRIPT: &str = r#"echo $$ >>"$LEDGER"; while read -r line; do eval "$line"; done"#;

const CALL: &str = "call";

pub(crate) struct ShellAgent(Program);

impl ShellAgent {
    pub(crate) fn new(keeper: Keeper) -> Self {
        Self(Program::new("sh").args(["-c", SCRIPT]).keeper(keeper))
    }
}

#[async_trait]
impl Adapter for ShellAgent {
    fn name(&self) -> &str {
        "shell"
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::{Nudge, Resume, StayWarm, StopTools};
        matches!(capability, Nudge | Resume | StayWarm | StopTools)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.0.start(attempt, Box::new(FirstPrompt(attempt.task.prompt().to_owned()))).await
    }
}

struct FirstPrompt(String);

impl Codec for FirstPrompt {
    fn open(&mut self, out: &mut Output) {
        begin_turn(&self.0, out);
    }

    fn line(&mut self, line: &str, out: &mut Output) {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("BEGIN", _) => {
                out.emit(Event::Conversation { id: "chat".into() });
                out.emit(Event::TurnStarted);
            }
            ("TOOL", _) => {
                out.emit(Event::ToolStarted(ToolCall::new(CALL, ToolKind::Command, "sleep")));
                out.send_line(":");
            }
            ("RESULT", _) => out.emit(Event::ToolFinished { id: CALL.into(), output: "".into() }),
            ("DONE", reply) => {
                out.emit(Event::Finished { reply: reply.to_owned() });
                out.ready();
            }
            ("IDLE", _) => out.ready(),
            _ => out.notice(line),
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        match control {
            Control::NextTurn { prompt, .. } => begin_turn(&prompt, out),
            Control::CancelTurn => out.send_line(":"),
            _ => {}
        }
    }
}

fn begin_turn(prompt: &str, out: &mut Output) {
    out.send_line(format!("echo BEGIN; {prompt}"));
}
