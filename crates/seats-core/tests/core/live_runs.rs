//! The list of live runs. A thread writes it, so these tests are on the real clock.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use seats_core::live_runs::{Listing, LiveRun, Resume, RunList};
use seats_core::{
    Capability, Conversation, Event, Failure, FailureKind, Handle, Record, Run, StallPolicy, Task,
    ToolCall, ToolKind, Usage, Wait,
};
use seats_testkit::{Script, Scripted};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(90);
const HOUR: Duration = Duration::from_secs(3600);
const STORED: &str = include_str!("../stored/runs-1/01b8d3c2-5f10-7a42-9c3e-7d1f0b6a84e5.json");

struct Rig {
    list: RunList,
    _root: TempDir,
}

impl Rig {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { list: RunList::new(root.path().join("state/runs")), _root: root }
    }

    fn listing(&self) -> Listing {
        Listing::new("fixer").on_list(self.list.clone())
    }

    fn start(&self, script: Script, task: Task) -> (Handle, JoinHandle<Record>) {
        let agent = Scripted::new(script).with_capabilities([Capability::Resume]);
        spawn(Run::new(agent, task).listed(self.listing()))
    }

    async fn runs_that(&self, are_ready: impl Fn(&[LiveRun]) -> bool) -> Vec<LiveRun> {
        let mut runs = Vec::new();
        let waited = timeout(PATIENCE, async {
            loop {
                runs = self.list.read().await.unwrap().runs;
                if are_ready(&runs) {
                    return;
                }
                sleep(Duration::from_millis(20)).await;
            }
        });
        assert!(waited.await.is_ok(), "{runs:#?}");
        runs
    }

    async fn run_that(&self, is_ready: impl Fn(&LiveRun) -> bool) -> LiveRun {
        self.runs_that(|runs| runs.iter().any(&is_ready)).await.into_iter().find(is_ready).unwrap()
    }

    fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.list.folder()).unwrap().map(|file| file.unwrap().path()).collect()
    }

    fn file(&self, run_id: &str, kind: &str) -> PathBuf {
        fs::create_dir_all(self.list.folder()).unwrap();
        self.list.folder().join(format!("{run_id}.{kind}"))
    }

    /// The entry of a host that has died, in the conversation `lost-NUMBER`.
    fn lose(&self, number: u32, age: Duration, change: impl FnOnce(&mut Value)) {
        let mut entry: Value = STORED.parse().unwrap();
        entry["run"]["run_id"] = json!(id(number));
        entry["run"]["conversation_id"] = json!(format!("lost-{number}"));
        change(&mut entry);
        let file = self.file(&id(number), "json");
        fs::write(&file, entry.to_string()).unwrap();
        File::open(file).unwrap().set_modified(SystemTime::now() - age).unwrap();
    }
}

fn id(number: u32) -> String {
    format!("00000000-0000-7000-8000-{number:012}")
}

fn spawn(run: Run<'static>) -> (Handle, JoinHandle<Record>) {
    (run.handle(), tokio::spawn(run.supervise()))
}

fn hangs() -> Script {
    Script::new().event(Event::TurnStarted).hang()
}

fn is_waiting(run: &LiveRun) -> bool {
    run.waiting_for == Some(Wait::Model)
}

#[tokio::test]
async fn a_run_is_shown_without_its_words_and_leaves_nothing() {
    let rig = Rig::new();
    let call = |id, name| ToolCall::new(id, ToolKind::Command, name).with_input("echo MARKER");
    let script = Script::new().events([
        Event::Conversation { id: "talk".into() },
        Event::Terminal { attach: "tmux attach".into() },
        Event::TurnStarted,
        Event::Message { text: "MARKER".into() },
        Event::Usage(Usage::default().with_tokens(10, 1)),
        Event::Usage(Usage::default().with_tokens(20, 2).with_cost_usd(0.5)),
        Event::ToolStarted(call("1", "Bash")),
        Event::ToolStarted(call("2", "server")),
        Event::ToolYielded { id: "2".into() },
        Event::ToolOutput { id: "1".into(), text: "MARKER".into() },
    ]);
    let task = Task::new("MARKER").in_folder("/srv/the-projects/app").with_secret("hunter2");
    let task = task.with_env("DEPLOY_KEY", "/srv/the-projects/key");
    let listing = rig.listing().resumed_by(|run| {
        Some(Resume::new(["fixer", run.conversation_id.as_deref()?, "a b;", "hunter2"]))
    });
    let (handle, record) = spawn(Run::new(Scripted::new(script.hang()), task).listed(listing));

    let run = rig.run_that(|run| run.tool.as_deref() == Some("Bash")).await;
    assert_eq!((&*run.run_id, &*run.seat, &*run.state), (handle.run_id(), "fixer", "WORKING"));
    assert_eq!((run.waiting_for, run.attach.as_deref()), (Some(Wait::Tool), Some("tmux attach")));
    assert_eq!(run.usage, Usage::default().with_tokens(30, 3).with_cost_usd(0.5));
    assert_eq!(run.folder.unwrap(), PathBuf::from("/srv/the-projects/app"));
    let resume = run.resume.unwrap();
    assert!(
        resume.starts_with("cd ")
            && resume.ends_with(" && fixer talk 'a b;' '[redacted]' <FILL IN>")
    );

    assert!(handle.diagnose().await.unwrap().last_output.is_some());
    assert!(!rig.list.diagnose(&run.run_id).await.unwrap().unwrap().summary.is_empty());
    assert_eq!(fs::metadata(rig.list.folder()).unwrap().mode() & 0o777, 0o700);
    for file in [rig.file(&run.run_id, "json"), rig.file(&run.run_id, "lock")] {
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
        assert!(!fs::read_to_string(file).unwrap().contains("MARKER"));
    }
    assert!(!rig.list.clear(&run.run_id).await.unwrap());
    assert_eq!(rig.list.clear_all().await.unwrap(), 0);

    handle.cancel();
    assert_eq!(record.await.unwrap().failure_kind(), Some(FailureKind::Cancelled));
    assert_eq!(rig.files(), Vec::<PathBuf>::new());
}

