//! How long a window should be, going by how quiet healthy turns get.

use std::time::Duration;

use super::Durations;
use crate::turns::{Label, TurnLine, TurnOutcome};
use crate::{FailureKind, QuietGaps, Wait};

const WAITS: [Wait; 4] = [Wait::Startup, Wait::Model, Wait::Tool, Wait::Approval];

/// What the log says about one agent's window for one kind of wait.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct WindowAdvice<'a> {
    /// Whose window it is.
    pub agent: &'a Label,
    /// What it is for. Background work counts as a tool.
    pub wait: Wait,
    /// The longest quiet gap of each healthy turn: one with no failure, retry, nudge or stopped tool.
    pub gaps: &'a Durations,
    /// How many turns were stopped as stuck in this wait. If any were, healthy gaps longer than the
    /// present window could not be recorded, so the suggestion may be too low.
    pub stuck: u64,
}

impl WindowAdvice<'_> {
    /// With fewer healthy turns than this, nothing is suggested.
    pub const FEWEST_TURNS: u64 = 20;

    /// Whether this wait has a window to set. An approval has none, since a person may take any
    /// time.
    pub fn has_window(&self) -> bool {
        self.wait != Wait::Approval
    }

    /// Twice the longest gap, rounded up to a multiple of 30 seconds, for a wait that
    /// [has a window](Self::has_window).
    pub fn suggested(&self) -> Option<Duration> {
        const STEP: Duration = Duration::from_secs(30);
        let can_suggest = self.has_window() && self.gaps.count() >= Self::FEWEST_TURNS;
        let longest = self.gaps.longest().filter(|_| can_suggest)?;
        let steps = (2 * longest.as_millis()).div_ceil(STEP.as_millis()).max(1);
        Some(STEP * steps.try_into().unwrap_or(u32::MAX))
    }
}

/// One agent's evidence, in the order of [`WAITS`].
#[derive(Debug, Clone, Default)]
pub(super) struct Waits([Evidence; WAITS.len()]);

#[derive(Debug, Clone, Default)]
struct Evidence {
    gaps: Durations,
    stuck: u64,
}

impl Waits {
    pub(super) fn add(&mut self, line: &TurnLine) {
        let QuietGaps { startup, model, tool, approval } = line.quiet;
        let gaps = [startup, model, tool, approval];
        let (is_healthy, stuck_in) = (is_healthy(line), stuck_in(line));
        for ((evidence, wait), gap) in self.0.iter_mut().zip(WAITS).zip(gaps) {
            evidence.stuck += u64::from(stuck_in == Some(wait));
            if let Some(gap) = gap.filter(|_| is_healthy) {
                evidence.gaps.add(gap);
            }
        }
    }

    pub(super) fn advice<'a>(&'a self, agent: &'a Label) -> impl Iterator<Item = WindowAdvice<'a>> {
        self.0.iter().zip(WAITS).filter_map(move |(&Evidence { ref gaps, stuck }, wait)| {
            (gaps.count() + stuck > 0).then_some(WindowAdvice { agent, wait, gaps, stuck })
        })
    }
}

/// A turn that was retried or nudged, or had a tool stopped, may have a hang among its gaps.
fn is_healthy(line: &TurnLine) -> bool {
    let ended_early = matches!(line.outcome, TurnOutcome::Failed | TurnOutcome::Cancelled);
    let was_helped = line.attempts > 1 || line.nudges > 0 || line.cause.is_some();
    !ended_early && line.failure.is_none() && !was_helped
}

fn stuck_in(line: &TurnLine) -> Option<Wait> {
    let is_stuck = line.failure.as_ref()?.as_str() == FailureKind::Stuck.name();
    let wait = line.waiting_for.filter(|_| is_stuck)?;
    Some(if wait == Wait::Background { Wait::Tool } else { wait })
}
