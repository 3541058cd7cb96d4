//! What a run's processes show: whether a silent wait is working, what it waits for, and which of
//! them are its commands. Without `/proc`, as on macOS, only their family ties and CPU time are seen.

mod commands;
mod groups;
mod history;
mod inspect;
mod io;
mod member;
mod own_work;
mod ownership;
mod quiet;
mod roles;
mod root;
mod snapshot;
mod starvation;
#[cfg(all(test, target_os = "linux", feature = "claude", feature = "codex"))]
mod table_only;
mod timeline;
mod traffic;
mod waits;

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use seats_core::{Activity, Event, Inspection, RunningCall, ToolKind, Warning};

use self::history::History;
use self::roles::Cli;
use self::root::Root;
use self::snapshot::TreeSnapshot;
use self::timeline::Timeline;
use self::traffic::Provider;
use crate::containment::{self, Tree};

/// The longest that a command gets to clean up, before its CLI kills it.
const CLEAN_UP: Duration = Duration::from_secs(1);

/// The longest that a stalled command gets to clean up, while its turn waits.
const LONGEST_GRACE: Duration = Duration::from_secs(5);

/// How long a CLI gets to take a message or an interrupt, before it sees a command end.
const HEAD_START: Duration = Duration::from_millis(250);

/// The shortest silence of the model's for which an inspection stays to watch its connections.
const WORTH_WATCHING: Duration = Duration::from_secs(1);

const NO_TABLE: &str = "seats cannot read the process table, so silent work is not seen";
const OUT_OF_SIGHT: &str = "no process of this run belongs to the running command, so silent work \
                            is not seen; a launcher may run the agent elsewhere";

const REMOTE: &str = "the worker is remote, so silent work is not seen";

/// Clones share one state.
#[derive(Clone)]
pub(crate) struct Evidence(Arc<Shared>);

struct Shared {
    /// `None` for a remote worker.
    root: Option<Root>,
    timeline: Mutex<Timeline>,
    history: Mutex<History>,
    /// Locked only to be copied or replaced, so that an inspection holds up no probe.
    provider: Mutex<Provider>,
    has_warned: AtomicBool,
    /// Held during an inspection.
    inspecting: Mutex<()>,
}

/// What one probe found.
#[derive(Default)]
pub(crate) struct Finding {
    pub(crate) activity: Activity,
    /// To be reported. Only the first probe that is blind has one.
    pub(crate) warning: Option<Event>,
}

impl Evidence {
    /// `arguments` are those of an agent's CLI. A plain command has `None`, and all its processes
    /// count.
    pub(crate) fn new(tree: &Tree, arguments: Option<&[OsString]>) -> Self {
        let leader = tree.leader().cast_signed();
        let cli = arguments.map(|arguments| Cli::new(leader, arguments));
        Self::of(Some(Root::held(tree, cli)))
    }

    /// For processes that seats did not start, under the leader of a terminal's session. None of
    /// them is ever signalled.
    #[cfg(feature = "tmux")]
    pub(crate) fn of_session(leader: u32, is_agent: bool) -> Self {
        let leader = leader.cast_signed();
        Self::of(Some(Root::foreign(leader, is_agent.then(|| Cli::new(leader, &[])))))
    }

    /// It finds no work and signals nothing, since what a launcher does says nothing of the worker.
    pub(crate) fn of_remote() -> Self {
        Self::of(None)
    }

    fn of(root: Option<Root>) -> Self {
        let (timeline, history, provider, has_warned, inspecting) = Default::default();
        Self(Arc::new(Shared { root, timeline, history, provider, has_warned, inspecting }))
    }

    /// For a CLI that reports each hook that a turn waits for.
    pub(crate) fn ignore_unreported_hooks(&self) {
        self.timeline().are_hooks_reported = true;
    }

    /// For an agent that may be a bridge to the CLI which talks to the provider.
    pub(crate) fn watch_helpers_traffic(&self) {
        self.timeline().may_be_a_bridge = true;
    }

