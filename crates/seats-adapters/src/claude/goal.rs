//! How a `/goal` ended, which only the transcript shows. claude calls the turn a success even if the
//! goal's judge found it impossible, or gave no verdict.

use seats_core::{Failure, FailureKind};
use serde::Deserialize;

#[derive(Default)]
pub(super) struct Goal {
    /// Of a goal that is still open.
    condition: Option<String>,
    /// The judge has answered in this run of the Stop hooks.
    has_verdict: bool,
    why_unmet: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    attachment: Option<Attachment>,
    /// In the summary that follows each run of the Stop hooks, of which the judge is one.
    hook_infos: Option<Vec<StopHook>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Attachment {
    GoalStatus(Status),
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Status {
    condition: Option<String>,
    met: bool,
    failed: bool,
    /// The goal was set or cleared, not judged.
    sentinel: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StopHook {
    prompt_text: Option<String>,
}

impl Goal {
    /// Takes any entry of the transcript.
    pub(super) fn read(&mut self, entry: &str) {
        match serde_json::from_str(entry) {
            Ok(Entry { attachment: Some(Attachment::GoalStatus(status)), .. }) => {
                self.status(status)
            }
            Ok(Entry { hook_infos: Some(hooks), .. }) => self.stop_hooks_ran(&hooks),
            _ => {}
        }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        self.why_unmet.as_deref().map(|reason| Failure::new(FailureKind::Blocked, reason))
    }

    /// An open goal holds in the next turn too, but how the last turn left it does not.
    pub(super) fn next_turn(&mut self) {
        self.why_unmet = None;
    }

    fn status(&mut self, status: Status) {
        let Status { condition, met, failed, sentinel, reason } = status;
        let reason = reason.as_deref().unwrap_or("its judge gave no reason");
        *self = Self {
            condition: condition.filter(|_| !met && !failed),
            has_verdict: !sentinel,
            why_unmet: failed.then(|| format!("the goal could not be achieved: {reason}")),
        };
    }

    fn stop_hooks_ran(&mut self, hooks: &[StopHook]) {
        let is_judge = |hook: &StopHook| hook.prompt_text == self.condition;
        if self.condition.is_some() && hooks.iter().any(is_judge) && !self.has_verdict {
            let reason = "the goal could not be judged: the model that checks it gave no verdict";
            self.why_unmet = Some(reason.to_owned());
        }
        self.has_verdict = false;
    }
}
