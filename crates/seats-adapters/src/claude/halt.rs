//! Whether a hook had the last word in a turn. claude calls such a turn a success.

use seats_core::{Failure, FailureKind};
use serde::Deserialize;

const UNSATISFIED: &str = "a Stop hook or a goal was still not satisfied";

#[derive(Default)]
pub(super) struct Halt {
    reason: Option<String>,
    /// A hook's output alone is not enough, since claude ignores that of some events.
    is_certain: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookOutput {
    #[serde(rename = "continue")]
    may_continue: bool,
    stop_reason: Option<String>,
}

impl Halt {
    pub(super) fn hook_printed(&mut self, name: &str, stdout: &str) {
        if let Ok(HookOutput { may_continue: false, stop_reason }) = serde_json::from_str(stdout) {
            self.reason = Some(stopped_by(name, stop_reason.as_deref()));
        }
    }

    #[cfg(feature = "tmux")]
    pub(super) fn hook_stopped(&mut self, name: &str, reason: Option<&str>) {
        self.set(stopped_by(name, reason));
    }

    /// Takes the notice with which claude says that it will not go on.
    pub(super) fn announced(&mut self, notice: &str) {
        // A failure's detail is stored, and the prompt must not be.
        let (reason, _) = notice.split_once("Original prompt:").unwrap_or((notice, ""));
        self.set(reason.trim().to_owned());
    }

    /// A Stop hook or a goal sends the model back to work with a message. After several in a row,
    /// claude ends the turn without asking the model.
    pub(super) fn model_was_told(&mut self, message: &str) {
        if let Some(feedback) = message.strip_prefix("Stop hook feedback:") {
            self.set(format!("{UNSATISFIED}: {}", feedback.trim()));
        }
    }

    /// A response with nothing in it leaves no other trace in the transcript.
    #[cfg(feature = "tmux")]
    pub(super) fn stop_hooks_passed(&mut self) {
        if self.reason().is_some_and(|reason| reason.starts_with(UNSATISFIED)) {
            self.model_responded();
        }
    }

    pub(super) fn model_responded(&mut self) {
        *self = Self::default();
    }

    pub(super) fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        let reason = self.reason().filter(|_| self.is_certain)?;
        Some(Failure::new(FailureKind::Blocked, reason))
    }

    fn set(&mut self, reason: String) {
        *self = Self { reason: Some(reason), is_certain: true };
    }
}

fn stopped_by(hook: &str, reason: Option<&str>) -> String {
    format!("the hook `{hook}` stopped the turn: {}", reason.unwrap_or("it gave no reason"))
}
