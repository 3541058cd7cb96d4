//! A run in the background, and a person at its pane.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seats_adapters::{Command, Tmux};
use seats_core::{Event, FailureKind, Handle, Record, Run, RunEvent, StallPolicy, Task, Warning};
use tempfile::TempDir;
use tokio::task::JoinHandle;

/// Only a broken test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) fn policy() -> StallPolicy {
    StallPolicy::default().timeout(PATIENCE)
}

pub(crate) fn shell(script: &str) -> Tmux {
    Tmux::command(Command::new("bash").args(["-c", script]))
}

pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub(crate) struct Live {
    pub(crate) handle: Handle,
    events: Arc<Mutex<Vec<Event>>>,
    run: JoinHandle<Record>,
}

impl Live {
    pub(crate) fn start(tmux: Tmux, task: Task) -> Self {
        Self::of(Run::new(tmux, task).policy(policy()))
    }

    pub(crate) fn of(run: Run<'static>) -> Self {
        let (handle, events) = (run.handle(), Arc::<Mutex<Vec<_>>>::default());
        let (mut feed, seen) = (handle.events(), Arc::clone(&events));
        let collect = async move {
            while let Some(event) = feed.recv().await {
                if let RunEvent::Worker(event) = event {
                    seen.lock().unwrap().push(event);
                }
            }
        };
        let run = tokio::spawn(async { tokio::join!(run.supervise(), collect).0 });
        Self { handle, events, run }
    }

    /// Waits for the first event of which `pick` makes something.
    pub(crate) async fn event<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> T {
        let find = || self.events.lock().unwrap().iter().find_map(&pick);
        until("the event comes", || find().is_some() || self.run.is_finished()).await;
        find().unwrap_or_else(|| panic!("no such event in {:#?}", self.events))
    }

    pub(crate) async fn undelivered(&self) -> String {
        self.event(|event| match event {
            Event::Undelivered { reason } => Some(reason.clone()),
            _ => None,
        })
        .await
    }

    /// The pane that the run says to attach to, once the turn has started.
    pub(crate) async fn pane(&self) -> Pane {
        self.event(|event| (*event == Event::TurnStarted).then_some(())).await;
        self.event(|event| {
            let Event::Terminal { attach } = event else { return None };
            let words: Vec<_> = attach.split(' ').map(|word| word.trim_matches('\'')).collect();
            let ["tmux", "-S", socket, "attach", "-t", id] = words[..] else { panic!("{attach}") };
            Some(Pane { socket: socket.into(), id: id.into() })
        })
        .await
    }

    pub(crate) async fn end(self) -> Ended {
        let record = self.run.await.unwrap();
        let ended = Ended { record, events: self.events.lock().unwrap().clone() };
        assert_eq!(ended.record.survivors.unwrap_or(0), 0, "{ended:#?}");
        assert!(!ended.record.warnings.contains(&Warning::ProtocolDrift), "{ended:#?}");
        ended
    }

    pub(crate) async fn cancel(self) -> Ended {
        self.handle.cancel();
        self.end().await
    }

    pub(crate) fn abort(self) {
        self.run.abort();
    }
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) record: Record,
    pub(crate) events: Vec<Event>,
}

impl Ended {
    #[track_caller]
    pub(crate) fn assert_reply(&self, reply: &str) {
        assert_eq!(self.record.reply.as_deref(), Some(reply), "{self:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_failure(&self, kind: FailureKind, detail: &str) {
        assert_eq!(self.record.failure_kind(), Some(kind), "{self:#?}");
        assert!(self.record.failure.as_ref().unwrap().detail().contains(detail), "{self:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_delivered(&self) {
        assert!(!self.events.iter().any(|e| matches!(e, Event::Undelivered { .. })), "{self:#?}");
    }
}

pub(crate) struct Pane {
    pub(crate) socket: PathBuf,
    pub(crate) id: String,
}

impl Pane {
    /// Runs a tmux command on this pane.
    pub(crate) fn run(&self, command: &str, args: &[&str]) -> String {
        tmux(&self.socket, &[&[command, "-t", &self.id], args].concat())
    }

    pub(crate) fn text(&self) -> String {
        self.run("capture-pane", &["-p"])
    }

    pub(crate) async fn shows(&self, text: &str) {
        until(&format!("the pane shows `{text}`"), || self.text().contains(text)).await;
    }

    pub(crate) fn fact(&self, name: &str) -> String {
        self.run("display-message", &["-p", &format!("#{{{name}}}")])
    }
}

/// A server that stands for the user's own.
pub(crate) struct UsersServer(TempDir);

impl UsersServer {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn session(&self, name: &str, command: &[&str]) -> Pane {
        let socket = self.0.path().join("socket");
        let new = ["new-session", "-d", "-x120", "-y40", "-PF#{pane_id}", "-s", name];
        Pane { id: tmux(&socket, &[&new, command].concat()), socket }
    }
}

impl Drop for UsersServer {
    fn drop(&mut self) {
        tmux(&self.0.path().join("socket"), &["kill-server"]);
    }
}

pub(crate) fn tmux(socket: &Path, args: &[&str]) -> String {
    let mut tmux = std::process::Command::new("tmux");
    tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(socket).args(args).env_remove("TMUX");
    String::from_utf8_lossy(&tmux.output().unwrap().stdout).trim().to_owned()
}

/// A zombie does not count: a container may have nobody to reap it.
pub(crate) fn is_alive(pid: &str) -> bool {
    assert!(pid.parse::<u32>().is_ok(), "`{pid}` is no pid");
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
