//! Joins what a worker sees of its processes with what the watchdog knows of its wait.

use std::time::Duration;

use super::Watchdog;
use super::countdown::Countdown;
use crate::contract::diagnosis::{Cause, Diagnosis};
use crate::contract::evidence::{Inspection, QuietCommand, Traffic};
use crate::contract::observation::Wait;

/// A model that spoke more recently than this is not called silent, unless its window has run out.
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);

/// How long a ping is remembered if the model's window is off.
const PING_MEMORY: Duration = Duration::from_secs(60);

impl Watchdog {
    /// Why the worker is quiet. Nothing is concealed or clipped yet.
    pub(crate) fn diagnose(&self, inspection: Inspection) -> Diagnosis {
        let countdown = self.countdown();
        let Inspection { commands, traffic } = inspection;
        // An idle daemon says nothing of why a command is quiet.
        let rank =
            |it: &QuietCommand| (it.command_line.is_empty(), it.diagnosis.cause == Cause::Unknown);
        if let Some(command) = commands.into_iter().min_by_key(rank) {
            return self.diagnose_command(command);
        }
        let (cause, summary) = match countdown.wait {
            Wait::Model => self.diagnose_model(&traffic, countdown),
            Wait::Tool if self.waits_only_for_the_model(countdown.wait) => {
                self.diagnose_model(&traffic, countdown)
            }
            wait => (Cause::Unknown, format!("nothing shows why the wait for {wait} is quiet")),
        };
        let command = QuietCommand {
            diagnosis: Diagnosis { cause, summary, ..Diagnosis::default() },
            ..QuietCommand::default()
        };
        self.diagnose_command(command)
    }

    /// Adds the call that these processes belong to, and its output.
    pub(crate) fn diagnose_command(&self, command: QuietCommand) -> Diagnosis {
        let QuietCommand { diagnosis, command_line, .. } = command;
        let hook = self.turn.hooks.names().last();
        let call = self.turn.tools.likeliest(self.turn.wait().0, &command_line);
        let (name, text) = call.filter(|_| hook.is_none()).unzip();
        let command_line = Some(command_line).filter(|line| !line.is_empty());
        let call = text.and_then(|text| text.command()).or(command_line);
        Diagnosis {
            call: call.or_else(|| hook.or(name).cloned()),
            last_output: text.and_then(|text| text.output()).or(diagnosis.last_output),
            ..diagnosis
        }
    }

    fn waits_only_for_the_model(&self, wait: Wait) -> bool {
        self.turn.tools.has_model_call(wait) && self.to_probe(wait).next().is_none()
    }

    fn diagnose_model(&self, traffic: &Traffic, countdown: Countdown) -> (Cause, String) {
        let memory = self.window(Wait::Model).unwrap_or(PING_MEMORY);
        let is_pinged = self.turn.model.pinged_at.is_some_and(|at| countdown.now - at < memory);
        let has_just_spoken =
            countdown.now - countdown.since < SHORTEST_SILENCE && !countdown.is_expired();
        let (cause, summary) = match traffic {
            _ if self.is_repeating_text() => (Cause::Unknown, "the model only repeats itself"),
            Traffic::Stream => (Cause::Unknown, "the provider is streaming a response"),
            _ if has_just_spoken => (Cause::Unknown, "the model has only just fallen quiet"),
            Traffic::NoConnection => {
                (Cause::NoConnection, "the agent has no connection to its provider")
            }
            _ if is_pinged || *traffic == Traffic::Trickle => {
                (Cause::ProviderPingsOnly, "the connection to the provider carries only pings")
            }
            Traffic::Silent => {
                (Cause::ProviderSilent, "the connection to the provider is open, and silent")
            }
            Traffic::Trickle | Traffic::Unknown => {
                (Cause::Unknown, "the connection to the provider cannot be seen")
            }
        };
        (cause, summary.to_owned())
    }
}
