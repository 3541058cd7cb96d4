//! The host's user may start no more processes, and so no more threads.

use rustix::process::Resource;
use seats_core::FailureKind;
use seats_core::Journal;
use seats_core::turns::{TurnLog, TurnRunner};
use tempfile::TempDir;

use crate::harness::*;
use crate::isolation::Isolation;
use crate::resources::Resources;

const CAUSES: &[&str] = &["Resource temporarily unavailable"];

fn room_for(room: usize, held: &Resources) -> Limit {
    Limit::set(Resource::Nproc, held.threads + room)
}

#[test]
#[ignore = "needs root or a user namespace: run scripts/test"]
fn at_each_step_of_a_start() {
    Isolation::User.run(async || sweep_each_start(CAUSES, room_for).await);
}

#[test]
#[ignore = "needs tmux, and root or a user namespace: run scripts/test"]
fn at_each_step_of_a_start_in_tmux() {
    Isolation::User.run(async || {
        // tmux does not always say why it failed.
        sweep(&in_tmux(healthy()), task(), &[CAUSES[0], "cannot start tmux: "], room_for).await;
    });
}

#[test]
#[ignore = "needs root or a user namespace: run scripts/test"]
fn during_a_run_and_at_its_stop() {
    Isolation::User.run(async || stops_without(Resource::Nproc, shell(STUBBORN)).await);
}

#[test]
#[ignore = "needs tmux, and root or a user namespace: run scripts/test"]
fn during_a_run_and_at_its_stop_in_tmux() {
    Isolation::User.run(async || stops_without(Resource::Nproc, in_tmux(shell(STUBBORN))).await);
}

#[test]
#[ignore = "needs root or a user namespace: run scripts/test"]
fn at_a_stop_without_a_keeper() {
    Isolation::User.run(async || stops_without(Resource::Nproc, keeperless()).await);
}

#[test]
#[ignore = "needs root or a user namespace: run scripts/test"]
fn the_failure_is_still_recorded() {
    Isolation::User.run(async || {
        let (folder, baseline) = (TempDir::new().unwrap(), Resources::baseline());
        let records = folder.path().join("records");
        let runner = TurnRunner::new(true).log(TurnLog::new(folder.path())).record_to(&records);
        let limit = Limit::set(Resource::Nproc, 0);
        let failure = soon(runner.run("seat", &healthy(), task())).await.unwrap_err();
        drop(limit);
        assert_eq!(failure.kind(), FailureKind::Adapter);
        assert!(std::fs::read_to_string(records).unwrap().contains(CAUSES[0]));
        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs root or a user namespace: run scripts/test"]
fn a_journal_gives_an_error_and_does_not_act_later() {
    Isolation::User.run(async || {
        let folder = TempDir::new().unwrap();
        let (refused, opened) = (folder.path().join("refused"), folder.path().join("opened"));
        let open_both = async {
            let limit = Limit::set(Resource::Nproc, 0);
            let error = Journal::open(&refused).await.unwrap_err();
            drop(limit);
            assert!(error.to_string().contains("no thread"), "{error}");
            Journal::open(&opened).await.unwrap();
            // The pool now has a thread, which gets time for whatever else is queued.
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        };
        // On the other kind of runtime, some versions of tokio wait for a thread.
        let runtime =
            || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(open_both))));
        assert!(opened.exists() && !refused.exists());
    });
}
