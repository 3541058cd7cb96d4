//! A session keeps one worker for its turns, and leaves none.

use seats_core::session::{Pass, PassRequest, SessionError};
use seats_core::{Containment, Event};
use tokio::time::sleep;

use super::*;
use crate::support::secs;

/// Each worker gives these replies.
fn warm(replies: &[&str]) -> Rig {
    let ready = Event::Ready { containment: Containment::Tree };
    let script = replies.iter().fold(Script::new().stop_takes(secs(2)), |script, reply| {
        script.event(conversation("talk")).reply(reply).event(ready.clone()).await_control()
    });
    let agent = Scripted::new(script).with_capabilities([Capability::Resume, Capability::StayWarm]);
    Rig::on(Journal::in_memory().unwrap(), agent)
}

async fn session(rig: &Rig) -> Pass {
    rig.supervisor.submit(PassRequest::session("").idle_timeout(secs(3600))).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn its_turns_share_a_worker_which_is_gone_before_the_executor_begins() {
    let rig = warm(&["ready", "because", &block("mended")]);
    let pass = session(&rig).await;
    pass.chat().say("why?").unwrap();
    pass.chat().end();
    let while_it_stops = async {
        sleep(secs(1)).await;
        (rig.agent.stops().len(), rig.applied().await.len())
    };
    assert!(matches!(tokio::join!(pass.run(), while_it_stops), (Ok(_), (1, 0))));
    assert_eq!((rig.agent.attempts().len(), rig.agent.live_workers()), (1, 0));
    assert_eq!(rig.applied().await, ["mended"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_waits_for_the_idle_worker_and_a_drop_stops_it() {
    let rig = warm(&["ready"]);
    let pass = session(&rig).await;
    let (chat, running) = (pass.chat(), tokio::spawn(pass.run()));
    sleep(secs(1)).await;
    assert_eq!(rig.agent.live_workers(), 1);
    chat.cancel();
    assert!(matches!(running.await.unwrap(), Err(SessionError::Cancelled)));
    assert_eq!(rig.agent.live_workers(), 0);

    tokio::time::timeout(secs(1), session(&rig).await.run()).await.unwrap_err();
    sleep(secs(3)).await;
    assert_eq!((rig.agent.stops().len(), rig.agent.live_workers()), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn it_outlasts_its_idle_worker() {
    let rig = warm(&[&block("late")]);
    let running = tokio::spawn(session(&rig).await.run());
    sleep(secs(11 * 60)).await;
    assert_eq!(rig.agent.live_workers(), 0);
    running.await.unwrap().unwrap();
    assert_eq!(rig.agent.attempts()[1].task.conversation_id(), Some("talk"));
}

#[tokio::test(start_paused = true)]
async fn a_pass_of_one_turn_asks_for_no_warm_worker() {
    let rig = warm(&["all is well"]);
    rig.supervisor.submit(PassRequest::explicit("")).await.unwrap().run().await.unwrap();
    assert!(!rig.agent.attempts()[0].stays_warm);
}
