//! Observers that watch workers as they run, and may steer them a few times.
//!
//! ```
//! use seats_core::pairing::{Pair, Post, Steer, SteerKind, Watch};
//! use seats_core::{Journal, Task};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
//! let observer = |post: Post| async move {
//!     let mut cursor = 0;
//!     while let Ok(seen) = post.watch(Watch::default().after(cursor)).await {
//!         if seen.unfinished.is_empty() {
//!             break;
//!         }
//!         if seen.tools.iter().any(|tool| tool == "WebFetch") {
//!             let steer = Steer::new(SteerKind::Nudge, "it went online", "Use the local docs.", "1");
//!             post.steer(steer).await.ok();
//!         }
//!         cursor = seen.cursor;
//!     }
//!     Ok(())
//! };
//! let pair = Pair::new(Task::new("fix the test"), Journal::in_memory()?);
//! let record = pair.worker("fixer", agent).observer("guard", observer).supervise().await?;
//! assert_eq!(record.runs[0].1.reply.as_deref(), Some("done"));
//! # Ok(())
//! # }
//! ```

mod board;
mod brief;
mod events;
mod ledger;
mod messages;
mod post;
mod shared;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::board::Board;
pub use self::events::PairEvent;
use self::ledger::Ledger;
pub use self::ledger::{Member, members};
pub use self::messages::{PostError, Snapshot, Steer, SteerKind, Steered, Until, Watch};
pub use self::post::Post;
use self::shared::Shared;
use crate::contract::adapter::Adapter;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::live_runs::Listing;
use crate::supervise::RunSet;
use crate::support::feed::{Events, Feed};
use crate::support::journal::{Journal, JournalError};
use crate::support::panics;

const STEER_LIMIT: u32 = 3;
const HIGHEST_STEER_LIMIT: u32 = 16;
const MOST_OBSERVERS: usize = 4;
const LONGEST_NAME: usize = 64;

/// How long observers have to see the end, once the last worker is gone.
const LAST_LOOK: Duration = Duration::from_secs(30);

/// Host code or another agent, which watches from a [`Post`]. Any `Fn(Post) -> Future` is one.
#[async_trait]
pub trait Observer: Send + Sync {
    /// Runs in a task of its own, so that neither a delay nor a panic here reaches a worker.
    ///
    /// The future is dropped when the pair is cancelled, or 30 seconds after its workers end.
    async fn observe(&self, post: Post) -> Result<(), Failure>;
}

#[async_trait]
impl<F, O> Observer for F
where
    F: Fn(Post) -> O + Send + Sync,
    O: Future<Output = Result<(), Failure>> + Send,
{
    async fn observe(&self, post: Post) -> Result<(), Failure> {
        self(post).await
    }
}

/// One task, its workers and its observers, which run in parallel under one correlation id.
///
/// A request that the task's grant does not allow is denied. See the [module's example](self).
#[must_use = "nothing starts until `supervise` is awaited"]
pub struct Pair {
    task: Task,
    journal: Journal,
    policy: StallPolicy,
    workers: Vec<(String, Arc<dyn Adapter>)>,
    observers: Vec<(String, Arc<dyn Observer>)>,
    steer_limit: u32,
    shows_calls: bool,
    listing: Option<Listing>,
    closer: CloseOnDrop,
}

/// Follows and cancels a [`Pair`]. It is the host's, and no observer is given it.
#[derive(Debug, Clone)]
pub struct PairHandle {
    correlation_id: String,
    feed: Arc<Feed<PairEvent>>,
    cancelled: watch::Sender<bool>,
    killed: watch::Sender<bool>,
}

/// Dropping it tells handles and posts that the pair is over.
struct CloseOnDrop {
    handle: PairHandle,
    shared: Option<Arc<Shared>>,
}

/// How a pair went.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PairRecord {
    /// Its id in the journal.
    pub correlation_id: String,
    /// Each worker's run and then its follow-ups, by subject. A run that an interrupt had to end is
    /// `cancelled`, and the follow-up after it has the result.
    pub runs: Vec<(String, Record)>,
    /// How each observer ended, by name. That never changes a worker's result.
    pub observers: Vec<(String, Result<(), Failure>)>,
    /// The observers' [own runs](Post::supervise), by the observer's name.
    pub observer_runs: Vec<(String, Record)>,
}

