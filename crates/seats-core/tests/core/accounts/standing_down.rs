//! What becomes of live runs when their provider fails.

use FailureKind::ProviderUnavailable;
use seats_core::{Capability, RetryCause, ToolKind, Usage};
use tokio::time::sleep;

use super::*;
use crate::support::{conversation, delta, done, end, retry, retry_on, started, yielded};

/// Retries every 3 s, and gets through after this many tries.
fn retrying(script: Script, tries: usize) -> Script {
    script.repeat(tries, secs(3), retry_on(ProviderUnavailable)).events([delta("at last"), done()])
}

fn mid_task() -> Script {
    let said = Event::Message { text: "looking".into() };
    Script::new().events([conversation("c"), Event::TurnStarted, said])
}

fn resuming(first: Script) -> Scripted {
    let agent = Scripted::new(first).then(Script::new().reply("done"));
    agent.with_capabilities([Capability::Resume, Capability::CapCost])
}

/// The record of a run that begins 1 s after another, whose provider is down for 24 s.
async fn beside_a_probe(agent: &Scripted, its_policy: StallPolicy) -> Record {
    let account = Account::new();
    let probe = spawn(&account, &Scripted::new(retrying(turn(), 8)), policy().retries(1));
    sleep(secs(1)).await;
    let record = run_on(&account, agent, its_policy).supervise().await;
    assert_eq!(probe.await.unwrap().attempts, 1);
    record
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_only_retrying_stands_down_and_resumes_with_its_retries_whole() {
    let crash = mid_task();
    let agent =
        Scripted::new(retrying(mid_task(), 100)).then(crash).then(Script::new().reply("ok"));
    let agent = agent.with_capabilities([Capability::Resume]);
    let record = beside_a_probe(&agent, policy().retries(1)).await;

    assert_eq!((end(&record).0, record.attempts), ("ok", 3));
    assert!((23..=25).contains(&end(&record).1));
    assert_eq!(record.earlier_failures[0].kind(), ProviderUnavailable);
    let resumed = &agent.attempts()[1].task;
    assert_eq!(resumed.conversation_id(), Some("c"));
    assert!(resumed.prompt().contains("carry on"));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_had_no_answer_yet_is_sent_its_prompt_only_once() {
    let agent = resuming(retrying(turn().event(conversation("c")), 100));
    assert_eq!(beside_a_probe(&agent, policy().retries(1)).await.attempts, 2);
    let again = &agent.attempts()[1].task;
    assert_eq!((again.conversation_id(), again.prompt()), (None, "go"));
}

#[tokio::test(start_paused = true)]
async fn a_run_with_anything_to_lose_is_left_alone() {
    let with_retries = || policy().retries(1);
    let in_a_tool = || mid_task().event(started("1", ToolKind::Command));
    let mut tokens = Usage::default();
    tokens.input_tokens = Some(10);
    let blip = [retry_on(ProviderUnavailable), delta("back")];
    let cases = [
        ("no retries", resuming(retrying(mid_task(), 5)), policy()),
        ("a tool runs", resuming(retrying(in_a_tool(), 5)), with_retries()),
        ("a server runs", resuming(retrying(in_a_tool().event(yielded("1")), 5)), with_retries()),
        ("it cannot resume", Scripted::new(retrying(mid_task(), 5)), with_retries()),
        (
            "its cost would be lost",
            resuming(retrying(mid_task().event(Event::Usage(tokens)), 5)),
            with_retries().max_cost_usd(1.0),
        ),
        (
            "its retry got through at once",
            resuming(mid_task().sleep(secs(5)).events(blip).sleep(secs(5)).event(done())),
            with_retries(),
        ),
        (
            "the provider is only silent",
            resuming(mid_task().repeat(2, secs(6), retry(RetryCause::Silence)).event(done())),
            with_retries(),
        ),
        ("it is thinking", resuming(mid_task().sleep(secs(15)).event(done())), with_retries()),
    ];
    for (case, agent, policy) in cases {
        let record = beside_a_probe(&agent, policy).await;
        assert_eq!((end(&record).0, record.attempts), ("ok", 1), "{case}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_brief_error_is_not_the_accounts_trouble() {
    let account = Account::new();
    let script = turn().event(retry_on(ProviderUnavailable)).sleep(secs(10)).reply("done");
    let _run = spawn(&account, &Scripted::new(script), policy());
    sleep(secs(5)).await;
    assert_eq!(account.status().await.unwrap().trouble, None);
}

#[tokio::test(start_paused = true)]
async fn one_run_whose_own_requests_keep_failing_holds_the_others_up_only_once() {
    let account = Account::new();
    let _broken = spawn(&account, &Scripted::new(retrying(turn(), 100)), policy());
    sleep(secs(5)).await;
    assert_eq!(end(&run_on(&account, &replying(), policy()).supervise().await), ("ok", 28));
    sleep(secs(10)).await;
    assert_eq!(end(&run_on(&account, &replying(), policy()).supervise().await), ("ok", 0));
}

#[tokio::test(start_paused = true)]
async fn runs_that_get_through_only_by_their_own_retries_are_soon_left_to_them() {
    let (account, agent) = (Account::new(), Scripted::new(retrying(turn(), 2)));
    let runs: Vec<_> = (0..20).map(|_| spawn(&account, &agent, policy().retries(1))).collect();
    for run in runs {
        let record = run.await.unwrap();
        assert!(end(&record).0 == "ok" && record.attempts <= 2, "{record:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_sent_a_message_is_left_alone() {
    let account = Account::new();
    let _probe = spawn(&account, &Scripted::new(retrying(turn(), 8)), policy());
    sleep(secs(1)).await;
    let agent = Scripted::new(retrying(turn(), 5)).with_capabilities([Capability::Nudge]);
    let run = run_on(&account, &agent, policy().retries(1));
    let handle = run.handle();
    let (record, nudged) = tokio::join!(run.supervise(), handle.nudge("update the docs too"));
    assert_eq!((nudged, end(&record).0, record.attempts), (Ok(()), "ok", 1));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_retries_while_a_probe_is_wanted_becomes_the_probe() {
    let account = Account::new();
    let run =
        spawn(&account, &resuming(retrying(mid_task().sleep(secs(20)), 3)), policy().retries(1));
    sleep(secs(1)).await;
    let _ = meet(&account, ProviderUnavailable, None).await;
    assert_eq!(run.await.unwrap().attempts, 1);
}

#[tokio::test(start_paused = true)]
async fn one_slow_error_sends_nobody_to_a_fallback() {
    let account = Account::new();
    let slow = turn().sleep(secs(10)).event(retry_on(ProviderUnavailable)).sleep(secs(5));
    let _run = spawn(&account, &Scripted::new(slow.reply("done")), policy());
    sleep(secs(11)).await;
    let run = run_on(&account, &replying(), policy()).fallback(replying().with_name("b"));
    assert_eq!(run.supervise().await.agent, "scripted");
}

#[tokio::test(start_paused = true)]
async fn an_agents_own_backoff_is_not_the_providers_time() {
    let account = Account::new();
    let limited = failure(FailureKind::RateLimited).with_retry_at(SystemTime::now() + secs(30));
    let script = turn().every(secs(3), retry(RetryCause::Error(limited)));
    let _limited = spawn(&account, &Scripted::new(script), policy());
    sleep(secs(5)).await;
    assert_eq!(end(&run_on(&account, &replying(), policy()).supervise().await), ("ok", 28));
}
