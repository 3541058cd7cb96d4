//! A pipeline in a folder of its own, and the commands that drive it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::harness::*;
use crate::process::working_in;

const WORKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pipelines/worker.sh");

/// For a whole pipeline, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(600);

/// What `worker.sh` plays. Only claude can stall, and take a nudge.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Role {
    Command,
    Claude,
}

/// How a pipeline is moved along.
#[derive(Debug, Clone, Copy)]
pub(crate) enum By {
    Run,
    Tick,
}

pub(crate) struct Rig {
    root: PathBuf,
    repository: PathBuf,
    pub(crate) env: Vec<(OsString, OsString)>,
    /// A command to run `seats` through.
    pub(crate) wrapper: Vec<String>,
    _folder: TempDir,
}

impl Rig {
    /// `tables` is the pipeline's file, from `[grant]` on.
    pub(crate) fn new(repository: impl AsRef<Path>, tables: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let repository = root.join(repository);
        fs::create_dir_all(repository.join("src")).unwrap();
        let env = vec![
            ("PATH".into(), env::var_os("PATH").unwrap()),
            ("HOME".into(), root.clone().into()),
            ("SEATS".into(), SEATS.into()),
        ];
        for words in ["init -q", "-c user.name=a -c user.email=a@b commit -qm a --allow-empty"] {
            let mut git = std::process::Command::new("git");
            git.args(words.split(' ')).current_dir(&repository).env_clear().envs(env.clone());
            assert!(git.status().unwrap().success());
        }
        let file = format!(
            "state = 'state'\ninterval = '100ms'\n\
             [packet]\nid = 'packet'\nrepository = {repository:?}\ntask = 'Do it'\n{tables}"
        );
        fs::write(root.join("pipeline.toml"), file).unwrap();
        Self { root, repository, env, wrapper: Vec::new(), _folder: folder }
    }

    /// `worker.sh` does each phase, and both of its gates.
    pub(crate) fn scripted(role: Role, phases: &[impl AsRef<str>]) -> Self {
        let worker = match role {
            Role::Command => format!("agent = 'command'\nargs = [{WORKER:?}, 'command']"),
            Role::Claude => format!("agent = 'claude'\nbin = {WORKER:?}\nmodel-stall = '500ms'"),
        };
        let mut tables =
            format!("[grant]\nwrite = ['src/**']\n[worker]\n{worker}\ngrace = '500ms'\n");
        let gate = format!("exec '{WORKER}' gate");
        for id in phases.iter().map(AsRef::as_ref) {
            tables +=
                &format!("[[phase]]\nid = '{id}'\nprompt = 'Go'\ngates = [{gate:?}, {gate:?}]\n");
        }
        Self::new("repo", &tables)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// `seats pipeline WORDS FILE`, started.
    pub(crate) fn spawn(&self, words: &str) -> Child {
        let mut line = self.wrapper.iter().map(String::as_str).chain([SEATS, "pipeline"]);
        let mut seats = Command::new(line.next().unwrap());
        seats.args(line).args(words.split(' ')).arg(self.path("pipeline.toml"));
        seats.current_dir(&self.root).env_clear().envs(self.env.clone()).kill_on_drop(true);
        seats.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub(crate) async fn seats(&self, words: &str) -> Ended {
        ended(self.spawn(words)).await
    }

    /// A tick that must not fail or stop short.
    pub(crate) async fn tick(&self) -> serde_json::Value {
        let tick = self.seats("tick --json").await;
        assert_eq!(tick.code, 0, "{tick:?}");
        tick.record()
    }

    /// Ticks until the ledger has this event.
    pub(crate) async fn tick_until(&self, phase: &str, event: &str) {
        soon(async {
            while !self.ledger().of(phase).contains(&event) {
                self.tick().await;
                sleep(Duration::from_millis(50)).await;
            }
        })
        .await;
    }

    /// Lets a `held` phase finish.
    pub(crate) fn release(&self) {
        fs::write(self.path("released"), "").unwrap();
    }

    /// Goes on until the pipeline is done or stops short.
    pub(crate) async fn drive(&self, by: By) -> Ended {
        let ticking = async {
            loop {
                let tick = self.seats("tick --json").await;
                if tick.code != 0 || tick.record()["state"] == "DONE" {
                    return tick;
                }
                sleep(Duration::from_millis(100)).await;
            }
        };
        let driving = async {
            let By::Run = by else { return ticking.await };
            let mut run = self.spawn("run --json");
            // What it prints is too little to fill a pipe.
            run.wait().await.unwrap();
            ended(run).await
        };
        timeout(PATIENCE, driving).await.expect("the pipeline should have ended by now")
    }

    /// Goes on to `DONE`, after which no process may be left.
    pub(crate) async fn complete(&self, by: By) {
        let last = self.drive(by).await;
        let is_done = last.code == 0 && last.record()["state"] == "DONE";
        assert!(is_done, "{last:?}\n{}", self.seats("log").await.stdout);
        until(|| working_in(&self.root).is_empty() && working_in(&self.repository).is_empty())
            .await;
    }
}

/// A test that fails must not leave a detached runner.
impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut halt = std::process::Command::new(SEATS);
            halt.args(["pipeline", "halt"]).arg(self.path("pipeline.toml")).output().ok();
        }
    }
}
