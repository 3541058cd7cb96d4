//! What the real CLIs' processes show, headless and in tmux.
#![cfg(all(target_os = "linux", feature = "tmux"))]

/// As `test_on!`, for a scenario that is an `async fn(Mode)`.
macro_rules! test_in {
    ([$($mode:ident),+]: $scenario:ident) => {
        mod $scenario {$(
            #[tokio::test]
            #[ignore = "needs the real CLIs: run scripts/test"]
            async fn $mode() {
                super::$scenario(super::Mode::named(stringify!($mode))).await;
            }
        )+}
    };
}

mod endings;
mod keeperless;
mod launchers;
mod own_work;
mod servers;
mod slow_tmux;
mod ssh;
mod stopping_tools;
mod traffic;
mod via;
mod warm;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seats_adapters::{Claude, Codex, Tmux};
use seats_core::{Adapter, Run};
use seats_testkit::{ProviderRequest, Response};

use crate::rig::{Cli, PROMPT, Ran, Rig};

const WINDOW: Duration = Duration::from_secs(4);

/// Computes and logs, as a dev server does, for longer than any test.
const BUSY: &str = "bash -c 'while ((SECONDS < 170)); do \
                    for ((i = 0; i < 5000; i++)); do :; done; echo busy; sleep 0.2; done'";

#[derive(Clone, Copy, PartialEq)]
struct Mode {
    cli: Cli,
    is_in_tmux: bool,
}

impl Mode {
    fn named(name: &str) -> Self {
        let cli = match name.trim_end_matches("_in_tmux") {
            "codex" => Cli::Codex,
            "codex_exec" => Cli::CodexExec,
            "claude" => Cli::Claude,
            other => panic!("`{other}` is no CLI"),
        };
        Self { cli, is_in_tmux: name.ends_with("_in_tmux") }
    }

    async fn rig(
        self,
        script: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static,
    ) -> Rig {
        // codex's terminal interface also asks for a title, in JSON.
        let script = move |request: &ProviderRequest| match request.body().pointer("/text/format") {
            Some(_) => Response::reply(r#"{"title":"Work"}"#),
            None => script(request),
        };
        let rig = Rig::scripted(self.cli, script).await;
        // claude's would otherwise open with a dialog about bypassing permissions.
        match (self.cli, self.is_in_tmux) {
            (Cli::Claude, true) => rig.with_home(|home| {
                let allowed = serde_json::json!({"permissions": {"allow": ["Bash"]}});
                home.asking_for_approval()?.with_config(allowed)
            }),
            _ => rig,
        }
    }

    fn prepare(self, rig: &Rig, bin: &Path) -> Run<'static> {
        Run::new(self.adapter(rig, bin, &[]), rig.task(PROMPT)).policy(rig.policy.clone())
    }

    fn adapter(self, rig: &Rig, bin: &Path, via: &[String]) -> Box<dyn Adapter> {
        let claude = Claude::new().bin(bin).via(via).env_clear().envs(rig.home.env());
        let codex = if self.cli == Cli::CodexExec { Codex::exec() } else { Codex::new() };
        let codex = codex.bin(bin).via(via).env_clear().envs(rig.home.env());
        match (self.cli, self.is_in_tmux) {
            (Cli::Claude, false) => Box::new(claude),
            (Cli::Claude, true) => Box::new(Tmux::claude(claude)),
            (_, false) => Box::new(codex),
            (_, true) => Box::new(Tmux::codex(codex)),
        }
    }

    async fn run(self, rig: &Rig) -> Ran {
        Ran::of(self.prepare(rig, &rig.home.bin())).await
    }
}

/// The program that scripts/test has found, or else its name.
fn tool(name: &str) -> String {
    std::env::var(format!("SEATS_TEST_{}", name.to_uppercase())).unwrap_or_else(|_| name.into())
}

/// Whether a process has this word in its command line. A pid would not do across namespaces.
fn is_running(word: &str) -> bool {
    let lines =
        fs::read_dir("/proc").unwrap().flatten().map(|it| fs::read(it.path().join("cmdline")));
    lines.flatten().any(|line| line.split(|byte| *byte == 0).any(|it| it == word.as_bytes()))
}

/// A command that sleeps for longer than any test, and a word that only it has.
fn sleeper() -> (String, String) {
    let time = format!("170.{}", fastrand::u32(..));
    (format!("sleep {time}"), time)
}

/// Writes a shell script into the rig's home.
fn script(rig: &Rig, name: &str, body: &str) -> PathBuf {
    let (source, path) = (rig.home.home_dir().join("source"), rig.home.home_dir().join(name));
    fs::write(&source, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&source, fs::Permissions::from_mode(0o755)).unwrap();
    // A file that this process wrote may still be open in another test's fork, and so not run.
    assert!(std::process::Command::new("cp").args([&source, &path]).status().unwrap().success());
    path
}