#[tokio::test]
async fn a_quiet_run_writes_nothing_but_comes_back_if_its_folder_goes() {
    let rig = Rig::new();
    let title = ToolCall::new("1", ToolKind::Other, "Search for the prompt's words");
    let script = Script::new().events([Event::TurnStarted, Event::ToolStarted(title)]).hang();
    let (handle, record) = rig.start(script, Task::new("wait"));
    rig.run_that(|run| run.tool.as_deref() == Some("tool")).await;

    // The file gives the quiet as of its writing.
    let written = || {
        let entry = fs::read_to_string(rig.file(handle.run_id(), "json")).unwrap();
        Duration::from_millis(entry.parse::<Value>().unwrap()["run"]["quiet_ms"].as_u64().unwrap())
    };
    rig.run_that(|run| run.quiet_for > written() + Duration::from_secs(3)).await;

    fs::remove_dir_all(rig.list.folder()).unwrap();
    assert!(!rig.run_that(|_| true).await.is_lost());

    record.abort();
    record.await.unwrap_err();
    assert_eq!(rig.files(), Vec::<PathBuf>::new());
}

#[tokio::test]
async fn each_phase_has_a_state() {
    let rig = Rig::new();
    let limited = Failure::new(FailureKind::RateLimited, "MARKER")
        .with_retry_at(SystemTime::now() + HOUR / 12);
    let scripts = [
        hangs().start_takes(HOUR),
        Script::new().events([Event::TurnStarted, Event::Failed(limited)]),
        hangs().ignores_stop(),
    ];
    let policy = StallPolicy::default().retries(1).grace(HOUR).startup(HOUR);
    let runs = scripts.map(|script| {
        let run = Run::new(Scripted::new(script), Task::new("go")).policy(policy.clone());
        spawn(run.listed(rig.listing()))
    });
    rig.run_that(|run| run.run_id == runs[2].0.run_id() && is_waiting(run)).await;
    runs[2].0.cancel();

    let states = ["STARTING", "BACKOFF", "STOPPING"];
    let shown = rig.runs_that(|runs| runs.iter().map(|run| &run.state).eq(states)).await;
    let reasons: Vec<_> = shown.iter().map(|run| run.reason.as_deref()).collect();
    assert_eq!(reasons, [None, Some("rate_limited"), Some("cancelled")]);
    assert!(shown.iter().all(|run| run.time_left.is_some() && run.waiting_for.is_none()));
    assert!(!fs::read_to_string(rig.file(&shown[1].run_id, "json")).unwrap().contains("MARKER"));
    assert_eq!(rig.list.diagnose(&shown[1].run_id).await.unwrap(), None);
}

#[tokio::test]
async fn a_conversation_is_listed_only_during_a_turn_and_with_its_id() {
    let rig = Rig::new();
    let first = Script::new().event(Event::Conversation { id: "talk".into() }).reply("done");
    let agent = Scripted::new(first).then(hangs());
    let chat = Conversation::new(agent.with_capabilities([Capability::Resume]));
    chat.turn(Task::new("one")).listed(rig.listing()).supervise().await.into_result().unwrap();
    assert_eq!(rig.list.read().await.unwrap(), Default::default());

    let _second = spawn(chat.turn(Task::new("two")).listed(rig.listing()));
    assert_eq!(rig.run_that(is_waiting).await.conversation_id.as_deref(), Some("talk"));
}

