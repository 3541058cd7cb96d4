//! A session, from its preamble to its handback.

use seats_core::session::{Chat, Entry, Pass, PassRequest, SessionError};
use seats_core::{Control, Decision, Event, FailureKind, Grant, Task};
use tokio::time::{Instant, sleep};

use super::{Rig, block, prompts, says, talker};
use crate::support::{ask, conversation, done, failing, secs, turn};

async fn session(rig: &Rig) -> (Pass, Chat) {
    let pass = rig.supervisor.submit(PassRequest::session("the brief")).await.unwrap();
    let chat = pass.chat();
    (pass, chat)
}

#[tokio::test(start_paused = true)]
async fn messages_are_answered_in_order_and_only_the_handback_is_applied() {
    let rig = Rig::new([says("ready"), says(&block("early")), says("two"), says(&block("last"))]);
    let (pass, chat) = session(&rig).await;
    chat.say("first").unwrap();
    chat.say("second").unwrap();
    chat.end();
    assert!(matches!(chat.say("third"), Err(SessionError::Closed)));

    assert_eq!(pass.run().await.unwrap().reply, block("last"));
    assert_eq!(rig.applied().await, ["last"]);
    let prompts = prompts(&rig.agent);
    let expected = ["you are ready", "first", "second", "Hand back now"];
    assert_eq!(prompts.len(), expected.len());
    assert!(prompts.iter().zip(expected).all(|(prompt, part)| prompt.contains(part)));
    assert!(prompts[0].contains("the brief") && prompts[0].contains("supervisor-actions"));
    let attempts = rig.agent.attempts();
    let resumed: Vec<_> = attempts.iter().map(|turn| turn.task.conversation_id()).collect();
    assert_eq!(resumed, [None, Some("talk"), Some("talk"), Some("talk")]);
}

#[tokio::test(start_paused = true)]
async fn a_handback_with_no_block_is_asked_for_once_more() {
    for (last, applied) in [(block("late"), vec!["late"]), ("no".to_owned(), vec![])] {
        let rig = Rig::new([says(&block("early")), says("bye"), says(&last)]);
        let (pass, chat) = session(&rig).await;
        chat.end();
        pass.run().await.unwrap();
        assert_eq!(rig.applied().await, applied);
        assert_eq!(rig.agent.attempts().len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn idle_time_runs_only_while_the_agent_listens() {
    let slow = turn().sleep(secs(90)).event(done());
    let rig = Rig::new([says("ready"), slow, says(&block("idle"))]);
    let request = PassRequest::session("").idle_timeout(secs(60));
    let pass = rig.supervisor.submit(request).await.unwrap();
    let (chat, began) = (pass.chat(), Instant::now());
    let running = tokio::spawn(pass.run());
    sleep(secs(59)).await;
    chat.say("look").unwrap();

    running.await.unwrap().unwrap();
    assert_eq!(began.elapsed().as_secs(), 59 + 90 + 60);
    assert_eq!(rig.applied().await, ["idle"]);
    assert!(chat.read(0).await.entries.contains(&Entry::TimedOut));
}

#[tokio::test(start_paused = true)]
async fn a_cancel_applies_nothing_whenever_it_comes() {
    let handback = turn().sleep(secs(10)).event(Event::Finished { reply: block("no") });
    // Listening, and then in the middle of the handback.
    for after in [5, 605] {
        let rig = Rig::new([says(&block("no")), handback.clone()]);
        let (pass, chat) = session(&rig).await;
        let (running, began) = (tokio::spawn(pass.run()), Instant::now());
        sleep(secs(after)).await;
        chat.cancel();
        assert!(matches!(running.await.unwrap(), Err(SessionError::Cancelled)));
        assert_eq!(began.elapsed().as_secs(), after);
        assert_eq!((rig.applied().await.len(), rig.agent.live_workers()), (0, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_turn_ends_the_session() {
    let rig = Rig::new([says(&block("no")), failing(FailureKind::Exited), says(&block("no"))]);
    let (pass, chat) = session(&rig).await;
    chat.say("look").unwrap();
    let error = pass.run().await.unwrap_err();
    assert!(matches!(error, SessionError::Turn(why) if why.kind() == FailureKind::Exited));
    assert!(rig.applied().await.is_empty() && chat.read(u64::MAX).await.is_over);
}

#[tokio::test(start_paused = true)]
async fn the_template_gives_no_grant_and_keeps_its_secrets() {
    let asks = turn().events([conversation("talk"), ask("1", "make")]).await_control();
    let rig = Rig::new([asks.event(Event::Finished { reply: "it is hunter2".into() })]);
    let task = Task::new("standing").in_folder("here").with_secret("hunter2");
    let supervisor = rig.supervisor.template(task.with_grant(Grant::new(["make"]).unwrap()));
    let pass = supervisor.submit(PassRequest::explicit("")).await.unwrap();
    let chat = pass.chat();
    pass.run().await.unwrap();

    assert!(matches!(rig.agent.controls()[..], [Control::Answer { decision: Decision::Deny, .. }]));
    let task = &rig.agent.attempts()[0].task;
    assert!(task.prompt().contains("standing") && task.folder() == Some("here".as_ref()));
    let entries =
        serde_json::json!([{"kind": "working"}, {"kind": "agent", "text": "it is [redacted]"}]);
    assert_eq!(serde_json::json!(chat.read(0).await.entries), entries);
}

#[tokio::test(start_paused = true)]
async fn a_session_runs_on_its_profile() {
    let (rig, deep) = (Rig::new([says("default")]), talker([says("ready"), says(&block("deep"))]));
    let supervisor = rig.supervisor.clone().profile("deep", deep);
    let pass = supervisor.submit(PassRequest::session("").profile("deep")).await.unwrap();
    pass.run().await.unwrap();
    assert_eq!(rig.applied().await, ["deep"]);
    assert!(rig.agent.attempts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn messages_are_bounded() {
    let rig = Rig::new([says("ready")]);
    let (_pass, chat) = session(&rig).await;
    for bad in [" \n".to_owned(), "x".repeat(Chat::LONGEST_MESSAGE + 1)] {
        assert!(matches!(chat.say(bad), Err(SessionError::BadMessage)));
    }
    (0..Chat::MOST_UNREAD).for_each(|_| chat.say("x".repeat(Chat::LONGEST_MESSAGE)).unwrap());
    assert!(matches!(chat.say("more"), Err(SessionError::TooManyMessages)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_is_told_what_it_missed() {
    for (text, times, kept) in [("hi".to_owned(), 1500, 1000), ("€".repeat(30_000), 20, 15)] {
        let flood = turn().repeat(times, secs(1), Event::Message { text: text.clone() });
        let rig = Rig::new([flood.event(Event::Finished { reply: text })]);
        let pass = rig.supervisor.submit(PassRequest::explicit("")).await.unwrap();
        let chat = pass.chat();
        let (first, handback) = tokio::join!(chat.read(0), pass.run());
        handback.unwrap();

        assert_eq!(first.entries, [Entry::Working]);
        let rest = chat.read(first.cursor).await;
        assert_eq!((rest.entries.len(), rest.missed), (kept, (times - kept) as u64));
        assert!(rest.is_over);
    }
}
