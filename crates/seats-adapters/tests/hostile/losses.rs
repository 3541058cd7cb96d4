//! Something that a run stands on is taken away.

use std::fs;
use std::future::poll_fn;
use std::task::Poll;

use seats_core::{Containment, FailureKind, Run};
use tempfile::TempDir;

use crate::harness::*;
use crate::isolation::Isolation;
use crate::resources::{Process, Resources};

#[test]
fn a_folder_that_is_deleted_during_a_run_fails_the_next_attempt_and_the_next_run() {
    Isolation::Process.run(async || {
        let (folder, baseline) = (TempDir::new().unwrap(), Resources::baseline());
        let task = task().in_folder(folder.path());
        let worker =
            shell(r#"echo $PPID >"$READY"; while [ -d "$PWD" ]; do sleep 0.05; done; :>a"#);
        let live = Live::start(worker, task.clone(), policy().retries(1)).await;
        fs::remove_dir(folder.path()).unwrap();
        let record = live.end().await;
        assert_failure(&record, FailureKind::Exited, "could not start: setup: cannot work in");
        assert_eq!((record.attempts, record.survivors), (1, Some(0)));
        assert_failure(&run(&healthy(), task.clone()).await, FailureKind::Setup, "cannot work in");

        fs::create_dir(folder.path()).unwrap();
        assert_eq!(run(&healthy(), task).await.failure, None);
        recovers(&baseline).await;
    });
}

#[test]
fn the_hosts_own_folder_is_deleted() {
    Isolation::Process.run(async || {
        let (folder, baseline) = (TempDir::new().unwrap(), Resources::baseline());
        std::env::set_current_dir(&folder).unwrap();
        drop(folder);
        let record = run(&healthy(), task().in_folder("work")).await;
        assert_failure(&record, FailureKind::Setup, "cannot work in `work`");
        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_tmux_server_is_killed() {
    Isolation::Process.run(async || {
        let baseline = Resources::baseline();
        let live = Live::start(in_tmux(shell(STUBBORN)), task(), policy()).await;
        let server = Process::of(Process::of(live.parent).unwrap().parent).unwrap();
        assert_eq!(server.name, "tmux: server");
        kill(server.pid);
        let record = live.end().await;
        assert_failure(&record, FailureKind::Exited, "ended with signal");
        assert_eq!((record.containment, record.survivors), (Containment::Tree, Some(0)));

        recovers(&baseline).await;
        assert_eq!(run(&in_tmux(healthy()), task()).await.failure, None);
        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn the_keeper_in_a_pane_is_killed() {
    Isolation::Process.run(async || {
        let baseline = Resources::baseline();
        let worker = in_tmux(shell(r#"trap '' HUP; echo $PPID >"$READY"; exec sleep 600"#));
        let live = Live::start(worker, task(), policy().retries(1)).await;
        kill(live.parent);
        let record = live.end().await;
        assert_failure(&record, FailureKind::Adapter, "the keeper was killed");
        assert_eq!((record.containment, record.survivors), (Containment::None, None));
        assert_eq!(record.attempts, 1, "a second worker might meet the first");

        recovers(&baseline).await;
    });
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn a_run_in_tmux_is_dropped_at_each_step_of_its_start() {
    Isolation::Process.run(async || {
        let baseline = Resources::baseline();
        for polls in 1.. {
            let run = Run::new(in_tmux(shell("exec sleep 600")), task()).policy(policy());
            let (handle, mut run, mut polled) = (run.handle(), Box::pin(run.supervise()), 0);
            let has_started = soon(poll_fn(|context| {
                assert!(run.as_mut().poll(context).is_pending());
                polled += 1;
                let has_started = handle.status().is_some();
                if has_started || polled == polls {
                    Poll::Ready(has_started)
                } else {
                    Poll::Pending
                }
            }))
            .await;
            drop(run);
            recovers(&baseline).await;
            if has_started {
                break;
            }
        }
    });
}
