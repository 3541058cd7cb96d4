//! Which of an account's runs may have a worker. It is given the time, and does no I/O.
//!
//! A run asks for a place. The ledger offers places in order, and a run takes its offer when it next
//! asks. An offer lapses, so that a host that is frozen holds up nobody for long.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::trouble::{KnownTrouble, Obstacle, Setback, Trouble};

const OFFER_LASTS: Duration = Duration::from_secs(10);

/// After trouble, the waiting runs start about this far apart, or closer if there are many.
const RELEASE_GAP: Duration = Duration::from_millis(250);
const LONGEST_RELEASE: Duration = Duration::from_secs(10);

/// The present time on the account's clock, and a seed for any jitter.
#[derive(Debug, Clone, Copy)]
pub(super) struct Now {
    pub(super) time: Duration,
    pub(super) seed: u64,
}

/// What decides whether a run should be the probe.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Applicant {
    pub(crate) has_retries: bool,
    pub(crate) attempts: u32,
}

/// The answer to a run that asks for a place.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Admission {
    Start,
    Wait {
        /// `None` if the run waits only for a place under the limit, or for its turn to start.
        obstacle: Option<Obstacle>,
        /// When the answer may differ even if no run does anything.
        ask_again_in: Option<Duration>,
    },
}

/// Runs are keyed by their ids, which sort by age.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ledger {
    /// With the limit that each asked for.
    live: BTreeMap<String, Option<NonZeroU32>>,
    waiting: BTreeMap<String, Waiter>,
    trouble: Option<KnownTrouble>,
    cleared_at: Duration,
    /// When an offer lapses or a probe is due.
    review_at: Option<Duration>,
    /// The runs that should ask again, until they are taken.
    #[serde(skip)]
    to_wake: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Waiter {
    #[serde(flatten)]
    applicant: Applicant,
    limit: Option<NonZeroU32>,
    /// When it may start, if it has an offer.
    starts_at: Option<Duration>,
}

impl Ledger {
    /// Queues the run if it is new, and makes it live if its turn has come.
    pub(super) fn ask(
        &mut self,
        run: &str,
        applicant: Applicant,
        limit: Option<NonZeroU32>,
        Now { time: now, .. }: Now,
    ) -> Admission {
        if !self.waiting.contains_key(run) || self.review_at.is_some_and(|at| now >= at) {
            self.drop_lapsed(now);
            self.live.remove(run);
            let waiter = Waiter { applicant, limit, starts_at: None };
            self.waiting.entry(run.to_owned()).or_insert(waiter);
            self.offer_places(now);
        }
        let starts_at = self.waiting.get(run).and_then(|waiter| waiter.starts_at);
        if starts_at.is_none_or(|at| now < at) {
            return Admission::Wait {
                obstacle: self.trouble.as_ref().map(|known| known.obstacle(now)),
                ask_again_in: starts_at.or(self.review_at).map(|at| at.saturating_sub(now)),
            };
        }
        self.waiting.remove(run);
        self.live.insert(run.to_owned(), limit);
        if let Some(known) = &mut self.trouble {
            known.begin_probe(run, now);
            self.withdraw_offers();
        }
        self.offer_places(now);
        Admission::Start
    }

    /// The run's agent is retrying a request that it first sent at `asked_at`. The run should stand
    /// down if this returns an obstacle. If a probe is wanted, the run becomes that instead.
    pub(super) fn retrying(
        &mut self,
        run: &str,
        setback: &Setback,
        asked_at: Duration,
        Now { time: now, .. }: Now,
    ) -> Option<Obstacle> {
        // The provider has answered another run since, so this failure may be the run's own.
        if self.trouble.is_none() && asked_at < self.cleared_at {
            return None;
        }
        self.change_trouble(now, |trouble| {
            let known = trouble.get_or_insert_with(|| KnownTrouble::new(setback, now));
            let is_probe_due = known.is_probe_due(now);
            known.note(setback, now);
            // One error may be a slow one, so the trouble is in doubt until there is another.
            if is_probe_due {
                known.begin_probe(run, now);
            }
        });
        let known = self.trouble.as_ref().filter(|known| !known.is_probed_by(run));
        known.map(|known| known.obstacle(now))
    }

    /// The provider has answered a request that the run sent at `asked_at`.
    pub(super) fn answered(&mut self, run: &str, asked_at: Duration, now: Now) {
        if self.trouble.as_ref().is_some_and(|known| known.is_ended_by(run, asked_at, now.time)) {
            self.clear(now);
        }
    }

