//! Which requests run, and when.

use seats_core::Journal;
use seats_core::session::{PassRequest, SessionError, Supervisor};
use seats_testkit::Scripted;
use tokio::time::sleep;

use super::{Rig, block, prompts, says, talker};
use crate::support::{done, secs, turn};

async fn pass(supervisor: &Supervisor, request: PassRequest) -> Result<(), SessionError> {
    supervisor.submit(request).await?.run().await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn the_cooldown_outlasts_a_restart_and_binds_only_scheduled_passes() {
    let state = tempfile::tempdir().unwrap();
    let start =
        async || Rig::on(Journal::open(state.path()).await.unwrap(), talker([says(&block("x"))]));
    pass(&start().await.supervisor, PassRequest::scheduled("")).await.unwrap();

    let rig = start().await;
    let skipped = pass(&rig.supervisor, PassRequest::scheduled("")).await;
    assert!(matches!(skipped, Err(SessionError::CoolingDown { left }) if left > secs(800)));
    pass(&rig.supervisor, PassRequest::explicit("")).await.unwrap();
    pass(&rig.supervisor, PassRequest::session("")).await.unwrap();
    pass(&rig.supervisor.clone().cooldown(secs(0)), PassRequest::scheduled("")).await.unwrap();
    assert_eq!(rig.applied().await.len(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_scheduled_pass_is_checked_again_when_its_turn_comes() {
    let rig = Rig::new([says("fine")]);
    let first = rig.supervisor.submit(PassRequest::scheduled("")).await.unwrap();
    let second = rig.supervisor.submit(PassRequest::scheduled("")).await.unwrap();
    let ends = tokio::join!(second.run(), first.run());
    assert!(matches!(ends, (Err(SessionError::CoolingDown { .. }), Ok(_))), "{ends:?}");
}

#[tokio::test(start_paused = true)]
async fn hosts_on_one_journal_run_one_agent_at_a_time_in_order() {
    let state = tempfile::tempdir().unwrap();
    let agent = Scripted::new(turn().sleep(secs(2)).event(done()));
    let mut passes = Vec::new();
    for brief in ["<a>", "<b>", "<gone>", "<c>"] {
        let rig = Rig::on(Journal::open(state.path()).await.unwrap(), agent.clone());
        passes.push(rig.supervisor.submit(PassRequest::explicit(brief)).await.unwrap());
    }
    // As a crash would, this leaves its row behind.
    drop(passes.remove(2));
    let running: Vec<_> = passes.into_iter().rev().map(|pass| tokio::spawn(pass.run())).collect();
    while !running.iter().all(|pass| pass.is_finished()) {
        assert!(agent.live_workers() <= 1);
        sleep(secs(1)).await;
    }
    let prompts = prompts(&agent);
    assert_eq!(prompts.len(), 3);
    assert!(prompts.iter().zip(["<a>", "<b>", "<c>"]).all(|(prompt, its)| prompt.contains(its)));
}

#[tokio::test(start_paused = true)]
async fn a_pass_waits_for_the_last_agents_processes() {
    let state = tempfile::tempdir().unwrap();
    let rig = Rig::on(Journal::open(state.path()).await.unwrap(), talker([says("fine")]));
    pass(&rig.supervisor, PassRequest::explicit("")).await.unwrap();
    let lease = std::fs::File::open(rig.agent.attempts()[0].task.lease().unwrap()).unwrap();
    lease.lock().unwrap();

    let next = tokio::spawn(rig.supervisor.submit(PassRequest::explicit("")).await.unwrap().run());
    sleep(secs(5)).await;
    assert_eq!(rig.agent.attempts().len(), 1);
    lease.unlock().unwrap();
    next.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded_and_a_cancel_leaves_it() {
    let rig = Rig::new([says("fine")]);
    let submit = || rig.supervisor.submit(PassRequest::explicit(""));
    let mut passes = Vec::new();
    for _ in 0..=Supervisor::MOST_WAITING {
        passes.push(submit().await.unwrap());
    }
    assert!(matches!(submit().await, Err(SessionError::QueueFull)));

    let last = passes.pop().unwrap();
    last.chat().cancel();
    assert!(matches!(last.run().await, Err(SessionError::Cancelled)));
    assert!(submit().await.is_ok() && rig.agent.attempts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn bad_requests_are_refused() {
    use SessionError::{BadIdleTimeout, CannotResume, ProfileWithoutSession, UnknownProfile};

    let supervisor = Rig::new([says("fine")]).supervisor.profile("mute", Scripted::new(turn()));
    let refusal = async |request| supervisor.submit(request).await.unwrap_err();
    assert!(matches!(
        refusal(PassRequest::explicit("").profile("mute")).await,
        ProfileWithoutSession
    ));
    assert!(matches!(refusal(PassRequest::session("").profile("no")).await, UnknownProfile { .. }));
    assert!(matches!(refusal(PassRequest::session("").profile("mute")).await, CannotResume(_)));
    for idle in [secs(59), secs(3601)] {
        assert!(matches!(
            refusal(PassRequest::session("").idle_timeout(idle)).await,
            BadIdleTimeout
        ));
    }
}
