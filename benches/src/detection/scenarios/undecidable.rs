//! Runs whose evidence is that of the opposite label.

use seats_testkit::Response;

use super::Label::{HangLikeWork, WorkLikeHang};
use super::{Cli, DONE, Scenario, shell};

pub(super) fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(WorkLikeHang, "A healthy tool that waits in silence", |cue| {
            cue.once(shell(cue.tool("wait", 2.0)))
        }),
        Scenario::new(WorkLikeHang, "Pings for 1.5 windows, which codex hides", |cue| {
            Response::new().pings(cue.windows(0.1), 15).text(DONE)
        })
        .only(&[Cli::Codex]),
        Scenario::new(HangLikeWork, "A hung tool that spins", |cue| {
            cue.onset(shell(cue.tool("compute", 30.0)))
        }),
    ]
}