    /// Takes each event that the worker's own output caused, as it is reported.
    pub(crate) fn follow(&self, event: &Event) {
        self.follow_since(event, Instant::now());
    }

    /// The same, for output that is polled: the event may have come at any time from `since`.
    pub(crate) fn follow_since(&self, event: &Event, since: Instant) {
        if !matches!(event, Event::Item(_)) {
            self.timeline().follow(event, since);
        }
    }

    /// For a warm worker that has just been sent its next turn.
    pub(crate) fn expect_another_turn(&self) {
        self.timeline().expect_another_turn();
        self.0.has_warned.store(false, Ordering::Relaxed);
    }

    /// Whether the processes of these calls have worked since the last look.
    pub(crate) async fn probe(&self, calls: &[RunningCall]) -> Finding {
        // A read of `/proc` can hang with its process. Later looks must not pile up behind it.
        if self.0.history.try_lock().ok().is_none_or(|mut history| history.is_still_asleep()) {
            return Finding::default();
        }
        let (evidence, calls, asked) = (self.clone(), calls.to_vec(), Instant::now());
        let look = seats_core::unblock(move || evidence.look(&calls, asked));
        look.await.ok().flatten().unwrap_or_default()
    }

    fn look(&self, calls: &[RunningCall], asked: Instant) -> Option<Finding> {
        let mut history = self.0.history.try_lock().ok()?;
        let timeline = self.timeline().clone();
        let root = self.0.root.as_ref();
        let Some(snapshot) = root.and_then(|root| TreeSnapshot::take(root, timeline.turn_began))
        else {
            // A wait for the model is not worth a warning, since it seldom has a process.
            let is_real = |call: &RunningCall| call.kind != ToolKind::Hook || timeline.has_hook();
            let why = if root.is_some() { NO_TABLE } else { REMOTE };
            let warning = calls.iter().any(is_real).then(|| self.warn_once(why)).flatten();
            return Some(Finding { warning, ..Finding::default() });
        };
        let lag = snapshot.taken.duration_since(asked);
        let (mut activity, mut provider) = (Activity::default(), self.provider().clone());
        activity.traffic = provider.look(&snapshot, &timeline);
        *self.provider() = provider;
        activity.is_working = history.compare(snapshot, calls, lag, &timeline);
        let warning = history.is_blind().then(|| self.warn_once(OUT_OF_SIGHT)).flatten();
        Some(Finding { activity, warning })
    }

    /// What the processes of these calls are waiting for.
    pub(crate) async fn inspect(&self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        let (evidence, calls, asked) = (self.clone(), calls.to_vec(), Instant::now());
        let timeline = self.timeline().clone();
        let inspection = seats_core::unblock(move || {
            // An earlier one may have hung with its process.
            let _only_one = evidence.0.inspecting.try_lock().ok()?;
            let snapshot = evidence.present_snapshot(timeline.turn_began)?;
            let lag = snapshot.taken.duration_since(asked);
            let groups = groups::of_calls(&snapshot, &calls, lag, &timeline);
            let mut inspection = Inspection::default();
            inspection.commands = quiet::explain(&groups, &snapshot, quiet_for);
            let provider = evidence.provider().clone();
            let may_watch = inspection.commands.is_empty() && quiet_for >= WORTH_WATCHING;
            inspection.traffic = provider.inspect(&snapshot, &timeline, quiet_for, may_watch);
            Some(inspection)
        });
        inspection.await.ok().flatten().unwrap_or_default()
    }

    /// Blocks, unless the last probe's still holds.
    fn present_snapshot(&self, turn_began: Option<Instant>) -> Option<TreeSnapshot> {
        let renewed = self.0.history.try_lock().ok().and_then(|it| it.last()?.renewed(turn_began));
        renewed.or_else(|| TreeSnapshot::take(self.0.root.as_ref()?, turn_began))
    }

