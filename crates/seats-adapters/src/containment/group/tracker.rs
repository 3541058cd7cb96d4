//! The one thread that looks for the descendants of every run. It ends when no run needs it.
//!
//! Nobody else scans the table, so a read that hangs delays a stop by [`PATIENCE`] at most.

use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use super::descendants::Descendants;
use super::scan::Scan;

/// How long a look is waited for.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// A look costs more on a system with more processes, so there it is taken less often.
const PAUSE_PER_PROCESS: Duration = Duration::from_millis(3);
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

static STATE: Mutex<State> = Mutex::new(State {
    runs: Vec::new(),
    new_since: None,
    has_thread: false,
    asked: 0,
    answered: 0,
    looking_since: None,
    read_at: None,
});
static WAKE_THREAD: Condvar = Condvar::new();
static ANSWERED: Condvar = Condvar::new();

struct State {
    runs: Vec<Arc<Descendants>>,
    /// When the oldest run began that has had no look yet.
    new_since: Option<u64>,
    has_thread: bool,
    /// Requests for a look are numbered. One look answers all that came before it began.
    asked: u64,
    answered: u64,
    looking_since: Option<Instant>,
    /// When the last look began. `None` if it could not read the table.
    read_at: Option<Instant>,
}

impl State {
    fn lock() -> MutexGuard<'static, Self> {
        STATE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A host that was short of threads may have one now.
    fn start_thread(&mut self) -> bool {
        if !self.has_thread && !self.runs.is_empty() {
            let builder = thread::Builder::new().name("seats-tracker".into());
            self.has_thread = builder.spawn(track).is_ok();
        }
        self.has_thread
    }
}

/// A run's descendants, which are looked for until this is dropped.
#[derive(Debug)]
pub(super) struct Tracked(Arc<Descendants>);

impl Tracked {
    pub(super) fn new(descendants: Descendants) -> Self {
        let (run, mut state) = (Arc::new(descendants), State::lock());
        state.new_since = Some(state.new_since.unwrap_or(u64::MAX).min(run.since));
        state.runs.push(run.clone());
        state.start_thread();
        Self(run)
    }
}

impl Deref for Tracked {
    type Target = Arc<Descendants>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let mut state = State::lock();
        state.runs.retain(|run| !Arc::ptr_eq(run, &self.0));
        if state.runs.is_empty() {
            WAKE_THREAD.notify_one();
        }
    }
}

/// Waits for a look that begins after this call. Says whether the table was read in time.
pub(super) fn look(patience: Duration) -> bool {
    let mut state = State::lock();
    let has_hung = state.looking_since.is_some_and(|time| time.elapsed() > PATIENCE);
    if has_hung || !state.start_thread() {
        return false;
    }
    state.asked += 1;
    let request = state.asked;
    WAKE_THREAD.notify_one();
    let is_pending = |state: &mut State| state.has_thread && state.answered < request;
    let waited = ANSWERED.wait_timeout_while(state, patience, is_pending);
    let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
    state.answered >= request && state.read_at.is_some()
}

/// Brings every run's [`Descendants`] up to date. Blocks for a second at most.
pub(crate) fn refresh_descendants() {
    look(PATIENCE);
}

/// As [`refresh_descendants`], but a look that was just taken will do.
pub(crate) fn refresh_stale_descendants() {
    let is_stale = State::lock().read_at.is_none_or(|time| time.elapsed() > SHORTEST_PAUSE);
    if is_stale {
        refresh_descendants();
    }
}

fn track() {
    let (mut scan, mut state) = (Scan::default(), State::lock());
    loop {
        let pause =
            PAUSE_PER_PROCESS.saturating_mul(scan.processes().try_into().unwrap_or(u32::MAX));
        let is_idle = |state: &mut State| state.answered == state.asked && !state.runs.is_empty();
        let waited = WAKE_THREAD.wait_timeout_while(
            state,
            pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
            is_idle,
        );
        (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.runs.is_empty() {
            state.has_thread = false;
            return ANSWERED.notify_all();
        }
        let (runs, new_since, asked) = (state.runs.clone(), state.new_since.take(), state.asked);
        let was_asked = asked > state.answered;
        state.looking_since = Some(Instant::now());
        drop(state);

        if let Some(since) = new_since {
            scan.reconsider(since);
        }
        let was_read = !was_asked && scan.is_current() || scan.update(&runs);

        state = State::lock();
        state.read_at = state.looking_since.take().filter(|_| was_read);
        state.answered = asked;
        ANSWERED.notify_all();
    }
}