/// An observer's name, how it ended, and its own runs.
type Observed = (String, Result<(), Failure>, Vec<Record>);

/// Why a pair did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PairError {
    /// It has no worker.
    #[error("a pair needs a worker")]
    NoWorker,
    /// It has no observer, or too many.
    #[error("a pair needs from 1 to {MOST_OBSERVERS} observers, not {0}")]
    ObserverCount(usize),
    /// Two members have this name.
    #[error("`{0}` has two roles; an observer is never also a worker, and each needs its own name")]
    TwoRoles(String),
    /// This cannot be a name.
    #[error("the name {0:?} must be 1 to {LONGEST_NAME} letters, digits or `._:-`")]
    BadName(String),
    /// The steer limit is out of range.
    #[error("the steer limit must be from 1 to {HIGHEST_STEER_LIMIT}, not {0}")]
    SteerLimit(u32),
    /// The pair could not be journalled.
    #[error(transparent)]
    Journal(#[from] JournalError),
}

impl Pair {
    /// A pair with no members yet.
    pub fn new(task: Task, journal: Journal) -> Self {
        let handle = PairHandle {
            correlation_id: uuid::Uuid::now_v7().to_string(),
            feed: Arc::new(Feed::new()),
            cancelled: watch::Sender::new(false),
            killed: watch::Sender::new(false),
        };
        Self {
            task,
            journal,
            policy: StallPolicy::default(),
            workers: Vec::new(),
            observers: Vec::new(),
            steer_limit: STEER_LIMIT,
            shows_calls: false,
            listing: None,
            closer: CloseOnDrop { handle, shared: None },
        }
    }

    /// Sets each worker's policy. Its turn and all its follow-ups share the wall clock and the caps.
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Adds an agent that does the task.
    pub fn worker(mut self, name: impl Into<String>, adapter: impl Adapter + 'static) -> Self {
        self.workers.push((name.into(), Arc::new(adapter)));
        self
    }

    /// Adds one of up to four observers.
    pub fn observer(mut self, name: impl Into<String>, observer: impl Observer + 'static) -> Self {
        self.observers.push((name.into(), Arc::new(observer)));
        self
    }

    /// Sets how often a worker's turn and all its follow-ups may be steered, by all observers
    /// together: from 1 to 16. Default: 3.
    pub fn steer_limit(self, steer_limit: u32) -> Self {
        Self { steer_limit, ..self }
    }

    /// Sets whether observers see each [call's](Snapshot::calls) command, file, status and exit
    /// code. Default: false, since a command may hold what an observer's provider should not get.
    pub fn show_calls(self, shows_calls: bool) -> Self {
        Self { shows_calls, ..self }
    }

    /// Puts its runs on a [list of live runs](crate::live_runs). A lone worker has the listing's
    /// seat. Several workers, and the observers' [own runs](Post::supervise), are `SEAT.NAME`.
    pub fn listed(self, listing: Listing) -> Self {
        Self { listing: Some(listing), ..self }
    }

    /// A handle for events and cancelling.
    pub fn handle(&self) -> PairHandle {
        self.closer.handle.clone()
    }

    /// Runs everyone to the end. Dropping the future ends them all.
    pub async fn supervise(mut self) -> Result<PairRecord, PairError> {
        self.check()?;
        self.task = self.policy.applied_to(self.task);
        let PairHandle { correlation_id, feed, cancelled, killed } = self.handle();
        let ledger =
            Ledger { journal: self.journal.clone(), correlation_id: correlation_id.clone() };
        ledger.enrol(self.roles().map(|(name, role)| (name.to_owned(), role)).collect()).await?;
        let (names, workers): (Vec<_>, _) = self.workers.iter().cloned().unzip();
        let shared = Arc::new(Shared {
            workers,
            board: watch::Sender::new(Board::new(names.into_iter(), self.steer_limit)),
            shows_calls: self.shows_calls,
            listing: self.listing.clone(),
            ledger,
            feed,
            steering: self.workers.iter().map(|_| Default::default()).collect(),
            commands: Default::default(),
            cancelled: cancelled.subscribe(),
            killed: killed.subscribe(),
        });
        self.closer.shared = Some(Arc::clone(&shared));

        let work_is_over = watch::Sender::new(false);
        let observers = self.start_observers(&shared, &work_is_over);
        let work =
            (0..self.workers.len()).map(|index| shared.work(index, &self.task, &self.policy));
        let runs = join_all(work).await.concat();
        work_is_over.send_replace(true);
        let mut ended = observers.join_all().await;
        ended.sort_by_key(|(name, ..)| self.observers.iter().position(|(other, _)| other == name));
        let (mut observers, mut observer_runs) = (Vec::new(), Vec::new());
        for (name, result, records) in ended {
            observer_runs.extend(records.into_iter().map(|record| (name.clone(), record)));
            observers.push((name, result));
        }
        Ok(PairRecord { correlation_id, runs, observers, observer_runs })
    }

