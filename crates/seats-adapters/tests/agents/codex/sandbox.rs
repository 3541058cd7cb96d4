//! A sandbox that cannot start.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use seats_core::FailureKind;
use seats_testkit::{AgentHome, Response};

use super::assert_failure;
use super::commands::rig;
use crate::rig::{Cli, DONE, PROMPT, Ran, Rig};
use crate::waits::code_mode;

test_on!([codex]: is_named_unless_the_work_is_done_outside_it);
test_on!([codex, codex_exec]: is_named_in_a_resumed_thread_but_only_for_its_own_turn);

/// codex prefers a `bwrap` on `PATH` to its own. This one fails as the real one does in a container
/// that may not make namespaces.
fn break_sandbox(home: AgentHome) -> std::io::Result<AgentHome> {
    let bwrap = home.home_dir().join("bwrap");
    let script = "#!/bin/sh\n\
        [ \"$1\" = --help ] && exec echo --argv0 --perms --as-pid-1 --ro-bind-fd\n\
        echo 'bwrap: setting up uid map: Operation not permitted' >&2; exit 1\n";
    fs::write(&bwrap, script)?;
    fs::set_permissions(&bwrap, fs::Permissions::from_mode(0o755))?;
    let path = format!("{}:{}", home.home_dir().display(), std::env::var("PATH").unwrap());
    home.with_env("PATH", path).asking_for_approval()
}

async fn is_named_unless_the_work_is_done_outside_it(cli: Cli) {
    let failing = |n| (n == 0).then(|| Response::new().shell("touch made").in_code_mode());
    let direct = rig(cli, failing).await.with_home(break_sandbox);
    let scripted = rig(cli, failing).await.with_home(break_sandbox).with_home(code_mode);
    let escaping = move |n| {
        failing(n).or((n == 1).then(|| Response::new().shell_needing_approval("touch made")))
    };
    let escaping = rig(cli, escaping).await.with_home(break_sandbox);
    let allowed = escaping.prepare(escaping.task(PROMPT));
    let allowed = Ran::of(allowed.approver(|_| async { seats_core::Decision::Allow }));
    let (direct, scripted, allowed) = tokio::join!(direct.run(), scripted.run(), allowed);

    assert_failure(&direct, FailureKind::Setup, "uid map");
    assert_failure(&scripted, FailureKind::Setup, "uid map");
    allowed.assert_reply(DONE);
    assert!(escaping.path("made").exists());
}

async fn is_named_in_a_resumed_thread_but_only_for_its_own_turn(cli: Cli) {
    let call = Response::new().shell("touch made");
    let done = Response::reply(DONE);
    let rig = Rig::new(cli, [call.clone(), done.clone(), done.clone(), call, done]).await;
    let rig = rig.with_home(break_sandbox);
    let first = rig.run().await;
    let resume = || rig.run_task(rig.task(PROMPT).resuming(first.conversation()));

    assert_failure(&first, FailureKind::Setup, "uid map");
    resume().await.assert_reply(DONE);
    assert_failure(&resume().await, FailureKind::Setup, "uid map");
}
