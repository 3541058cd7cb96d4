//! A program behind a launcher on this machine.

use seats_adapters::{Claude, Codex, Command};
use seats_core::{Adapter, Containment, FailureKind, supervise_run};
use seats_testkit::escape::EscapeArtist;

use crate::harness::*;

#[tokio::test]
async fn the_launcher_goes_first_and_its_tree_is_held() {
    let escape = EscapeArtist::DAEMON.set_up().unwrap();
    let script = format!("{} >/dev/null 2>&1; ulimit -n", leaving(&escape));
    let record = run(shell(&script).via(["prlimit", "--nofile=77"]), policy()).await;
    assert_eq!(record.reply.as_deref(), Some("77\n"), "{record:#?}");
    assert_eq!((record.containment, escape.survivors().len()), (Containment::Tree, 0));
}

#[tokio::test]
async fn only_the_launcher_has_to_be_on_the_path() {
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("inner")).unwrap();
    let path = format!("PATH={}", folder.path().display());
    let inner = Command::new("inner").args(["-c", "echo ran"]).via(["env", &path]);
    assert_eq!(run(inner, policy()).await.reply.as_deref(), Some("ran\n"));

    let refusal = shell("true").via(["no-such-launcher"]).check(&task()).await.unwrap_err();
    assert_eq!(refusal.kind(), FailureKind::NotInstalled);
    assert!(refusal.detail().contains("`no-such-launcher`"), "{refusal}");
}

#[tokio::test]
async fn a_relative_path_starts_from_the_hosts_folder() {
    let folder = tempfile::tempdir().unwrap();
    let codex = Codex::exec().bin("tests/process/stand_in.sh").env("SCRIPT", "begin; reply done");
    let record =
        supervise_run(&codex.via(["env"]), task().in_folder(folder.path()), &policy()).await;
    assert_eq!(record.reply.as_deref(), Some("done"), "{record:#?}");
}

#[tokio::test]
async fn a_missing_program_is_not_installed() {
    for launcher in ["env", "nice", "prlimit --core=0", "setsid --wait"] {
        let claude = Claude::new().bin("no-such-program").via(launcher.split(' '));
        assert_eq!(claude.check_version().await.unwrap_err().kind(), FailureKind::NotInstalled);
        let command = Command::new("no-such-program").via(launcher.split(' '));
        for record in [run(claude, policy()).await, run(command, policy()).await] {
            assert_eq!(record.failure_kind(), Some(FailureKind::NotInstalled), "{record:#?}");
        }
    }
}

#[tokio::test]
async fn a_program_that_lacks_something_else_has_only_exited() {
    for command in [shell("no-such.sh"), Command::new("cat").arg("cat")] {
        let record = run(command.via(["env"]), policy()).await;
        assert_eq!(record.failure_kind(), Some(FailureKind::Exited), "{record:#?}");
    }
}

#[tokio::test]
async fn a_kill_points_to_the_memory_cap() {
    let failure = async |command| run(command, policy()).await.failure.unwrap();
    // The second waits for the program, and so reports the signal as a status.
    for launcher in [&["env"][..], &["sh", "-c", r#""$@"; exit $?"#, "-"]] {
        let failure = failure(shell("kill -KILL $$").via(launcher)).await;
        assert_eq!(failure.kind(), FailureKind::Exited);
        assert!(failure.detail().contains("caps memory"), "{failure}");
    }
    assert!(!failure(shell("kill -KILL $$")).await.detail().contains("memory"));
}
