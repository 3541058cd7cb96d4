//! What a retry starts from, and what it remembers of earlier attempts.

use seats_core::Capability::{CapCost, Resume};
use seats_core::FailureKind::*;
use seats_core::{Event, Failure, FailureKind, Record, Run, Task, Usage};
use seats_testkit::{Script, Scripted};

use crate::support::*;

/// Works in the conversation `c`, and then exits.
fn crashing() -> Script {
    turn().events([conversation("c"), delta("working")])
}

fn earlier(record: &Record) -> Vec<FailureKind> {
    record.earlier_failures.iter().map(Failure::kind).collect()
}

/// After a crash, every later attempt plays `then`. `R` is a resume, and `N` a new conversation.
async fn starts(task: Task, retries: u32, then: Script) -> (String, Record) {
    let agent = Scripted::new(crashing()).then(then).with_capabilities([Resume]);
    let record = Run::new(&agent, task).policy(policy().retries(retries)).supervise().await;
    let attempts = agent.attempts();
    assert!(attempts.iter().all(|attempt| attempt.task.has_begun() == (attempt.number > 1)));
    let letters = attempts.iter().map(|attempt| match attempt.task.conversation_id() {
        Some(_) => 'R',
        None if attempt.task.prompt() == "go" => 'N',
        None => '?',
    });
    (letters.collect(), record)
}

#[tokio::test(start_paused = true)]
async fn a_resume_that_is_refused_or_keeps_failing_gives_way_to_the_prompt() {
    let resent = |kind| turn().events([retry_on(kind), retry_on(kind)]);
    let cases = [
        (4, Script::new().event(Event::Failed(failure(Setup))), "NRN"),
        (4, failing(MaxTokens), "NRN"),
        (4, resent(Rejected), "NRN"),
        (4, resent(Refusal), "NR"),
        (4, failing(Blocked), "NR"),
        (1, failing(Setup), "NR"),
        (3, failing(ProviderUnavailable), "NRRN"),
        (2, failing(ProviderUnavailable), "NRN"),
        (4, failing(RateLimited), "NRRRR"),
        (3, crashing(), "NRRN"),
        (4, turn().event(Event::Message { text: "Halfway.".into() }), "NRRRR"),
    ];
    for (number, (retries, then, expected)) in cases.into_iter().enumerate() {
        assert_eq!(starts(Task::new("go"), retries, then).await.0, expected, "case {number}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_the_caller_named_is_never_left() {
    let named = || Task::new("go").resuming("c");
    assert_eq!(starts(named(), 4, failing(ProviderUnavailable)).await.0, "RRRRR");
    assert_eq!(starts(named(), 4, failing(Setup)).await.0, "RR");
}

#[tokio::test(start_paused = true)]
async fn the_record_keeps_the_failure_of_each_earlier_attempt() {
    let (_, record) = starts(Task::new("go"), 1, failing(Setup)).await;
    assert_eq!((earlier(&record), end(&record).0), (vec![Exited], "setup"));

    let agent = Scripted::new(crashing()).then(failing(Quota));
    let spare = Scripted::new(Script::new().reply("done"));
    let record = run(&agent).policy(policy().retries(1)).fallback(spare).supervise().await;
    assert_eq!((earlier(&record), end(&record).0), (vec![Exited, Quota], "ok"));

    let record = play_with(policy().retries(500).backoff(secs(0)), crashing()).await;
    assert_eq!((record.attempts, record.earlier_failures.len()), (501, 100));
}

#[tokio::test(start_paused = true)]
async fn spending_that_is_unknown_leaves_nothing_of_a_cap() {
    let tokens = Event::Usage(Usage::default().with_tokens(100_000, 10));
    let cost = Event::Usage(Usage::default().with_cost_usd(0.25));
    let unpriced = crashing().event(tokens.clone());
    let cases = [
        (unpriced.clone(), policy().max_cost_usd(1.0), ("budget", true)),
        (unpriced.clone(), policy(), ("ok", true)),
        (unpriced.after_stop(cost.clone()), policy().max_cost_usd(1.0), ("ok", false)),
    ];
    for (first, policy, expected) in cases {
        let second = turn().events([tokens.clone(), cost.clone(), done()]);
        let agent = Scripted::new(first).then(second).with_capabilities([CapCost]);
        let record = run(&agent).policy(policy.retries(3)).supervise().await;
        assert_eq!((end(&record).0, record.cost_is_partial), expected);
        assert_eq!(earlier(&record), [Exited]);
    }
    assert!(!play(crashing().event(tokens)).await.cost_is_partial, "it never reports cost");
}
