//! The warning about a CLI that is older than the floor.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use seats_adapters::{Claude, Codex};
use seats_core::{Adapter, FailureKind, Record, Warning, supervise_run};
use seats_testkit::Response;

use crate::rig::{Cli, DONE, PROMPT, Rig};

test_on!(all: a_version_is_warned_of_only_below_the_floor, an_old_cli_that_cannot_start_is_named);

/// A slow model, so that a busy machine has time for `--version`.
async fn rig(cli: Cli) -> Rig {
    Rig::new(cli, [Response::new().pause(Duration::from_secs(3)).text(DONE)]).await
}

/// A program that gives this version, and otherwise runs the shell line `rest`.
pub(crate) fn claiming(rig: &Rig, version: &str, rest: &str) -> PathBuf {
    let path = rig.home.home_dir().join(format!("cli-{version}"));
    let script = format!("#!/bin/sh\n[ \"$1\" = --version ] && exec echo {version}\n{rest}\n");
    fs::write(&path, script).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

async fn run(rig: &Rig, bin: PathBuf) -> Record {
    let env = rig.home.env();
    let adapter: Box<dyn Adapter> = match rig.cli {
        Cli::Codex => Box::new(Codex::new().bin(bin).env_clear().envs(env)),
        Cli::CodexExec => Box::new(Codex::exec().bin(bin).env_clear().envs(env)),
        Cli::Claude => Box::new(Claude::new().bin(bin).env_clear().envs(env)),
        other => unreachable!("{other:?} is not tested here"),
    };
    supervise_run(&adapter, rig.task(PROMPT), &rig.policy).await
}

fn is_warned(record: &Record) -> bool {
    record.warnings.contains(&Warning::UntestedVersion)
}

/// scripts/versions runs this on old releases too, whose turns may fail.
async fn a_version_is_warned_of_only_below_the_floor(cli: Cli) {
    let rig = rig(cli).await;
    let (bin, env) = (rig.home.bin(), rig.home.env());
    let (found, floor) = match cli {
        Cli::Claude => (Claude::new().bin(&bin).envs(env).inspect().await, Claude::FLOOR_VERSION),
        _ => (Codex::new().bin(&bin).envs(env).inspect().await, Codex::FLOOR_VERSION),
    };
    let record = run(&rig, bin).await;
    assert_eq!(is_warned(&record), found.unwrap().version < floor, "{record:#?}");
}

async fn an_old_cli_that_cannot_start_is_named(cli: Cli) {
    let rig = rig(cli).await;
    let refusal = "echo 'error: unexpected argument' >&2; exit 2";
    let [old, new] = ["0.50.0", "9.0.0"].map(|version| claiming(&rig, version, refusal));
    for (bin, is_old) in [(old, true), (new, false)] {
        let record = run(&rig, bin).await;
        assert_eq!(record.failure_kind(), Some(FailureKind::Setup), "{record:#?}");
        assert_eq!(is_warned(&record), is_old, "{record:#?}");
    }
}

#[tokio::test]
#[ignore = "needs the real CLIs: run scripts/test"]
async fn exec_names_no_version_so_the_program_is_asked() {
    let rig = rig(Cli::CodexExec).await;
    let real = format!("exec '{}' \"$@\"", rig.home.bin().display());
    let record = run(&rig, claiming(&rig, "0.50.0", &real)).await;

    assert_eq!(record.reply.as_deref(), Some(DONE), "{record:#?}");
    assert!(is_warned(&record), "{record:#?}");
}
