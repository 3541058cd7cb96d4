//! When a conversation keeps its worker, and that it never leaves one behind.

use seats_core::Capability::{CapCost, Fork, Instructions, Resume, StayWarm};
use seats_core::FailureKind::{ProviderUnavailable, Rejected, Setup};
use seats_core::{Answer, Containment, Control, Conversation, Ending, Event, Record, Task, Usage};
use seats_testkit::{Script, Scripted};
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

fn ready() -> Event {
    Event::Ready { containment: Containment::Tree }
}

/// Plays a turn, and waits for the next.
fn answering(script: Script, reply: &str) -> Script {
    let usage = Event::Usage(Usage::default().with_turns(1));
    script.events([conversation("c"), usage]).reply(reply).event(ready()).await_control()
}

fn replying(replies: &[&str]) -> Script {
    replies.iter().fold(Script::new(), |script, reply| answering(script, reply))
}

fn warm(first: Script) -> Scripted {
    let agent = Scripted::new(first).then(replying(&["cold"]));
    agent.with_capabilities([Resume, StayWarm, Instructions, CapCost])
}

fn chat(agent: &Scripted) -> Conversation {
    Conversation::new(agent.clone()).policy(policy())
}

async fn say(chat: &Conversation) -> Record {
    chat.turn(Task::new("more")).supervise().await
}

async fn reply(chat: &Conversation) -> String {
    say(chat).await.into_result().unwrap()
}

fn resumed(agent: &Scripted) -> Vec<Option<String>> {
    agent.attempts().iter().map(|each| each.task.conversation_id().map(Into::into)).collect()
}

#[tokio::test(start_paused = true)]
async fn turns_share_one_worker_and_no_window_runs_between_them() {
    let agent = warm(replying(&["one", "two"]));
    let chat = chat(&agent);
    let first = say(&chat).await;
    sleep(secs(2 * TOOL)).await;
    let second = say(&chat).await;

    assert_eq!((second.reply.as_deref(), second.usage.turns), (Some("two"), Some(1)));
    assert!(first.run_id != second.run_id && second.stays_warm && second.duration.is_zero());
    assert_eq!((second.containment, second.survivors), (Containment::Tree, None));
    assert_eq!(agent.controls(), [Control::NextTurn { prompt: "more".into(), images: vec![] }]);
    assert_eq!((chat.id().as_deref(), agent.attempts().len()), (Some("c"), 1));

    assert!(chat.close().await.is_some() && chat.close().await.is_none());
    assert_eq!((agent.stops().len(), agent.live_workers()), (1, 0));
    assert_eq!(reply(&chat).await, "cold");
}

