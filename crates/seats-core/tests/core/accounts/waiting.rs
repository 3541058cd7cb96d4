//! What a run does before it starts a worker.

use FailureKind::{NotAuthenticated, ProviderUnavailable, Quota, RateLimited, Rejected};
use futures::future::join_all;
use seats_core::account::Trouble;
use seats_core::recovery::HostRecovery;
use seats_core::transcript::{Item, RecoveryStep};
use seats_core::{Capability, Conversation, RunPhase, Window};
use tokio::time::sleep;

use super::*;
use crate::support::{conversation, delta, detail, end, failing, finished, transcribed};

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_wait_fails_at_once_with_the_same_name_and_time() {
    for kind in [Quota, RateLimited, ProviderUnavailable] {
        let (account, agent) = (Account::new(), replying());
        let first = meet(&account, kind, Some(3 * 3600)).await;
        let second = run_on(&account, &agent, policy().retries(3)).supervise().await;

        assert_eq!((end(&second), second.attempts), ((kind.name(), 0), 0));
        assert_eq!(second.failure.unwrap().retry_at(), first.failure.unwrap().retry_at());
        assert!(agent.attempts().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_waits_for_the_providers_time_and_needs_no_retry_for_that() {
    let account = Account::new();
    let _ = meet(&account, Quota, Some(3600)).await;
    let run = run_on(&account, &replying(), policy());
    let (handle, ended) = (run.handle(), tokio::spawn(transcribed(run)));
    sleep(secs(600)).await;

    let status = handle.run_status();
    assert_eq!((status.phase, status.failure), (RunPhase::Queued, Some(Quota)));
    assert!((2995..=3000).contains(&status.time_left.unwrap().as_secs()));
    let (record, lines) = ended.await.unwrap();
    assert_eq!((end(&record).0, record.attempts), ("ok", 1));
    assert!((3595..=3600).contains(&end(&record).1));
    let is_wait = |item: &Item| matches!(item, Item::Recovery(it) if it.step == RecoveryStep::Wait);
    assert!(lines.iter().any(|line| is_wait(&line.item)));
    assert_eq!(account.status().await.unwrap().trouble, None);
}

#[tokio::test(start_paused = true)]
async fn a_quota_with_no_time_turns_runs_away_for_five_minutes() {
    let (account, agent) = (Account::new(), replying());
    let _ = meet(&account, Quota, None).await;
    sleep(secs(299)).await;
    let unlimited = policy().timeout(Window::OFF);
    assert_eq!(end(&run_on(&account, &agent, unlimited).supervise().await), ("quota", 0));
    sleep(secs(1)).await;
    assert_eq!(end(&run_on(&account, &agent, policy()).supervise().await), ("ok", 0));
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_one_runs_own_holds_nobody_back() {
    for kind in [NotAuthenticated, Rejected, FailureKind::Stuck, FailureKind::Exited] {
        let account = Account::new();
        let _ = meet(&account, kind, Some(3600)).await;
        assert_eq!(end(&run_on(&account, &replying(), policy()).supervise().await), ("ok", 0));
    }
}

#[tokio::test(start_paused = true)]
async fn one_run_probes_and_the_rest_start_apart() {
    let (account, agent) = (Account::new(), replying_after(20));
    let _ = meet(&account, ProviderUnavailable, None).await;
    let runs: Vec<_> = (0..20).map(|_| spawn(&account, &agent, policy())).collect();
    sleep(secs(21)).await;
    assert_eq!(agent.attempts().len(), 1);
    assert_eq!(account.status().await.unwrap().waiting, 19);

    let mut ends: Vec<_> =
        join_all(runs).await.into_iter().map(|it| it.unwrap().duration).collect();
    ends.sort();
    ends.dedup();
    assert!(ends.len() >= 19, "{ends:?}");
    assert!(ends[1] >= secs(42) && ends[ends.len() - 1] < secs(48), "{ends:?}");
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_dies_is_dropped_or_hangs_hands_over() {
    let hanging = || Scripted::new(turn().hang());
    let cases = [
        (Scripted::new(turn().sleep(secs(5))), None, 7),
        (hanging(), Some(10), 10),
        (hanging(), None, 32),
    ];
    for (agent, dropped_after, handed_over_at) in cases {
        let account = Account::new();
        let _ = meet(&account, ProviderUnavailable, None).await;
        let probe = spawn(&account, &agent, policy());
        let next = spawn(&account, &replying(), policy());
        if let Some(seconds) = dropped_after {
            sleep(secs(seconds)).await;
            probe.abort();
        }
        assert_eq!(end(&next.await.unwrap()), ("ok", handed_over_at));
    }
}

#[tokio::test(start_paused = true)]
async fn the_probe_is_a_run_that_can_afford_to_fail() {
    let account = Account::new();
    let _ = meet(&account, RateLimited, None).await;
    let limited_once = Scripted::new(failing(RateLimited)).then(Script::new().reply("done"));
    let without_retries = spawn(&account, &replying(), policy());
    let with_retries = spawn(&account, &limited_once, policy().retries(2));

    assert_eq!(with_retries.await.unwrap().attempts, 2);
    assert_eq!(end(&without_retries.await.unwrap()), ("ok", 15));
}

#[tokio::test(start_paused = true)]
async fn a_later_response_to_any_run_ends_the_trouble_but_an_earlier_one_does_not() {
    let account = Account::new();
    let call = crate::support::started("1", seats_core::ToolKind::Command);
    let script = turn().sleep(secs(2)).event(delta("a")).event(call).sleep(secs(2));
    let script = script.events([finished("1"), Event::Message { text: "b".into() }]).hang();
    let _busy = spawn(&account, &Scripted::new(script), policy());
    sleep(secs(1)).await;
    let _ = meet(&account, RateLimited, None).await;

    sleep(secs(2)).await;
    assert_eq!(account.status().await.unwrap().trouble, Some(Trouble::RateLimited));
    sleep(secs(2)).await;
    assert_eq!(account.status().await.unwrap().trouble, None);
}

#[tokio::test(start_paused = true)]
async fn a_new_task_goes_to_its_fallback_at_once() {
    let (account, agent) = (Account::new(), replying());
    let _ = meet(&account, ProviderUnavailable, None).await;
    let run = run_on(&account, &agent, policy().retries(2)).fallback(replying().with_name("b"));
    let record = run.supervise().await;

    assert_eq!((end(&record), &*record.agent, record.attempts), (("ok", 0), "b", 1));
    assert_eq!(record.earlier_failures[0].kind(), ProviderUnavailable);
    assert!(agent.attempts().is_empty());

    let mut host = HostRecovery::default();
    host.has_fallback = true;
    let record = run_on(&account, &agent, policy()).recovered_by_host(host).supervise().await;
    assert_eq!(end(&record), ("provider_unavailable", 0));
}

#[tokio::test(start_paused = true)]
async fn a_conversation_waits_two_minutes_at_most_before_it_is_handed_off() {
    for (closed_for, agent_then) in [(60, "scripted"), (180, "b")] {
        let account = Account::new();
        let agent = Scripted::new(Script::new().event(conversation("c")).reply("done"));
        let agent = agent.with_capabilities([Capability::Resume]).on_account(&account);
        let chat = Conversation::new(agent).fallback(replying().with_name("b"));
        chat.turn(Task::new("one")).supervise().await.into_result().unwrap();
        let _ = meet(&account, RateLimited, Some(closed_for)).await;

        let record = chat.turn(Task::new("two")).supervise().await;
        assert_eq!((end(&record).0, &*record.agent), ("ok", agent_then));
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_with_a_cancel_the_wall_clock_or_an_operators_word() {
    let account = Account::new();
    let _ = meet(&account, ProviderUnavailable, None).await;
    let _probe = spawn(&account, &Scripted::new(turn().hang()), policy());
    let cancelled = run_on(&account, &replying(), policy());
    let (handle, cancelled) = (cancelled.handle(), tokio::spawn(cancelled.supervise()));
    let brief = spawn(&account, &replying(), policy().timeout(secs(10)));
    let released = spawn(&account, &replying(), policy());

    sleep(secs(5)).await;
    handle.cancel();
    sleep(secs(10)).await;
    assert_eq!(account.clear().await.unwrap(), Some(Trouble::ProviderUnavailable));
    assert_eq!(end(&cancelled.await.unwrap()), ("cancelled", 5));
    assert_eq!(end(&brief.await.unwrap()), ("provider_unavailable", 10));
    assert_eq!(end(&released.await.unwrap()), ("ok", 15));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_could_never_start_does_not_wait_to_learn_it() {
    let account = Account::new();
    let _ = meet(&account, Quota, Some(3600)).await;
    let record = run_on(&account, &replying(), policy().max_turns(3)).supervise().await;
    assert_eq!(end(&record), ("unsupported", 0));
}

#[tokio::test(start_paused = true)]
async fn runs_over_the_limit_start_oldest_first() {
    let (account, agent) = (Account::new(), replying_after(10));
    let limited = account.clone().limit(limit(2));
    let mut runs: Vec<_> = (0..4).map(|_| spawn(&limited, &agent, policy())).collect();
    runs.push(spawn(&account, &agent, policy()));
    let brief = spawn(&limited, &agent, policy().timeout(secs(5))).await.unwrap();

    assert_eq!((end(&brief), brief.attempts), (("timeout", 5), 0));
    assert!(detail(&brief).ends_with("waiting for a place on its account"));
    let ends = join_all(runs).await.into_iter().map(|record| end(&record.unwrap()).1);
    assert_eq!(Vec::from_iter(ends), [10, 10, 20, 20, 30]);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_run_that_is_never_polled_again_holds_nobody_up_for_good() {
    let account = Account::new().limit(limit(1));
    let _first = spawn(&account, &replying_after(5), policy());
    tokio::task::yield_now().await;
    let mut frozen = Box::pin(run_on(&account, &replying(), policy()).supervise());
    assert!(tokio::time::timeout(secs(1), &mut frozen).await.is_err());

    let record = run_on(&account, &replying(), policy()).supervise().await;
    assert_eq!(end(&record), ("ok", 60));
    assert_eq!(end(&frozen.await).0, "ok");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_comes_a_moment_early_for_a_quotas_end_waits_again() {
    let account = Account::new();
    let _ = meet(&account, Quota, Some(3600)).await;
    let just_passed = failure(Quota).with_retry_at(SystemTime::now() - secs(5));
    let early = Scripted::new(turn().event(Event::Failed(just_passed)));
    let early = early.then(Script::new().reply("done"));
    let runs = [spawn(&account, &early, policy()), spawn(&account, &replying(), policy())];

    let records = join_all(runs).await.into_iter().map(Result::unwrap);
    let endings = records.map(|record| (end(&record).0, record.attempts));
    assert_eq!(Vec::from_iter(endings), [("ok", 2), ("ok", 1)]);
}

#[tokio::test(start_paused = true)]
async fn time_in_the_queue_does_not_hasten_a_hand_off() {
    let account = Account::new().limit(limit(1));
    let long_then_failing = turn().repeat(3, secs(60), Event::Progress);
    let failed = Event::Failed(failure(ProviderUnavailable));
    let _ahead = spawn(&account, &Scripted::new(long_then_failing.event(failed)), policy());
    tokio::task::yield_now().await;

    let agent = replying().with_capabilities([Capability::Resume]).on_account(&account);
    let run = Run::new(agent, Task::new("go").resuming("c")).fallback(replying().with_name("b"));
    let record = run.supervise().await;
    assert_eq!((end(&record), &*record.agent), (("ok", 182), "scripted"));
}

#[tokio::test(start_paused = true)]
async fn a_probes_stream_ends_the_trouble_only_if_it_lasts() {
    let cut = Event::Failed(failure(ProviderUnavailable));
    let streams = [
        (turn().event(delta("a")).event(cut), false),
        (turn().every(secs(1), Event::Progress), true),
    ];
    for (script, is_over) in streams {
        let (account, waiting) = (Account::new(), replying());
        let _ = meet(&account, ProviderUnavailable, None).await;
        let _runs = [
            spawn(&account, &Scripted::new(script), policy()),
            spawn(&account, &waiting, policy()),
        ];
        sleep(secs(11) / 2).await;
        assert_eq!(waiting.attempts().len(), usize::from(is_over));
    }
}

#[tokio::test(start_paused = true)]
async fn earlier_probes_do_not_lengthen_the_pause_after_the_providers_time() {
    let account = Account::new();
    for retry_in in [None, None, None, Some(600), None] {
        let _ = meet(&account, RateLimited, retry_in).await;
    }
    assert_eq!(end(&run_on(&account, &replying(), policy()).supervise().await), ("ok", 10));
}
