//! Finds an agent that keeps making the same tool calls.

use std::collections::VecDeque;
use std::fmt;

const LONGEST_CYCLE: usize = 10;

/// How many calls of one agent are remembered.
const MOST_CALLS: usize = 256;

/// Past this many, the agent that has been silent longest is forgotten.
const MOST_AGENTS: usize = 64;

/// A finished call, in fingerprints.
#[derive(Debug, Clone, Copy)]
pub(super) struct Finished {
    pub(super) batch: u64,
    pub(super) input: u64,
    pub(super) input_and_result: u64,
}

/// How calls have repeated. It displays as the start of a sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Repetition {
    Cycle { calls: usize, rounds: usize },
    NothingNew { calls: usize },
}

impl fmt::Display for Repetition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cycle { calls: 1, rounds } => {
                write!(f, "one tool call came {rounds} times in a row")
            }
            Self::Cycle { calls, rounds } => {
                write!(f, "a cycle of {calls} tool calls came {rounds} times in a row")
            }
            Self::NothingNew { calls } => {
                write!(f, "{calls} tool calls in a row repeated earlier ones")
            }
        }
    }
}

/// The calls of the main agent and of each subagent, the latest to make one last.
#[derive(Debug, Default)]
pub(super) struct Loops(Vec<Agent>);

#[derive(Debug, Default)]
struct Agent {
    id: Option<u64>,
    inputs: History,
    results: History,
}

impl Loops {
    pub(super) fn push(&mut self, id: Option<u64>, call: Finished) {
        let known = self.0.extract_if(.., |agent| agent.id == id).next();
        let mut agent = known.unwrap_or_else(|| Agent { id, ..Agent::default() });
        agent.inputs.push(call.input, call.batch);
        agent.results.push(call.input_and_result, call.batch);
        if self.0.len() == MOST_AGENTS {
            self.0.remove(0);
        }
        self.0.push(agent);
    }

    pub(super) fn forget(&mut self, id: Option<u64>) {
        self.0.retain(|agent| agent.id != id);
    }

    /// How the latest agent's calls repeat, whatever their results.
    pub(super) fn same_inputs(&self, rounds: u32) -> Option<Repetition> {
        self.0.last()?.inputs.repetition(rounds)
    }

    /// How the latest agent's calls repeat along with their results.
    pub(super) fn same_results(&self, rounds: u32) -> Option<Repetition> {
        self.0.last()?.results.repetition(rounds)
    }
}

#[derive(Debug, Default)]
struct History {
    /// The latest calls, newest first.
    recent: VecDeque<u64>,
    /// For each length of cycle, how many calls in a row matched the one a cycle earlier.
    streaks: [usize; LONGEST_CYCLE],
    /// The latest batch, and how many of `recent` belong to it.
    batch: (u64, usize),
    stretch: Stretch,
}

/// The calls since the last one that was new.
#[derive(Debug, Default)]
struct Stretch {
    calls: usize,
    batches: usize,
    /// Until a call comes twice, this may be a second pass over some files, as after a compaction.
    has_a_call_twice: bool,
}

impl History {
    fn push(&mut self, call: u64, batch: u64) {
        let is_new_batch = batch != self.batch.0;
        if is_new_batch {
            self.batch = (batch, 0);
        }
        match self.recent.iter().position(|earlier| *earlier == call) {
            // The model had not seen the first one's result, so it cannot be ignoring that.
            Some(back) if back < self.batch.1 => return,
            Some(back) => {
                self.stretch.has_a_call_twice |= back < self.stretch.calls;
                self.stretch.calls += 1;
                self.stretch.batches += usize::from(is_new_batch);
            }
            None => self.stretch = Stretch::default(),
        }
        for (back, streak) in self.streaks.iter_mut().enumerate() {
            *streak = if self.recent.get(back) == Some(&call) { *streak + 1 } else { 0 };
        }
        self.recent.truncate(MOST_CALLS - 1);
        self.recent.push_front(call);
        self.batch.1 += 1;
    }

    fn repetition(&self, rounds: u32) -> Option<Repetition> {
        let rounds = usize::try_from(rounds).ok().filter(|rounds| *rounds > 1)?;
        let cycle = (1..=LONGEST_CYCLE).find(|calls| self.streaks[calls - 1] / calls >= rounds - 1);
        // Ten at the default. No healthy turn of those in docs/performance.md went past four.
        let long = rounds.saturating_add(rounds.div_ceil(4));
        let Stretch { calls, batches, has_a_call_twice } = self.stretch;
        let stretch =
            (has_a_call_twice && batches >= long).then_some(Repetition::NothingNew { calls });
        cycle.map(|calls| Repetition::Cycle { calls, rounds }).or(stretch)
    }
}