    fn start_observers(
        &self,
        shared: &Arc<Shared>,
        work_is_over: &watch::Sender<bool>,
    ) -> JoinSet<Observed> {
        let names: Vec<_> = self.workers.iter().map(|(name, _)| name.as_str()).collect();
        let secrets: Vec<_> =
            shared.workers.iter().map(|worker| Secrets::of(worker, &self.task)).collect();
        let brief =
            Arc::<str>::from(brief::write(self.task.prompt(), &names, self.steer_limit, &secrets));
        let observe = |(name, observer): (String, Arc<dyn Observer>)| {
            let (shared, mut work_is_over) = (Arc::clone(shared), work_is_over.subscribe());
            let runs = RunSet::default();
            let post = Post {
                shared: Arc::clone(&shared),
                observer: name.as_str().into(),
                brief: Arc::clone(&brief),
                last_watched: Arc::default(),
                runs: runs.clone(),
                is_brief_literal: self.task.has_literal_prompt(),
            };
            async move {
                let is_late = async {
                    work_is_over.wait_for(|is_over| *is_over).await.ok();
                    tokio::time::sleep(LAST_LOOK).await;
                };
                let observing = panics::catch_async(async { observer.observe(post).await });
                let result = tokio::select! {
                    biased;
                    () = shared.until_cancelled() => Err(Failure::cancelled()),
                    result = observing => result.map_err(Failure::panicked).flatten(),
                    () = is_late => Err(Failure::new(FailureKind::Timeout, "it outlasted the workers")),
                };
                (name, result, shared.stop(&runs).await)
            }
        };
        self.observers.iter().cloned().map(observe).collect()
    }

    fn roles(&self) -> impl Iterator<Item = (&str, &'static str)> {
        let workers = self.workers.iter().map(|(name, _)| (name.as_str(), "worker"));
        workers.chain(self.observers.iter().map(|(name, _)| (name.as_str(), "observer")))
    }

    fn check(&self) -> Result<(), PairError> {
        if self.workers.is_empty() {
            return Err(PairError::NoWorker);
        } else if !(1..=MOST_OBSERVERS).contains(&self.observers.len()) {
            return Err(PairError::ObserverCount(self.observers.len()));
        } else if !(1..=HIGHEST_STEER_LIMIT).contains(&self.steer_limit) {
            return Err(PairError::SteerLimit(self.steer_limit));
        }
        let mut seen = std::collections::HashSet::new();
        for (name, _) in self.roles() {
            let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._:-".contains(c));
            if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
                return Err(PairError::BadName(crate::support::text::one_line(name, LONGEST_NAME)));
            } else if !seen.insert(name) {
                return Err(PairError::TwoRoles(name.to_owned()));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Pair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pair")
            .field("roles", &self.roles().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}

impl PairHandle {
    /// The id under which the journal has the pair.
    pub fn correlation_id(&self) -> &str {
        &self.correlation_id
    }

    /// Subscribes to events. To miss none, subscribe before the pair is first polled.
    pub fn events(&self) -> Events<PairEvent> {
        self.feed.subscribe()
    }

    /// Drops the observers, and ends every run with its grace period.
    pub fn cancel(&self) {
        self.cancelled.send_replace(true);
    }

    /// Cancels with no grace, or cuts short a grace period that has begun.
    pub fn kill(&self) {
        self.killed.send_replace(true);
        self.cancel();
    }
}

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.shared.iter().for_each(|shared| shared.abandon());
        self.handle.feed.close();
    }
}
