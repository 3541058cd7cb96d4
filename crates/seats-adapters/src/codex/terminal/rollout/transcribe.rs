//! What the transcript takes from the model's own calls, since the rollout has no item for a
//! checklist, and one for a command only once that has ended.

use seats_core::transcript::{CallKind, CallStatus, ToolFinished, ToolStarted};

use super::Rollout;
use crate::codec::Output;
use crate::codex::raw::RawResult;
use crate::codex::terminal::pending::PendingCall;
use crate::codex::terminal::script::sole_call;
use crate::codex::transcript::checklist;
use crate::json;

const COMMAND: &str = "exec_command";

impl Rollout {
    pub(super) fn transcribe_call(
        &mut self,
        call: &PendingCall,
        subagent: Option<&str>,
        out: &mut Output,
    ) {
        let in_script = (call.name == "exec").then(|| sole_call(&call.input)).flatten();
        match in_script.as_ref().map_or((&*call.name, &call.input), |(name, input)| (name, input)) {
            ("update_plan", input) if subagent.is_none() => {
                checklist(input).into_iter().for_each(|plan| out.item(plan));
            }
            // A script's command has an id of its own, which only its item shows.
            (COMMAND, input) if in_script.is_none() => {
                let mut started = ToolStarted::new(&call.id, CallKind::Execute, COMMAND);
                let folder = json::find_string(input, "workdir").map(|it| call.cwd.join(it));
                started.command = json::find_string(input, "cmd");
                started.folder = folder.or_else(|| Some(call.cwd.clone()));
                self.transcript.begin(started, subagent, out);
            }
            _ => {}
        }
    }

    /// A command that was refused, or that the sandbox stopped, never gets its item.
    pub(super) fn transcribe_result(&mut self, call: &PendingCall, text: &str, out: &mut Output) {
        let result = RawResult::new(text);
        if call.name != COMMAND || result.handle().is_some() {
            return;
        }
        let mut finished = match result.exit_code() {
            Some(0) => ToolFinished::new(&call.id, CallStatus::Ok, result.body),
            Some(_) => ToolFinished::new(&call.id, CallStatus::Failed, result.body),
            None if text.contains("aborted by user") => {
                ToolFinished::new(&call.id, CallStatus::Interrupted, "")
            }
            None => ToolFinished::new(&call.id, CallStatus::Failed, text),
        };
        finished.exit_code = result.exit_code().and_then(|code| code.try_into().ok());
        self.transcript.finish_early(finished, out);
    }
}