    /// Ends the command that an inspection gave this id, in the background.
    pub(crate) fn stop_command(&self, id: u64, notice: String, grace: Duration) {
        let (evidence, turn_began) = (self.clone(), self.timeline().turn_began);
        let stop = move || {
            std::thread::sleep(HEAD_START);
            let look = || TreeSnapshot::take_to_signal(evidence.0.root.as_ref()?, turn_began);
            let snapshot = look()?;
            let shell = snapshot.shells().find(|shell| commands::id_of(shell) == id)?;
            inspect::add_to_collected_output(shell.pid, &notice);
            let processes = commands::processes_of(&snapshot, shell);
            let mut targets: Vec<_> = processes.iter().copied().map(commands::target).collect();
            containment::end_in_order(&targets, &[], grace.min(LONGEST_GRACE));
            // What they started meanwhile goes too.
            if let Some(later) = look() {
                let left = commands::in_sessions(&later, &commands::sessions_of(&processes));
                targets.extend(left.into_iter().map(commands::target));
            }
            containment::kill(&targets);
            Some(())
        };
        if let Err(error) = std::thread::Builder::new().name("seats-stop-tool".into()).spawn(stop) {
            tracing::warn!(%error, "a stalled command could not be stopped");
        }
    }

    fn warn_once(&self, detail: &str) -> Option<Event> {
        let is_first = !self.0.has_warned.swap(true, Ordering::Relaxed);
        is_first.then(|| Event::Warning { warning: Warning::EvidenceBlind, detail: detail.into() })
    }

    /// For an interrupt that has just been sent: a job that asks the commands that are awaited now
    /// to end, and waits a moment for them. The job blocks.
    pub(crate) fn end_awaited_commands(&self) -> impl FnOnce() + Send + use<> {
        let (evidence, timeline) = (self.clone(), self.timeline().clone());
        move || {
            let Some(root) = &evidence.0.root else { return };
            // Not commands alone: one that a script has just begun is reported during the wait.
            if !timeline.calls.iter().any(|call| call.is_awaited) {
                return;
            }
            std::thread::sleep(HEAD_START);
            if let Some(snapshot) = TreeSnapshot::take_to_signal(root, timeline.turn_began) {
                let shells = commands::awaited(&snapshot, &timeline);
                containment::end_in_order(&commands::targets(&snapshot, &shells), &[], CLEAN_UP);
            }
        }
    }

    /// For a turn that is being cancelled: a job for when the CLI is idle again, which ends whatever
    /// is left of the commands that are open now. The job blocks.
    pub(crate) fn kill_open_commands(&self) -> impl FnOnce() + Send + use<> {
        let (evidence, timeline) = (self.clone(), self.timeline().clone());
        move || {
            let look = || {
                let snapshot =
                    TreeSnapshot::take_to_signal(evidence.0.root.as_ref()?, timeline.turn_began)?;
                Some(commands::of_open_calls(&snapshot, &timeline)).filter(|left| !left.is_empty())
            };
            let Some(left) = look() else { return };
            containment::end_in_order(&left, &[], CLEAN_UP);
            // Again, for what they started meanwhile.
            containment::kill(&look().unwrap_or_default());
        }
    }

    /// For a stop with this grace period: asks every command that the CLI holds to end, and waits a
    /// moment for them. The CLI is paused meanwhile, so that it tells the model nothing.
    pub(crate) async fn end_all_commands(&self, grace: Duration) {
        let (evidence, turn_began) = (self.clone(), self.timeline().turn_began);
        let patience = CLEAN_UP.min(grace / 3);
        if patience.is_zero() || !self.0.root.as_ref().is_some_and(Root::is_agent) {
            return;
        }
        let job = seats_core::unblock(move || {
            let snapshot = TreeSnapshot::take_to_signal(evidence.0.root.as_ref()?, turn_began)?;
            let shells: Vec<_> = snapshot.shells().collect();
            let holders = commands::holders(&snapshot, &shells);
            containment::end_in_order(&commands::targets(&snapshot, &shells), &holders, patience);
            Some(())
        });
        tokio::time::timeout(patience * 3 / 2, job).await.ok();
    }

    fn provider(&self) -> MutexGuard<'_, Provider> {
        self.0.provider.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn timeline(&self) -> MutexGuard<'_, Timeline> {
        self.0.timeline.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
