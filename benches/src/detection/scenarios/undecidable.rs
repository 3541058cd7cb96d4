//! Runs whose evidence is that of the opposite label.

use super::Label::{HangLikeWork, WorkLikeHang};
use super::{Scenario, shell};

pub(super) fn all() -> Vec<Scenario> {
    vec![
        Scenario::new(WorkLikeHang, "A healthy tool that waits in silence", |cue| {
            cue.once(shell(cue.tool("wait", 2.0)))
        }),
        Scenario::new(HangLikeWork, "A hung tool that spins", |cue| {
            cue.onset(shell(cue.tool("compute", 30.0)))
        }),
    ]
}