#[tokio::test]
async fn a_list_that_cannot_be_written_does_not_fail_the_run() {
    let listing = Listing::new("fixer").on_list(RunList::new("/dev/null/runs"));
    let agent = Scripted::new(Script::new().sleep(Duration::from_millis(200)).reply("done"));
    let run = Run::new(agent, Task::new("go")).listed(listing.resumed_by(|_| panic!("a bug")));
    assert_eq!(run.supervise().await.into_result().unwrap(), "done");
}

#[tokio::test]
async fn a_lost_run_stays_until_it_is_cleared_resumed_or_a_day_old() {
    let rig = Rig::new();
    for (number, hours) in [(1, 25), (2, 23), (3, 0), (4, 0)] {
        rig.lose(number, HOUR * hours, |entry| entry["run"]["agent"] = json!("scripted"));
    }
    let lost = rig.list.read().await.unwrap().runs;
    assert!(lost.iter().map(|run| &run.run_id).eq(&[2, 3, 4].map(id)), "{lost:?}");
    assert!(lost.iter().all(|run| run.is_lost() && run.attach.is_none()));
    assert_eq!(rig.list.diagnose(&id(2)).await.unwrap(), None);

    let _resumed = rig.start(hangs(), Task::new("go on").resuming("lost-3"));
    rig.runs_that(|runs| runs.iter().all(|run| run.run_id != id(3))).await;
    assert!(!rig.file(&id(1), "json").exists());
    assert!(rig.list.clear(&id(2)).await.unwrap() && !rig.list.clear("../runs").await.unwrap());
    assert_eq!(rig.list.clear_all().await.unwrap(), 1);
    assert!(!rig.runs_that(|runs| runs.len() == 1).await[0].is_lost());
}

#[tokio::test]
async fn a_full_list_drops_its_oldest_lost_run() {
    let rig = Rig::new();
    (0..1000).for_each(|number| rig.lose(number, HOUR, |_| {}));
    let _run = rig.start(hangs(), Task::new("go"));
    let runs = rig.runs_that(|runs| runs.iter().any(is_waiting)).await;
    assert_eq!((runs.len(), &runs[0].run_id), (1000, &id(1)));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn neither_a_held_lock_nor_a_used_pid_keeps_a_run_alive() {
    let rig = Rig::new();
    let (handle, _record) = rig.start(hangs(), Task::new("go"));
    rig.run_that(is_waiting).await;
    let own: Value =
        fs::read_to_string(rig.file(handle.run_id(), "json")).unwrap().parse().unwrap();
    let host_with = |key: &str, value: Value| {
        let mut host = own["host"].clone();
        host[key] = value;
        host
    };
    // Each lock is held, as by a child that the host forked.
    let hosts = [
        host_with("started", json!(1)),
        host_with("pid", json!(u32::MAX)),
        host_with("view", json!("another container's")),
    ];
    let locks = hosts.into_iter().zip(1..).map(|(host, number)| {
        rig.lose(number, HOUR, |entry| entry["host"] = host);
        let lock = File::create(rig.file(&id(number), "lock")).unwrap();
        lock.lock().map(|()| lock).unwrap()
    });
    let _locks: Vec<_> = locks.collect();

    let runs = rig.list.read().await.unwrap().runs;
    assert_eq!(runs.iter().map(LiveRun::is_lost).collect::<Vec<_>>(), [true, true, false, false]);
}

#[tokio::test]
async fn the_reader_skips_what_it_cannot_use() {
    let rig = Rig::new();
    let fifo = |path: PathBuf| {
        assert!(std::process::Command::new("mkfifo").arg(path).status().unwrap().success());
    };
    rig.lose(1, HOUR, |entry| {
        (entry["later"], entry["run"]["waiting_for"]) = (json!(1), json!("a later wait"));
    });
    fifo(rig.file(&id(1), "lock"));
    rig.lose(2, HOUR, |entry| entry["v"] = json!(2));
    rig.lose(3, HOUR, |entry| entry["run"]["run_id"] = json!("../other"));
    fs::write(rig.file(&id(4), "json"), &STORED[..200]).unwrap();
    File::create(rig.file(&id(5), "json")).unwrap().set_len(1 << 34).unwrap();
    fifo(rig.file(&id(6), "json"));
    symlink("/dev/zero", rig.file(&id(7), "json")).unwrap();
    fs::create_dir(rig.file(&id(8), "json")).unwrap();
    fs::write(rig.file("notes", "json"), "mine").unwrap();

    let all = timeout(PATIENCE, rig.list.read()).await.unwrap().unwrap();
    assert_eq!((all.runs.len(), all.skipped), (1, 7));
    assert_eq!(rig.list.clear_all().await.unwrap(), 8);
    assert_eq!(rig.files(), [rig.file("notes", "json")]);
}
