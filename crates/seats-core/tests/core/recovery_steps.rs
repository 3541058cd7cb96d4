//! `Recovery` alone, with no run and no clock.

use std::time::{Duration, SystemTime};

use seats_core::FailureKind::{Budget, Quota, RateLimited, Stuck, Timeout, Unsupported};
use seats_core::recovery::{FailedAttempt, Next, Recovery, Spent};
use seats_core::{Capability, Diagnosis, StallPolicy, Usage, Window};
use seats_testkit::{Script, Scripted};

use crate::support::{failure, run, secs};

fn spent(seconds: u64, tokens: u64) -> Spent {
    let mut spent = Spent::default();
    (spent.duration, spent.usage) = (secs(seconds), Usage::default().with_tokens(tokens, 0));
    spent
}

#[test]
fn a_stall_gets_one_nudge_and_then_the_retries() {
    let policy = StallPolicy::default().nudge(true).retries(2);
    let mut recovery = Recovery::new(policy).with_fallback(true);
    let retry = |seconds| Next::Retry { after: secs(seconds) };
    let steps = [false, true, true, true].map(|can_be_nudged| recovery.after_stall(can_be_nudged));
    assert_eq!(steps, [retry(1), Next::Nudge, retry(2), Next::GiveUp]);
}

#[test]
fn a_hold_delays_the_next_attempt_and_spends_no_retry() {
    let mut recovery = Recovery::new(StallPolicy::default().timeout(secs(100)).retries(1));
    assert_eq!(recovery.before_attempt(), Ok(Duration::ZERO));
    recovery.hold(secs(60), failure(RateLimited));
    recovery.hold(secs(10), failure(Stuck));
    recovery.set_spent(spent(45, 0));
    assert_eq!(recovery.before_attempt(), Ok(secs(15)));

    recovery.hold(secs(55), failure(Quota));
    assert_eq!(recovery.before_attempt(), Err(failure(Quota)), "it would outlast the wall clock");
    assert!(matches!(recovery.after_stall(false), Next::Retry { .. }));
}

#[test]
fn a_wait_that_outlasts_the_wall_clock_goes_to_the_fallback_unless_the_worker_may_live() {
    let now = SystemTime::UNIX_EPOCH;
    let mut limited = FailedAttempt::new(failure(RateLimited).with_retry_at(now + secs(100)));
    (limited.now, limited.may_be_running) = (Some(now), true);
    let policy = StallPolicy::default().timeout(secs(100)).retries(1);
    let mut recovery = Recovery::new(policy).with_fallback(true);
    assert_eq!(recovery.after_failure(&limited), Next::GiveUpWhileRunning);
    limited.may_be_running = false;
    assert_eq!(recovery.after_failure(&limited), Next::HandOff);
    assert_eq!(recovery.before_attempt(), Ok(Duration::ZERO));
}

#[test]
fn a_later_run_gets_what_is_left() {
    let limits = |seconds, tokens| StallPolicy::default().timeout(secs(seconds)).max_tokens(tokens);
    let mut recovery = Recovery::new(limits(100, 1000));
    let mut left_after = |spent| {
        recovery.set_spent(spent);
        recovery.policy_left().map_err(|why| why.kind())
    };
    assert_eq!(left_after(spent(30, 400)), Ok(limits(70, 600)));
    assert_eq!(left_after(spent(100, 400)), Err(Timeout));
    assert_eq!(left_after(spent(30, 1001)), Err(Budget));
}

#[test]
fn runs_that_share_their_limits_share_the_stops_of_tools() {
    let policy = StallPolicy::default().stop_tools(true).timeout(Window::OFF);
    let mut spent = Spent::default();
    spent.stopped_tools = vec![Diagnosis::default(); 2];
    let mut recovery = Recovery::new(policy.clone());
    recovery.set_spent(spent.clone());
    assert_eq!(recovery.policy_left().unwrap(), policy.max_tool_stops(1));

    let mut recovery = Recovery::new(recovery.policy_left().unwrap());
    recovery.set_spent(spent);
    assert_eq!(recovery.left().tool_stops, Some(0));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_that_cannot_stop_a_tool_is_refused_before_the_first_agent_starts() {
    let plain = || Scripted::new(Script::new().reply("done"));
    let able = plain().with_capabilities([Capability::StopTools]);
    let run = run(&able).policy(StallPolicy::default().stop_tools(true));
    let record = run.fallback(plain()).supervise().await;
    assert_eq!((record.failure_kind(), record.attempts), (Some(Unsupported), 0));
}
