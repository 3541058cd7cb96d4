//! Workers, limits, and the check that a host has come through.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitOptions};
use rustix::process::{getrlimit, kill_process, setrlimit, waitpid};
use seats_adapters::{Command, Keeper, Tmux};
use seats_core::{
    Adapter, Containment, Failure, FailureKind, Handle, Record, Run, StallPolicy, Task, Wait,
};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::resources::{PATIENCE, Process, Resources};

/// Leaves a daemon, shrugs off SIGTERM, and never ends. It writes its parent's pid to `$READY`.
pub(crate) const STUBBORN: &str =
    r#"trap '' TERM; setsid sleep 600 & echo $PPID >"$READY"; exec sleep 600"#;

static USES_TMUX: AtomicBool = AtomicBool::new(false);

pub(crate) fn in_tmux(command: Command) -> Tmux {
    USES_TMUX.store(true, Ordering::Relaxed);
    Tmux::command(command)
}

pub(crate) fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

/// Replies with its prompt. It starts no other process, and opens no file.
pub(crate) fn healthy() -> Command {
    shell(r#"read -r prompt; echo "$prompt""#)
}

pub(crate) fn task() -> Task {
    Task::new("done")
}

/// Shrugs off SIGTERM, and never ends.
pub(crate) fn keeperless() -> Command {
    shell(r#"trap '' TERM; echo $PPID >"$READY"; exec sleep 600"#).keeper(Keeper::Off)
}

pub(crate) fn policy() -> StallPolicy {
    StallPolicy::default().grace(Duration::from_millis(200))
}

pub(crate) async fn run(adapter: &dyn Adapter, task: Task) -> Record {
    soon(Run::new(adapter, task).policy(policy()).supervise()).await
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    timeout(PATIENCE, future).await.expect("it should have happened by now")
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    soon(async {
        while !holds() {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// A run whose worker has written its parent's pid to `$READY`.
pub(crate) struct Live {
    pub(crate) handle: Handle,
    pub(crate) record: JoinHandle<Record>,
    pub(crate) parent: u32,
}

impl Live {
    pub(crate) async fn start(
        adapter: impl Adapter + 'static,
        task: Task,
        policy: StallPolicy,
    ) -> Self {
        let folder = TempDir::new().unwrap();
        let ready = folder.path().join("ready");
        let run = Run::new(adapter, task.with_env("READY", &ready)).policy(policy);
        let (handle, record) = (run.handle(), tokio::spawn(run.supervise()));
        let parent = || fs::read_to_string(&ready).ok()?.strip_suffix('\n')?.parse().ok();
        let has_begun = || handle.status().is_some_and(|now| now.waiting_for != Wait::Startup);
        until(|| parent().is_some() && has_begun() || record.is_finished()).await;
        Self { parent: parent().unwrap_or(0), handle, record }
    }

    pub(crate) async fn end(self) -> Record {
        soon(self.record).await.unwrap()
    }
}

/// Lowers one of this process's own limits, until it is dropped.
pub(crate) struct Limit(Resource, Rlimit);

impl Limit {
    pub(crate) fn set(resource: Resource, most: usize) -> Self {
        let before = getrlimit(resource);
        setrlimit(resource, Rlimit { current: Some(most as u64), ..before }).unwrap();
        Self(resource, before)
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        setrlimit(self.0, self.1).unwrap();
    }
}

/// Runs a healthy worker with room for 0, 1, 2... of something, until it has enough. Each failure
/// must mention one of `causes`, and leave nothing.
pub(crate) async fn sweep<Shortage>(
    adapter: &dyn Adapter,
    task: Task,
    causes: &[&str],
    leave_room_for: impl Fn(usize, &Resources) -> Shortage,
) {
    let baseline = Resources::baseline();
    for room in 0..64 {
        let shortage = leave_room_for(room, &baseline);
        let record = run(adapter, task.clone()).await;
        drop(shortage);
        nothing_is_left(&baseline).await;
        let Some(failure) = &record.failure else {
            assert!(room > 0, "it lacked nothing");
            assert_eq!(record.reply.as_deref(), Some("done\n"), "with room for {room}");
            return;
        };
        println!("with room for {room}: {failure}");
        assert!(matches!(failure.kind(), FailureKind::Adapter | FailureKind::Setup));
        assert!(causes.iter().any(|cause| failure.detail().contains(cause)));
    }
    panic!("it never had enough");
}

/// A [`sweep`] for each kind of keeper, with a lease and without.
pub(crate) async fn sweep_each_start(
    causes: &[&str],
    leave_room_for: fn(usize, &Resources) -> Limit,
) {
    let (folder, baseline) = (TempDir::new().unwrap(), Resources::baseline());
    for keeper in [Keeper::Preferred, Keeper::Required, Keeper::Off] {
        for task in [task(), task().with_lease(folder.path().join("lease"))] {
            sweep(&healthy().keeper(keeper.clone()), task, causes, leave_room_for).await;
            recovers(&baseline).await;
        }
    }
}

/// Takes all of a resource away from a running host, and has a stall, a cancel and a drop each end
/// a worker that would never end by itself.
pub(crate) async fn stops_without(resource: Resource, worker: impl Adapter + Clone + 'static) {
    let baseline = Resources::baseline();
    for ending in [Some(FailureKind::Stuck), Some(FailureKind::Cancelled), None] {
        let is_stalling = ending == Some(FailureKind::Stuck);
        let policy = if is_stalling { policy().stall(Duration::from_secs(3)) } else { policy() };
        let live = Live::start(worker.clone(), task(), policy).await;
        let limit = Limit::set(resource, 0);
        match ending {
            Some(FailureKind::Cancelled) => live.handle.cancel(),
            Some(_) => {}
            None => live.record.abort(),
        }
        let record = soon(live.record).await.ok();
        drop(limit);
        assert_eq!(record.as_ref().and_then(Record::failure_kind), ending, "{record:?}");
        if let Some(record) = record {
            assert_eq!(record.survivors.unwrap_or(0), 0);
            assert_ne!(record.containment, Containment::None);
        }
        recovers(&baseline).await;
    }
}

/// Checks that nothing is left over, and that the next run is held by a keeper as usual.
pub(crate) async fn recovers(baseline: &Resources) {
    nothing_is_left(baseline).await;
    let record = run(&healthy(), task()).await;
    assert_eq!((record.reply.as_deref(), record.containment), (Some("done\n"), Containment::Tree));
    nothing_is_left(baseline).await;
}

async fn nothing_is_left(baseline: &Resources) {
    baseline.restored(reap_tmux).await;
    let files = temporary_files();
    assert!(files.is_empty(), "temporary files were left over: {files:?}");
}

fn temporary_files() -> Vec<PathBuf> {
    let entries = fs::read_dir(env::temp_dir()).unwrap().flatten();
    let named = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("seats-"));
    named.map(|entry| entry.path()).collect()
}

/// A tmux server is a daemon, so this process adopts it and whatever outlives it, and has to reap
/// them as `init` would. A test that uses tmux therefore sees no zombie.
fn reap_tmux() {
    let is_orphan = |it: &Process| it.is_child() && it.is_zombie;
    for orphan in Process::all().filter(|it| USES_TMUX.load(Ordering::Relaxed) && is_orphan(it)) {
        waitpid(Pid::from_raw(orphan.pid.cast_signed()), WaitOptions::NOHANG).ok();
    }
}

pub(crate) fn kill(pid: u32) {
    assert!(pid > 1 && Process::of(pid).unwrap().is_descendant(), "{pid} is not this test's");
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), Signal::KILL).unwrap();
}

#[track_caller]
pub(crate) fn assert_failure(record: &Record, kind: FailureKind, words: &str) {
    println!("{}", record.failure.as_ref().map(Failure::to_string).unwrap_or_default());
    assert_eq!(record.failure_kind(), Some(kind), "{record:?}");
    assert!(record.failure.as_ref().unwrap().detail().contains(words), "{record:?}");
}