    /// The run has stopped waiting, or its worker is gone. With a setback, that is how it failed.
    pub(super) fn leave(&mut self, run: &str, setback: Option<&Setback>, now: Now) {
        self.live.remove(run);
        self.waiting.remove(run);
        let now = now.time;
        self.change_trouble(now, |trouble| {
            let was_probe = trouble.as_ref().is_none_or(|known| known.is_probed_by(run));
            if let Some(setback) = setback {
                trouble.get_or_insert_with(|| KnownTrouble::new(setback, now)).note(setback, now);
            }
            if let Some(known) = trouble.as_mut().filter(|_| was_probe) {
                known.end_probe(setback.is_some(), now);
            }
        });
    }

    /// Forgets the trouble, and releases the waiting runs one after another.
    pub(super) fn clear(&mut self, Now { time: now, seed }: Now) -> Option<Trouble> {
        let cleared = self.trouble.as_ref()?.trouble.clone();
        self.cleared_at = now;
        self.change_trouble(now, |trouble| *trouble = None);

        let mut starts: Vec<_> =
            self.waiting.values_mut().filter_map(|waiter| waiter.starts_at.as_mut()).collect();
        let gap = RELEASE_GAP.min(LONGEST_RELEASE.div_f64(starts.len().max(1) as f64));
        let mut jitter = fastrand::Rng::with_seed(seed);
        for (starts_at, place) in starts.iter_mut().zip(0_u32..) {
            **starts_at = now.saturating_add(gap.mul_f64(f64::from(place) + jitter.f64()));
        }
        self.offer_places(now);
        Some(cleared)
    }

    /// An offer was made on what was known then, so a change withdraws it.
    fn change_trouble(&mut self, now: Duration, change: impl FnOnce(&mut Option<KnownTrouble>)) {
        let outline = |trouble: &Option<KnownTrouble>| {
            trouble.as_ref().map(|known| (known.obstacle(now), known.next_probe))
        };
        let before = outline(&self.trouble);
        change(&mut self.trouble);
        if outline(&self.trouble) != before {
            self.withdraw_offers();
        }
        self.offer_places(now);
    }

    fn withdraw_offers(&mut self) {
        self.waiting.values_mut().for_each(|waiter| waiter.starts_at = None);
        self.to_wake.extend(self.waiting.keys().cloned());
    }

    /// A run that lost its offer has its old position when it asks again.
    fn drop_lapsed(&mut self, now: Duration) {
        self.waiting.retain(|_, waiter| waiter.lapses_at().is_none_or(|at| now < at));
    }

    fn offer_places(&mut self, now: Duration) {
        let offers = self.waiting.values().filter(|waiter| waiter.starts_at.is_some()).count();
        let limit = self.limit().map_or(usize::MAX, |limit| limit.get() as usize);
        let room = limit.saturating_sub(self.live.len() + offers);
        let in_order = self.waiting.iter_mut().filter(|(_, waiter)| waiter.starts_at.is_none());
        let chosen: Vec<_> = match &self.trouble {
            None => in_order.take(room).collect(),
            Some(known) if now < known.next_probe || offers > 0 || room == 0 => Vec::new(),
            // A run that can afford to fail, and each in turn.
            Some(_) => in_order
                .min_by_key(|(_, waiter)| {
                    (!waiter.applicant.has_retries, waiter.applicant.attempts)
                })
                .into_iter()
                .collect(),
        };
        for (run, waiter) in chosen {
            waiter.starts_at = Some(now);
            self.to_wake.push(run.clone());
        }
        let next_probe = self.trouble.as_ref().map(|known| known.next_probe).filter(|at| now < *at);
        self.review_at =
            self.waiting.values().filter_map(Waiter::lapses_at).chain(next_probe).min();
    }

    pub(super) fn take_runs_to_wake(&mut self) -> Vec<String> {
        std::mem::take(&mut self.to_wake)
    }

    /// The runs that hold a place or an offer, and so may keep others waiting.
    pub(super) fn holders(&self) -> impl Iterator<Item = &String> {
        let offered = self.waiting.iter().filter(|(_, waiter)| waiter.starts_at.is_some());
        self.live.keys().chain(offered.map(|(run, _)| run))
    }

    pub(super) fn runs(&self) -> impl Iterator<Item = &String> {
        self.live.keys().chain(self.waiting.keys())
    }

    pub(super) fn has(&self, run: &str) -> bool {
        self.live.contains_key(run) || self.waiting.contains_key(run)
    }

    pub(super) fn known_trouble(&self) -> Option<&KnownTrouble> {
        self.trouble.as_ref()
    }

    pub(super) fn live_runs(&self) -> usize {
        self.live.len()
    }

    pub(super) fn waiting_runs(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn limit(&self) -> Option<NonZeroU32> {
        let of_waiting = self.waiting.values().map(|waiter| &waiter.limit);
        self.live.values().chain(of_waiting).flatten().min().copied()
    }
}

impl Waiter {
    fn lapses_at(&self) -> Option<Duration> {
        self.starts_at.map(|at| at.saturating_add(OFFER_LASTS))
    }
}
