//! What many turns add up to.

mod durations;
mod tally;
mod windows;

use std::collections::BTreeMap;

pub use self::durations::Durations;
pub use self::tally::Tally;
pub use self::windows::WindowAdvice;
use super::label::Label;
use super::line::TurnLine;

const MOST_NAMES: usize = 200;

/// Counts, durations, cost and quiet gaps, in bounded memory however many lines are added.
///
/// After 200 seats, agents, failures or unknown outcomes, new ones share the name `~other`.
///
/// ```no_run
/// use seats_core::turns::{Summary, TurnLog};
///
/// let mut summary = Summary::default();
/// TurnLog::new("turns").read(None, |line| summary.add(&line))?;
/// for (seat, tally) in &summary.seats {
///     println!("{seat}: {} of {} turns were ok", tally.ok, tally.turns);
/// }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// Every turn.
    pub overall: Tally,
    /// The turns of each seat.
    pub seats: BTreeMap<Label, Tally>,
    /// The turns of each agent.
    pub agents: BTreeMap<Label, Tally>,
    waits: BTreeMap<Label, windows::Waits>,
}

impl Summary {
    /// Takes one more turn into account.
    pub fn add(&mut self, line: &TurnLine) {
        self.overall.add(line);
        group(&mut self.seats, &line.seat).add(line);
        group(&mut self.agents, &line.agent).add(line);
        group(&mut self.waits, &line.agent).add(line);
    }

    /// Advice for each agent and each kind of wait that it has been seen in.
    pub fn windows(&self) -> impl Iterator<Item = WindowAdvice<'_>> {
        self.waits.iter().flat_map(|(agent, waits)| waits.advice(agent))
    }
}

fn group<'a, T: Default>(groups: &'a mut BTreeMap<Label, T>, name: &Label) -> &'a mut T {
    let has_room = groups.len() < MOST_NAMES || groups.contains_key(name);
    groups.entry(if has_room { name.clone() } else { overflow() }).or_default()
}

/// [`Label::new`] never gives this.
fn overflow() -> Label {
    Label::read("~other".to_owned())
}
