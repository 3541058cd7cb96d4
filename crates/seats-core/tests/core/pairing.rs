//! Observers watch and steer, within their limits.

use std::time::Duration;

use seats_core::pairing::{
    Pair, PairError, PairEvent, PairRecord, Post, PostError, Steer, SteerKind, Until, Watch,
    members,
};
use seats_core::{
    Capability, Control, DeltaKind, Ending, Event, FailureKind, Image, Journal, StallPolicy, State,
    Task, ToolCall, ToolKind, Usage,
};
use seats_testkit::{Script, Scripted};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::support::ran;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

fn turn() -> Script {
    Script::new().events([Event::Conversation { id: "thread".into() }, Event::TurnStarted])
}

fn says(text: &str) -> Event {
    Event::Message { text: text.into() }
}

fn steerable(script: Script) -> Scripted {
    Scripted::new(script).with_capabilities([Capability::Nudge, Capability::Interrupt])
}

fn steer(kind: SteerKind, id: &str) -> Steer {
    Steer::new(kind, "it is off course", "Go left.", id)
}

fn pair(worker: &Scripted) -> Pair {
    Pair::new(Task::new("the task"), Journal::in_memory().unwrap()).worker("fixer", worker.clone())
}

/// Starts the pair, and lets the test be its observer.
async fn observe(pair: Pair) -> (Post, JoinHandle<Result<PairRecord, PairError>>) {
    let (sender, mut posts) = mpsc::unbounded_channel();
    let hand_over = move |post| {
        sender.send(post).unwrap();
        std::future::pending()
    };
    let record = tokio::spawn(pair.observer("guard", hand_over).supervise());
    (posts.recv().await.unwrap(), record)
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_holds_excerpts_and_names_and_nothing_private() {
    let call = |n| ToolCall::new("id", ToolKind::Other, format!("tool{n}")).with_input("PRIVATE");
    let script = turn()
        .event(Event::Delta { kind: DeltaKind::Reasoning, text: "PRIVATE".into() })
        .event(Event::Notice { text: "PRIVATE".into() })
        .events((0..70).map(call).map(Event::ToolStarted))
        .event(Event::ToolFinished { id: "id".into(), output: "PRIVATE".into() })
        .events((0..10).map(|n| says(&format!("{n} PRIVATE-KEY-1 {}", "é".repeat(600)))));
    let task = Task::new("x".repeat(9000)).with_env("API_KEY", "PRIVATE-KEY-1");
    let pair = Pair::new(task, Journal::in_memory().unwrap());
    let (post, _record) = observe(pair.worker("fixer", Scripted::new(script.hang()))).await;
    sleep(SECOND).await;

    let seen = post.watch(Watch::default()).await.unwrap();
    assert!(!serde_json::to_string(&seen).unwrap().contains("PRIVATE"));
    assert_eq!((seen.messages.len(), seen.tools.len()), (8, 64));
    assert!(seen.messages[0].starts_with("2 ") && seen.tools[63] == "tool69");
    assert!(seen.messages.iter().all(|excerpt| excerpt.chars().count() == 500));
    assert!(post.brief().contains(&"x".repeat(8000)) && !post.brief().contains(&"x".repeat(8001)));
}

#[tokio::test(start_paused = true)]
async fn calls_are_shown_only_on_request_and_one_that_fails_is_a_milestone() {
    let [begins, fails] = ran("cd src\nmake hunter2", 2);
    let script = turn().events((0..70).flat_map(|n| ran(&format!("ls {n}"), 0))).event(begins);
    let worker = Scripted::new(script.sleep(MINUTE).event(fails).hang());
    let (post, _record) = observe(pair(&worker)).await;
    sleep(SECOND).await;
    assert_eq!(json!(post.watch(Watch::default()).await.unwrap()).get("calls"), None);

    let pair = Pair::new(Task::new("task").with_secret("hunter2"), Journal::in_memory().unwrap());
    let (post, _record) = observe(pair.worker("fixer", worker).show_calls(true)).await;
    sleep(SECOND).await;
    let running = post.watch(Watch::default()).await.unwrap();
    assert_eq!((running.calls.len(), &running.calls[15].status), (16, &None));
    let failed = post.watch(Watch::default().after(running.cursor)).await.unwrap();
    let call = json!({
        "name": "shell", "command": "cd src\\nmake [redacted]", "path": null,
        "status": "failed", "exit_code": 2,
    });
    assert_eq!((failed.timed_out, json!(failed.calls[15])), (false, call));
}

#[tokio::test(start_paused = true)]
async fn a_follow_up_keeps_the_options_but_not_the_fork_the_images_or_the_process() {
    use Capability::{Fork, Images, Instructions, Resume, StayWarm};

    let script = turn().sleep(MINUTE).reply("done").ending(Ending::of_tree(None, 0));
    let worker =
        Scripted::new(script).with_capabilities([Resume, StayWarm, Fork, Images, Instructions]);
    let task = Task::new("task").with_instructions("Be brief.").resuming("original").forking();
    let task = task.with_image(Image::new(*b"GIF89a").unwrap());
    let pair = Pair::new(task, Journal::in_memory().unwrap()).worker("fixer", worker.clone());
    let (post, record) = observe(pair).await;
    post.steer(steer(SteerKind::Nudge, "1")).await.unwrap();

    let runs = record.await.unwrap().unwrap().runs;
    assert!(runs.iter().all(|(_, run)| run.survivors == Some(0)));
    let attempts = worker.attempts();
    let tasks = attempts.iter().map(|attempt| &attempt.task);
    let given: Vec<_> =
        tasks.map(|it| (it.conversation_id(), it.forks(), it.images().len())).collect();
    assert_eq!(given, [(Some("original"), true, 1), (Some("thread"), false, 0)]);
    assert!(attempts.iter().all(|it| it.task.instructions().is_some() && !it.stays_warm));
}

#[tokio::test(start_paused = true)]
async fn a_watch_wakes_for_what_it_was_asked_and_loses_nothing() {
    let script = turn().sleep(MINUTE).event(says("one")).sleep(3 * MINUTE).event(says("two"));
    let (post, _record) = observe(pair(&Scripted::new(script.sleep(MINUTE).reply("done")))).await;
    let began = Instant::now();
    let mut cursor = post.watch(Watch::default()).await.unwrap().cursor;

    sleep(MINUTE + SECOND).await;
    let meanwhile = post.watch(Watch::default().after(cursor)).await.unwrap();
    assert_eq!((meanwhile.messages, began.elapsed()), (vec!["one".to_owned()], MINUTE + SECOND));

    cursor = meanwhile.cursor;
    let quiet = post.watch(Watch::default().after(cursor)).await.unwrap();
    assert_eq!((quiet.timed_out, began.elapsed()), (true, 3 * MINUTE + SECOND));

    let end = post.watch(Watch::default().until(Until::End)).await.unwrap();
    assert_eq!((end.has_ended, end.state, began.elapsed()), (true, State::Done, 5 * MINUTE));
    assert!(end.unfinished.is_empty() && !end.timed_out);
    let unknown = post.watch(Watch::default().subject("guard")).await;
    assert!(matches!(unknown, Err(PostError::UnknownSubject)));
}

#[tokio::test(start_paused = true)]
async fn steers_are_attributed_counted_journalled_and_marked() {
    let (worker, journal) = (steerable(turn().hang()), Journal::in_memory().unwrap());
    let pair = Pair::new(Task::new("the task"), journal.clone()).worker("fixer", worker.clone());
    let (handle, mut events) = (pair.handle(), pair.handle().events());
    let (post, record) = observe(pair).await;

    let first = steer(SteerKind::Interrupt, "1");
    assert!(!post.steer(first.clone()).await.unwrap().repeated);
    assert!(post.steer(first.clone()).await.unwrap().repeated);
    let reused = post.steer(steer(SteerKind::Nudge, "1")).await;
    assert!(matches!(reused, Err(PostError::CommandIdReused)));
    let blank = post.steer(steer(SteerKind::Nudge, " ")).await;
    assert!(matches!(blank, Err(PostError::BadText { field: "command_id", .. })));

    let (second, third, fourth) = tokio::join!(
        post.steer(steer(SteerKind::Nudge, "2")),
        post.steer(steer(SteerKind::Nudge, "3")),
        post.steer(steer(SteerKind::Nudge, "4")),
    );
    assert_eq!((second.unwrap().steers, third.unwrap().steers), (2, 3));
    assert!(matches!(fourth, Err(PostError::LimitReached(3))));
    assert!(post.steer(first).await.unwrap().repeated);

    let controls = worker.controls();
    let [Control::Interrupt(message), Control::Nudge(_), Control::Nudge(_)] = &controls[..] else {
        panic!("{controls:?}");
    };
    assert!(message.starts_with("The observer `guard`") && message.ends_with("Go left."));
    let members = members(&journal, handle.correlation_id()).await.unwrap();
    let members: Vec<_> = members.iter().map(|m| (&*m.name, m.is_observer, m.steers)).collect();
    assert_eq!(members, [("fixer", false, 3), ("guard", true, 3)]);

    handle.cancel();
    let record = record.await.unwrap().unwrap();
    assert_eq!(record.runs[0].1.failure_kind(), Some(FailureKind::Cancelled));
    assert_eq!(record.observers[0].1.as_ref().unwrap_err().kind(), FailureKind::Cancelled);
    let mut marked = 0;
    while let Some(event) = events.recv().await {
        marked += usize::from(matches!(event, PairEvent::Supervision { .. }));
    }
    assert_eq!(marked, 3);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_cannot_listen_gets_follow_ups_within_the_same_limit() {
    let worker = Scripted::new(turn().sleep(MINUTE).reply("first"))
        .then(turn().hang())
        .then(turn().reply("last"))
        .with_capabilities([Capability::Resume]);
    let (post, record) = observe(pair(&worker).steer_limit(2)).await;

    assert_eq!(post.steer(steer(SteerKind::Nudge, "1")).await.unwrap().subject, "fixer+1");
    let running = post.watch(Watch::default().until(Until::End)).await.unwrap();
    assert_eq!((&*running.subject, running.unfinished), ("fixer", vec!["fixer+1".to_owned()]));
    assert_eq!(post.steer(steer(SteerKind::Interrupt, "2")).await.unwrap().steers, 2);

    let runs = record.await.unwrap().unwrap().runs;
    let replies: Vec<_> = runs.iter().map(|(name, run)| (&**name, run.reply.as_deref())).collect();
    assert_eq!(replies, [("fixer", Some("first")), ("fixer+1", None), ("fixer+2", Some("last"))]);
    let follow_up = &worker.attempts()[2].task;
    assert_eq!(follow_up.conversation_id(), Some("thread"));
    assert!(follow_up.prompt().contains("interrupted your turn"));
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_does_not_wait_behind_a_queued_nudge() {
    let worker = Scripted::new(turn().hang())
        .then(turn().reply("last"))
        .with_capabilities([Capability::Resume]);
    let (post, record) = observe(pair(&worker)).await;
    post.steer(steer(SteerKind::Nudge, "1")).await.unwrap();
    assert_eq!(post.steer(steer(SteerKind::Interrupt, "2")).await.unwrap().subject, "fixer+1");

    assert_eq!(record.await.unwrap().unwrap().runs.len(), 2);
    let prompt = worker.attempts()[1].task.prompt().to_owned();
    assert!(prompt.contains("has a note") && prompt.contains("interrupted your turn"), "{prompt}");
}

#[tokio::test(start_paused = true)]
async fn follow_ups_spend_the_turns_own_wall_clock_and_caps() {
    let mut usage = Usage::default();
    usage.turns = Some(2);
    let spends = || turn().event(Event::Usage(usage));
    let by_clock = StallPolicy::default().timeout(5 * MINUTE);
    let by_turns = StallPolicy::default().max_turns(3);
    for (policy, kind) in [(by_clock, FailureKind::Timeout), (by_turns, FailureKind::Budget)] {
        let worker = Scripted::new(spends().sleep(3 * MINUTE).reply("first"))
            .then(spends().sleep(3 * MINUTE).event(says("more")).sleep(MINUTE).reply("second"))
            .with_capabilities([Capability::Resume, Capability::CapTurns]);
        let (post, record) = observe(pair(&worker).policy(policy)).await;
        post.steer(steer(SteerKind::Nudge, "1")).await.unwrap();
        let runs = record.await.unwrap().unwrap().runs;
        let endings: Vec<_> = runs.iter().map(|(_, run)| run.failure_kind()).collect();
        assert_eq!(endings, [None, Some(kind)]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_cursor_loses_no_milestone_of_any_worker_or_follow_up() {
    let fixer = Scripted::new(turn().sleep(MINUTE).event(says("first")).reply("done"))
        .then(turn().event(says("follow-up")).hang())
        .with_capabilities([Capability::Resume]);
    let other = Scripted::new(turn().sleep(MINUTE / 2).event(says("other")).hang());
    let (post, _record) = observe(pair(&fixer).worker("other", other)).await;
    post.steer(steer(SteerKind::Nudge, "1")).await.unwrap();
    let mut cursor = post.watch(Watch::default()).await.unwrap().cursor;

    sleep(2 * MINUTE).await;
    let mut heard = Vec::new();
    loop {
        let seen = post.watch(Watch::default().after(cursor).timeout(SECOND)).await.unwrap();
        if seen.timed_out {
            break;
        }
        cursor = seen.cursor;
        heard.extend(seen.messages.into_iter().take(1));
    }
    assert_eq!(heard, ["other", "first", "follow-up"]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_not_hidden_by_a_follow_up_that_never_ran() {
    let worker = Scripted::new(turn().hang()).with_capabilities([Capability::Resume]);
    let (post, record) = observe(pair(&worker)).await;
    post.steer(steer(SteerKind::Nudge, "1")).await.unwrap();
    record.await.unwrap().unwrap();
    let seen = post.watch(Watch::default().until(Until::End)).await.unwrap();
    assert_eq!((&*seen.subject, seen.failure), ("fixer", Some(FailureKind::Stuck)));
}

#[tokio::test(start_paused = true)]
async fn a_steer_that_waits_for_one_worker_holds_up_no_other() {
    let late = steerable(Script::new().sleep(MINUTE).event(Event::TurnStarted).hang());
    let (post, _record) = observe(pair(&late).worker("other", steerable(turn().hang()))).await;
    let began = Instant::now();
    let urgent = async {
        sleep(SECOND).await;
        post.steer(steer(SteerKind::Interrupt, "2").subject("other")).await.unwrap();
        began.elapsed()
    };
    let (waiting, took) = tokio::join!(post.steer(steer(SteerKind::Nudge, "1")), urgent);
    assert_eq!((waiting.unwrap().steers, took), (1, SECOND));
}

#[tokio::test(start_paused = true)]
async fn an_unnamed_steer_goes_to_the_worker_that_was_last_watched() {
    let talker = steerable(turn().sleep(MINUTE).event(says("off course")).hang());
    let (post, _record) = observe(pair(&steerable(turn().hang())).worker("other", talker)).await;
    let mut seen = post.watch(Watch::default()).await.unwrap();
    while seen.messages.is_empty() {
        seen = post.watch(Watch::default().after(seen.cursor)).await.unwrap();
    }
    assert_eq!(post.steer(steer(SteerKind::Nudge, "1")).await.unwrap().subject, "other");
}

#[tokio::test(start_paused = true)]
async fn a_refused_steer_spends_nothing() {
    let lingers = turn().event(Event::Finished { reply: "done".into() }).hang();
    for (worker, refusal) in
        [(steerable(lingers), "turn_over"), (Scripted::new(turn().hang()), "unsupported")]
    {
        let journal = Journal::in_memory().unwrap();
        let pair = Pair::new(Task::new("task"), journal.clone()).worker("fixer", worker.clone());
        let handle = pair.handle();
        let (post, _record) = observe(pair).await;
        sleep(SECOND).await;
        let refused = post.steer(steer(SteerKind::Interrupt, "1")).await;
        assert_eq!(refused.unwrap_err().name(), refusal);
        assert_eq!(post.watch(Watch::default()).await.unwrap().steers, 0);
        assert_eq!(members(&journal, handle.correlation_id()).await.unwrap()[0].steers, 0);
        assert!(worker.controls().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn no_observer_can_fail_or_hold_up_the_workers() {
    let pair = pair(&Scripted::new(turn().reply("one")))
        .worker("other", Scripted::new(turn().sleep(MINUTE).reply("two")))
        .observer("panics", |_| async { panic!("on purpose") });
    let began = Instant::now();
    let (post, record) = observe(pair).await;
    sleep(SECOND).await;
    assert_eq!(post.watch(Watch::default()).await.unwrap().subject, "other");

    let record = record.await.unwrap().unwrap();
    assert!(record.runs.iter().all(|(_, run)| run.failure.is_none()) && record.runs.len() == 2);
    let kinds = record.observers.iter().map(|(_, result)| result.as_ref().unwrap_err().kind());
    assert_eq!(kinds.collect::<Vec<_>>(), [FailureKind::Adapter, FailureKind::Timeout]);
    assert_eq!(began.elapsed(), MINUTE + 30 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_pair_ends_its_workers_and_wakes_its_watchers() {
    let worker = steerable(turn().hang());
    let (post, record) = observe(pair(&worker)).await;
    record.abort();
    let end = post.watch(Watch::default().until(Until::End)).await.unwrap();
    assert_eq!((end.failure, worker.live_workers()), (Some(FailureKind::Cancelled), 0));
    assert!(matches!(post.steer(steer(SteerKind::Nudge, "1")).await, Err(PostError::TurnOver)));
}

#[tokio::test(start_paused = true)]
async fn a_pair_that_breaks_a_rule_starts_nothing() {
    let worker = Scripted::new(turn().reply("done"));
    let with = |names: &[&str]| {
        names.iter().fold(pair(&worker), |pair, name| pair.observer(*name, |_| async { Ok(()) }))
    };
    let cases = [
        (with(&[]), "observers, not 0"),
        (with(&["a", "b", "c", "d", "e"]), "observers, not 5"),
        (with(&["fixer"]), "two roles"),
        (with(&["a\nb"]), "must be 1 to 64"),
        (with(&["a"]).steer_limit(0), "not 0"),
        (with(&["a"]).steer_limit(17), "not 17"),
    ];
    for (pair, problem) in cases {
        let error = pair.supervise().await.unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
    assert!(worker.attempts().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_observer_that_outlasts_the_worker_leaves_the_record_of_its_own_run() {
    let mut usage = Usage::default();
    usage.input_tokens = Some(7);
    let agent = Scripted::new(turn().event(Event::Usage(usage)).hang());
    let observer = move |post: Post| {
        let run = seats_core::Run::new(agent.clone(), Task::new("watch"));
        async move { post.supervise(run).await.into_result().map(drop) }
    };
    let pair = pair(&Scripted::new(Script::new().reply("done"))).observer("guard", observer);
    let record = pair.supervise().await.unwrap();
    let [(name, run)] = &record.observer_runs[..] else { panic!("{record:?}") };
    assert_eq!((name.as_str(), run.failure_kind()), ("guard", Some(FailureKind::Cancelled)));
    assert_eq!(run.usage.input_tokens, Some(7));
}

#[tokio::test(start_paused = true)]
async fn a_brief_that_quotes_a_literal_prompt_is_literal_too() {
    let agent =
        Scripted::new(Script::new().reply("done")).with_capabilities([Capability::LiteralPrompt]);
    let pair = pair(&agent).policy(StallPolicy::default().literal_prompt(true));
    let (post, _record) = observe(pair).await;
    let observer = Scripted::new(Script::new().reply("seen"));
    let run = post.supervise(seats_core::Run::new(observer, Task::new(post.brief()))).await;
    assert_eq!(run.failure_kind(), Some(FailureKind::Unsupported));
}

#[tokio::test(start_paused = true)]
async fn a_kill_cuts_short_the_grace_of_workers_and_observers() {
    let deaf = Scripted::new(turn().hang().ignores_stop());
    let pair = pair(&deaf).policy(StallPolicy::default().grace(MINUTE));
    let (handle, began) = (pair.handle(), Instant::now());
    let (post, record) = observe(pair).await;
    let run =
        seats_core::Run::new(deaf, Task::new("watch")).policy(StallPolicy::default().grace(MINUTE));
    let kill = async {
        sleep(SECOND).await;
        handle.kill();
    };
    drop(tokio::join!(post.supervise(run), kill, record));
    assert!(began.elapsed() < MINUTE);
}
