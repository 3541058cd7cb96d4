//! What a follower is told of where a pass stands.

use seats_core::executor::{Action, ActionError, ActionRequest, Caps, Executor, Mode};
use seats_core::session::{Chat, ChatStage, EndedBy, Entry, PassRequest, SessionError, Supervisor};
use seats_core::{Event, Journal, Warning, async_trait};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Rig, block, prompts, says, talker};
use crate::support::{conversation, done, secs, turn};

async fn until(chat: &Chat, stage: ChatStage) {
    let mut status = chat.follow(u64::MAX, 0).await.1;
    while status.stage != stage {
        assert_ne!(status.stage, ChatStage::Over, "it was never {stage:?}");
        status = chat.follow(u64::MAX, status.revision).await.1;
    }
}

#[tokio::test(start_paused = true)]
async fn typing_restarts_the_idle_timeout_and_followers_are_warned_of_it() {
    let rig = Rig::new([says("ready"), says(&block("idle"))]);
    let pass = rig.supervisor.submit(PassRequest::session("").idle_timeout(secs(60))).await;
    let (chat, began) = (pass.as_ref().unwrap().chat(), Instant::now());
    let running = tokio::spawn(pass.unwrap().run());
    for warned_at in [30, 89] {
        let mut status = chat.status();
        while !status.times_out_soon {
            status = chat.follow(u64::MAX, status.revision).await.1;
        }
        assert_eq!((began.elapsed().as_secs(), status.idle_left), (warned_at, Some(secs(30))));
        sleep(secs(29)).await;
        chat.keep_open();
        assert_eq!(chat.status().idle_left, Some(secs(60)));
    }
    running.await.unwrap().unwrap();
    assert_eq!(began.elapsed().as_secs(), 89 + 29 + 60);
    assert_eq!(chat.status().ended_by, Some(EndedBy::IdleTimeout));
}

#[tokio::test(start_paused = true)]
async fn it_names_who_spoke_and_who_first_ended_and_cancelled() {
    let slow = turn().sleep(secs(10)).event(done());
    let rig = Rig::new([says("ready"), says("because"), slow]);
    let ahead = rig.supervisor.submit(PassRequest::explicit("")).await.unwrap();
    let pass = rig.supervisor.submit(PassRequest::session("")).await.unwrap();
    let (ada, bob) = (pass.chat().named("ada"), pass.chat().named("bob"));
    let running = tokio::spawn(pass.run());
    until(&ada, ChatStage::Queued).await;
    ada.say("why?").unwrap();
    ada.end();
    bob.end();
    drop(ahead);
    until(&ada, ChatStage::HandingBack).await;
    bob.cancel();
    ada.cancel();

    assert!(matches!(running.await.unwrap(), Err(SessionError::Cancelled)));
    let (page, status) = ada.follow(0, 0).await;
    let said = json!({"kind": "operator", "name": "ada", "text": "ada: why?"});
    assert!(json!(page.entries[0]) == said && prompts(&rig.agent)[1].ends_with("ada: why?"));
    let operator = |name| json!({"kind": "operator", "name": name});
    assert_eq!(json!([status.ended_by, status.cancelled_by]), json!(["ada", "bob"].map(operator)));
}

/// Keeps a pass with the executor, which it could otherwise leave before a follower looks.
struct Slow;

#[async_trait]
impl Action for Slow {
    fn describe(&self) -> String {
        "Takes a second.".into()
    }

    async fn apply(&self, _: &ActionRequest) -> Result<(), ActionError> {
        sleep(secs(1)).await;
        Ok(())
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_comes_too_late_is_not_reported_as_one() {
    let journal = Journal::in_memory().unwrap();
    let executor = Executor::new(journal.clone(), Mode::Apply).action("slow", Slow);
    let agent = talker([says("```supervisor-actions\n{\"action\": \"slow\"}\n```")]);
    let supervisor = Supervisor::new(journal, executor.cap("slow", Caps::per_day(1)), agent);
    let pass = supervisor.submit(PassRequest::explicit("")).await.unwrap();
    let (chat, running) = (pass.chat(), tokio::spawn(pass.run()));
    until(&chat, ChatStage::Executing).await;
    chat.cancel();
    assert!(running.await.unwrap().is_ok() && chat.status().cancelled_by.is_none());
}

#[tokio::test(start_paused = true)]
async fn each_turns_warnings_are_noted_but_an_old_version_only_once() {
    let both = [Warning::UntestedVersion, Warning::QuestionUnanswered];
    let warnings = both.clone().map(|warning| Event::Warning { warning, detail: "why".into() });
    let reply = Event::Finished { reply: block("done") };
    let rig = Rig::new([turn().event(conversation("talk")).events(warnings).event(reply)]);
    let pass = rig.supervisor.submit(PassRequest::session("")).await.unwrap();
    let chat = pass.chat();
    chat.end();
    pass.run().await.unwrap();
    let entries = chat.read(0).await.entries;
    let noted = entries.iter().filter_map(|entry| match entry {
        Entry::Warned { warning, detail: Some(_), .. } => Some(warning),
        _ => None,
    });
    assert_eq!(noted.collect::<Vec<_>>(), [&both[0], &both[1], &both[1]]);
}
