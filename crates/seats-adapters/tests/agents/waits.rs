//! What the tests of silent waits share.

use std::io;
use std::time::Duration;

use seats_core::FailureKind;
use seats_testkit::AgentHome;
use serde_json::json;

use crate::rig::Ran;

/// Long enough for a healthy run on a loaded machine.
pub(crate) const WINDOW: Duration = Duration::from_secs(8);

/// A command that neither works nor ends while a test lasts.
pub(crate) const HANG: &str = "sleep 170";

/// A command that computes in silence for at least `time`, and leaves most of a core to others.
pub(crate) fn compute(time: Duration) -> String {
    let burst = "for ((i = 0; i < 3000; i++)); do :; done";
    format!("bash -c 'while ((SECONDS <= {})); do {burst}; sleep 0.2; done'", time.as_secs())
}

/// codex's own default model, which calls its tools from JavaScript.
pub(crate) fn code_mode(home: AgentHome) -> io::Result<AgentHome> {
    home.with_config(json!({"model": null}))
}

impl Ran {
    #[track_caller]
    pub(crate) fn assert_stuck_on(&self, awaited: &str) {
        self.assert_failure(FailureKind::Stuck);
        let detail = self.record.failure.as_ref().map(|failure| failure.detail());
        assert!(detail.is_some_and(|detail| detail.contains(awaited)), "{self:#?}");
    }
}
