//! How a tree ends.

use super::*;

pub(super) async fn stop_every_artist() {
    for &artist in EscapeArtist::ALL {
        for (exit, grace) in [(false, BRIEF), (true, BRIEF), (false, Duration::ZERO)] {
            let (escape, mut worker) = start(&Keeper::Required, artist, exit).await;
            if exit {
                assert!(soon(worker.tree.leader_exit()).await.unwrap().success());
            }
            let outcome = soon(worker.tree.stop(grace)).await;
            assert_eq!(escape.survivors(), [0; 0], "{artist:?}");
            assert_eq!(outcome.survivors, Some(0), "{artist:?}");
            assert!(outcome.status.is_some(), "{artist:?}");
        }
    }
}

#[tokio::test]
async fn no_artist_survives_a_stop() {
    stop_every_artist().await;
}

#[tokio::test]
async fn a_stop_ends_as_soon_as_the_tree_is_empty() {
    use EscapeArtist as Artist;
    for keeper in &BOTH_LEVELS {
        for artist in
            [Artist::GRANDCHILD, Artist::SETSID_CHILD, Artist::DAEMON, Artist::STOPPED_CHILD]
        {
            let (escape, mut worker) = start(keeper, artist, false).await;
            let outcome = soon(worker.tree.stop(Duration::MAX)).await;
            assert_eq!(outcome.status.unwrap().signal(), Some(libc::SIGTERM));
            assert_eq!(escape.survivors(), [0; 0], "{artist:?}");
            assert_eq!(soon(worker.tree.stop(FOREVER)).await, outcome);
        }
    }
}

#[tokio::test]
async fn sigterm_reaches_another_session_below_a_living_parent() {
    let script = "trap : TERM; setsid sh -c 'echo; exec sleep 120'; echo $?";
    for keeper in &BOTH_LEVELS {
        let mut worker = start_script(keeper, script).await;
        soon(worker.tree.stop(FOREVER)).await;
        assert_eq!(read_all(&mut worker.stdout).await, "143\n");
    }
}

#[tokio::test]
async fn a_clean_up_is_not_interrupted() {
    let script = "trap 'echo term; sleep 0.3 && echo clean; exit' TERM; echo
        while :; do sleep 0.05; done";
    for keeper in &BOTH_LEVELS {
        let mut worker = start_script(keeper, script).await;
        soon(worker.tree.stop(FOREVER)).await;
        assert_eq!(read_all(&mut worker.stdout).await, "term\nclean\n");
    }
}

#[tokio::test]
async fn a_child_that_ignores_sigterm_gets_the_grace_and_no_more() {
    for keeper in &BOTH_LEVELS {
        let (escape, mut worker) = start(keeper, EscapeArtist::IGNORE_TERM_CHILD, false).await;
        let began = Instant::now();
        let outcome = soon(worker.tree.stop(BRIEF)).await;
        assert!(began.elapsed() >= BRIEF);
        assert_eq!(escape.survivors(), [0; 0]);
        assert_eq!(outcome.survivors, worker.tree.keeper().map(|_| 0));
    }
}

#[tokio::test]
async fn a_second_stop_cuts_the_first_short() {
    for keeper in &BOTH_LEVELS {
        let (escape, mut worker) = start(keeper, EscapeArtist::IGNORE_TERM, false).await;
        assert!(tokio::time::timeout(BRIEF, worker.tree.stop(FOREVER)).await.is_err());
        assert_eq!(escape.survivors().len(), 2);
        let outcome = soon(worker.tree.stop(Duration::ZERO)).await;
        assert_eq!(outcome.status.unwrap().signal(), Some(libc::SIGKILL));
        assert_eq!(escape.survivors(), [0; 0]);
    }
}

#[test]
fn a_tree_that_is_dropped_after_its_runtime_is_stopped() {
    for keeper in &BOTH_LEVELS {
        let (escape, worker) = runtime().block_on(start(keeper, EscapeArtist::IGNORE_TERM, false));
        drop(worker);
        eventually("the tree is empty", || escape.survivors().is_empty());
    }
}

#[tokio::test]
async fn release_spares_and_counts() {
    for keeper in &BOTH_LEVELS {
        let (escape, mut worker) = start(keeper, EscapeArtist::GRANDCHILD, true).await;
        soon(worker.tree.leader_exit()).await;
        let outcome = soon(worker.tree.release()).await;
        assert!(outcome.status.unwrap().success());
        assert_eq!(outcome.survivors, worker.tree.keeper().map(|_| 2));
        drop(worker);
        tokio::time::sleep(2 * BRIEF).await;
        assert_eq!(escape.survivors().len(), 2);
    }
}

#[tokio::test]
async fn release_does_not_spare_a_running_leader() {
    for keeper in &BOTH_LEVELS {
        let (escape, mut worker) = start(keeper, EscapeArtist::GRANDCHILD, false).await;
        soon(worker.tree.release()).await;
        assert_eq!(escape.survivors(), [0; 0]);
    }
}

#[tokio::test]
async fn stray_signals_do_not_lose_the_tree() {
    let (escape, mut worker) = start(&Keeper::Required, EscapeArtist::DAEMON, false).await;
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::STOP] {
        signal_keeper(&worker.tree, signal);
    }
    assert_eq!(soon(worker.tree.stop(BRIEF)).await.survivors, Some(0));
    assert_eq!(escape.survivors(), [0; 0]);
}

#[tokio::test]
async fn a_killed_keeper_is_reported_and_the_group_is_killed() {
    let (escape, mut worker) = start(&Keeper::Required, EscapeArtist::IGNORE_TERM, false).await;
    signal_keeper(&worker.tree, Signal::KILL);
    assert_eq!(soon(worker.tree.leader_exit()).await, None);
    assert_eq!(
        soon(worker.tree.stop(FOREVER)).await,
        TreeOutcome { status: None, survivors: None }
    );
    eventually("the group is empty", || escape.survivors().is_empty());
}

#[tokio::test]
async fn a_drop_notices_a_killed_keeper() {
    let (escape, worker) = start(&Keeper::Required, EscapeArtist::IGNORE_TERM, false).await;
    signal_keeper(&worker.tree, Signal::KILL);
    let keeper = worker.tree.keeper().unwrap() as i32;
    eventually("the keeper is dead", || !Stat::of(keeper).unwrap().alive);
    drop(worker);
    eventually("the group is empty", || escape.survivors().is_empty());
}