#[tokio::test(start_paused = true)]
async fn dropping_it_stops_the_worker_in_order() {
    let agent = warm(replying(&["one"]));
    reply(&chat(&agent)).await;
    sleep(secs(1)).await;
    assert_eq!((agent.stops().len(), agent.live_workers()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_idles_too_long_ends_or_works_unasked_is_replaced() {
    let one = || Script::new().event(conversation("c")).reply("one").event(ready());
    for script in [one().hang(), one(), one().event(Event::TurnStarted).hang()] {
        let (is_quiet, agent) =
            (format!("{script:?}") == format!("{:?}", one().hang()), warm(script));
        let chat = chat(&agent).idle_limit(secs(60));
        reply(&chat).await;
        sleep(secs(59)).await;
        assert_eq!(agent.live_workers(), usize::from(is_quiet));
        sleep(secs(2)).await;
        assert_eq!((agent.live_workers(), agent.stops().len()), (0, 1));
        assert_eq!((&*reply(&chat).await, resumed(&agent)), ("cold", vec![None, Some("c".into())]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_dies_as_its_turn_is_sent_costs_no_retry() {
    let agent = warm(replying(&["one"]));
    let chat = chat(&agent);
    reply(&chat).await;
    let record = say(&chat).await;
    assert_eq!((record.reply.as_deref(), record.attempts), (Some("cold"), 2));
}

#[tokio::test(start_paused = true)]
async fn a_hung_turn_ends_its_worker_and_the_next_resumes() {
    let agent = warm(replying(&["one"]).event(Event::TurnStarted).hang());
    let chat = chat(&agent);
    reply(&chat).await;
    let hung = say(&chat).await;
    assert_eq!((end(&hung), hung.stays_warm, agent.live_workers()), (("stuck", T), false, 0));
    assert_eq!((&*reply(&chat).await, resumed(&agent)), ("cold", vec![None, Some("c".into())]));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_turn_keeps_a_worker_only_if_that_obeys() {
    let working = || turn().event(conversation("c")).await_control();
    let obeys = answering(working().event(ready()).await_control(), "warm");
    for (script, next) in [(obeys, "warm"), (working().hang(), "cold")] {
        let agent = warm(script);
        let chat = chat(&agent);
        let run = chat.turn(Task::new("go"));
        let handle = run.handle();
        let cancel = async {
            sleep(secs(1)).await;
            handle.cancel();
        };
        let (record, ()) = tokio::join!(run.supervise(), cancel);
        assert_eq!((end(&record).0, &agent.controls()[0]), ("cancelled", &Control::CancelTurn));
        assert_eq!((&*reply(&chat).await, agent.live_workers()), (next, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn other_options_or_a_cost_cap_need_a_new_worker_but_a_refused_task_does_not() {
    let agent = warm(replying(&["one", "two"]));
    let chat = chat(&agent);
    reply(&chat).await;
    assert_eq!(
        end(&chat.turn(Task::new("go").planning_first()).supervise().await).0,
        "unsupported"
    );
    assert_eq!(reply(&chat).await, "two");

    let other = chat.turn(Task::new("go").with_instructions("Be brief.")).supervise().await;
    assert_eq!((other.reply.as_deref(), agent.live_workers()), (Some("cold"), 1));
    let capped = chat.turn(Task::new("go")).policy(policy().max_cost_usd(1.0)).supervise().await;
    assert_eq!((end(&capped).0, capped.stays_warm, agent.live_workers()), ("ok", false, 0));
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_cannot_stay_warm_resumes_and_keeps_what_was_allowed() {
    let script = turn().events([conversation("c"), ask("a", "ls")]).await_control().event(done());
    let agent = Scripted::new(script).with_capabilities([Resume]);
    let chat = chat(&agent);
    let first = chat.turn(Task::new("go")).answerer(|_| async { Answer::AllowForConversation });
    let records = [first.supervise().await, say(&chat).await];
    assert!(records.iter().all(|record| record.denied.is_empty() && !record.stays_warm));
    assert_eq!((resumed(&agent), agent.live_workers()), (vec![None, Some("c".into())], 0));
}

#[tokio::test(start_paused = true)]
async fn turns_of_clones_run_one_at_a_time() {
    let slow = answering(answering(Script::new().sleep(secs(20)), "one").sleep(secs(20)), "two");
    let chat = chat(&warm(slow));
    let clone = chat.clone();
    let (first, second) = tokio::join!(say(&chat), say(&clone));
    assert_eq!([end(&first), end(&second)], [("ok", 20); 2]);
    assert_eq!(second.reply.as_deref(), Some("two"));
}

#[tokio::test(start_paused = true)]
async fn the_fallback_takes_the_conversation_only_once_it_has_answered() {
    let down = || turn().events([conversation("c"), Event::Failed(failure(ProviderUnavailable))]);
    let agent = Scripted::new(down()).with_capabilities([Resume]);
    let refuses = turn().events([conversation("empty"), Event::Failed(failure(Rejected))]);
    let answers = Script::new().event(conversation("spare")).reply("here");
    let spare = Scripted::new(refuses).then(answers).with_capabilities([Resume]);
    let chat = chat(&agent).fallback(spare.clone());

    assert_eq!((end(&say(&chat).await).0, chat.id().as_deref()), ("rejected", Some("c")));
    assert_eq!([reply(&chat).await, reply(&chat).await], ["here"; 2]);
    assert_eq!(resumed(&agent), [None, Some("c".into())]);
    assert_eq!(resumed(&spare), [None, None, Some("spare".into())]);
}

#[tokio::test(start_paused = true)]
async fn one_that_does_not_stay_warm_leaves_no_worker_after_a_turn() {
    let agent = warm(replying(&["one"]));
    let chat = chat(&agent);
    reply(&chat).await;
    let record = say(&chat.stay_warm(false)).await;
    assert_eq!((end(&record).0, record.stays_warm, agent.live_workers()), ("ok", false, 0));
    assert!(!agent.attempts()[1].stays_warm);
    assert_eq!(resumed(&agent), [None, Some("c".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_gives_only_a_result_takes_the_conversation_too() {
    let down = turn().events([conversation("c"), Event::Failed(failure(ProviderUnavailable))]);
    let spare = Scripted::new(turn().events([conversation("spare"), done()]));
    let chat = chat(&Scripted::new(down)).fallback(spare);
    assert_eq!((&*reply(&chat).await, chat.id().as_deref()), ("done", Some("spare")));
}

#[tokio::test(start_paused = true)]
async fn a_fork_needs_a_new_worker_which_then_stays_warm() {
    let branch = Script::new().event(conversation("branch")).reply("forked").event(ready());
    let agent = Scripted::new(replying(&["one", "original"]))
        .then(branch.await_control().reply("warm").event(ready()).hang())
        .with_capabilities([Resume, StayWarm, Fork]);
    let chat = chat(&agent);
    reply(&chat).await;
    let forked = chat.turn(Task::new("go").resuming("c").forking()).supervise().await;
    assert_eq!((forked.reply.as_deref(), &*reply(&chat).await), (Some("forked"), "warm"));
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_was_given_up_on_is_still_waited_for() {
    let agent = warm(replying(&["one"]).stop_takes(secs(5)));
    let chat = chat(&agent);
    reply(&chat).await;
    timeout(secs(1), chat.close()).await.unwrap_err();
    chat.close().await;
    assert_eq!(agent.live_workers(), 0);
}

#[tokio::test(start_paused = true)]
async fn after_a_dropped_turn_the_next_waits_for_its_worker_and_resumes() {
    let agent = warm(turn().event(conversation("c")).hang().stop_takes(secs(3)));
    let (chat, began) = (chat(&agent), Instant::now());
    timeout(secs(1), say(&chat)).await.unwrap_err();
    assert_eq!((&*reply(&chat).await, began.elapsed(), agent.live_workers()), ("cold", secs(4), 1));
    assert_eq!(resumed(&agent), [None, Some("c".into())]);
}

#[tokio::test(start_paused = true)]
async fn a_slow_stop_does_not_use_up_the_next_workers_window() {
    let agent = Scripted::new(replying(&["one"]).stop_takes(secs(2 * STARTUP)));
    let agent = agent.then(replying(&["two"]).start_takes(secs(1)));
    let agent = agent.with_capabilities([Resume, StayWarm, Instructions]);
    let chat = chat(&agent).policy(policy().grace(secs(2 * STARTUP)));
    reply(&chat).await;
    let other = chat.turn(Task::new("go").with_instructions("Be brief.")).supervise().await;
    assert_eq!(end(&other), ("ok", 2 * STARTUP + 1));
}

#[tokio::test(start_paused = true)]
async fn no_turn_starts_beside_a_worker_that_was_not_seen_to_stop() {
    let agent = warm(turn().hang().ending(Ending::lost()));
    let chat = chat(&agent);
    assert!(say(&chat).await.may_be_running);
    let next = say(&chat).await;
    assert_eq!((end(&next).0, next.may_be_running, agent.attempts().len()), ("adapter", true, 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_conversation_with_nothing_in_it_is_left_when_it_cannot_be_resumed() {
    let (cut, unknown) =
        (turn().event(conversation("c")), Script::new().event(Event::Failed(failure(Setup))));
    let (new, named) = (Task::new("go"), Task::new("go").resuming("c"));
    for (first, task, ending) in [
        (cut.clone(), &new, "ok"),
        (cut.clone(), &named, "setup"),
        (cut.reply("one"), &new, "setup"),
    ] {
        let agent = Scripted::new(first).then(unknown.clone()).then(Script::new().reply("anew"));
        let chat = chat(&agent.with_capabilities([Resume]));
        drop(chat.turn(task.clone()).supervise().await);
        assert_eq!(end(&say(&chat).await).0, ending);
    }
}
