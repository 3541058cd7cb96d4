//! What a run has spent, what it has left, and what comes after a stall or a failure.
//!
//! [`Run`](crate::Run), pipelines and `seats-temporal` all decide with a [`Recovery`]. Use it too
//! if your host makes attempts of its own. It reads no clock and does no I/O.
//!
//! ```
//! use seats_core::recovery::{FailedAttempt, Next, Recovery};
//! use seats_core::{Failure, FailureKind, StallPolicy};
//! use std::time::Duration;
//!
//! let mut recovery = Recovery::new(StallPolicy::default().retries(1)).with_fallback(true);
//! let outage = FailedAttempt::new(Failure::new(FailureKind::ProviderUnavailable, "503"));
//!
//! let after = Duration::from_secs(1);
//! assert_eq!(recovery.after_failure(&outage), Next::Retry { after });
//! assert_eq!(recovery.before_attempt(), Ok(after));
//! assert_eq!(recovery.after_failure(&outage), Next::HandOff);
//! assert_eq!(recovery.after_failure(&outage), Next::GiveUp);
//! ```

use std::error::Error;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::policy::StallPolicy;
use crate::contract::diagnosis::{Cause, Diagnosis};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::Record;
use crate::contract::usage::Usage;
use crate::contract::warning::Warning;
use crate::support::window::rounded;

/// Sent after the interrupt that follows a stall.
pub(crate) const NUDGE: &str = "Your last step showed no progress for a long time, so it was \
    interrupted. Check what it left unfinished, then carry on with the task.";

/// Sent to an agent that keeps making the same calls.
pub(crate) const NUDGE_WHEN_REPEATING: &str = "You have made the same tool calls many times in a \
    row. If they are not bringing the task closer to its end, try another way.";

/// Sent to an agent whose commands are about to be stopped.
pub(crate) fn notice_of_stop(stopped: &[Diagnosis], quiet_for: Duration) -> String {
    let sentences = stopped.iter().map(|Diagnosis { cause, summary, call, .. }| {
        let call = call.as_ref().map(|call| format!(" `{call}`")).unwrap_or_default();
        let advice = match cause {
            Cause::Input => " Nobody can type into it, so run it in a way that asks nothing.",
            Cause::Server | Cause::Watch => " If you need it running, start it in the background.",
            _ => "",
        };
        let quiet = rounded(quiet_for);
        format!(
            "The supervisor stopped the command{call}, which showed no progress for {quiet} \
             (cause: {cause}): {summary}.{advice} "
        )
    });
    let notice = sentences.collect::<String>()
        + "Check what was left unfinished, then carry on with the task in another way.";
    // In a message, `@path` would attach a file and `$name` a skill.
    notice.replace('@', "\u{ff20}").replace('$', "\u{ff04}")
}

const MOST_DOUBLINGS: u32 = 6;

/// One may be a passing outage. Two suggest that the conversation itself is what fails.
const MOST_VAIN_RESUMES: u32 = 2;

/// What a run's attempts have used up. Temporal stores it, so its keys never change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spent {
    /// How many workers were started.
    pub attempts: u32,
    /// Their tokens, turns and cost.
    pub usage: Usage,
    /// The time since the first attempt began.
    pub duration: Duration,
    /// Whether they cost more than `usage` says, by an unknown amount. If so, nothing is left of a
    /// cap on cost.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cost_is_partial: bool,
    /// Why each of them failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
    /// What they were warned of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// Each tool of theirs that was stopped.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stopped_tools: Vec<Diagnosis>,
}

impl Spent {
    /// What the run behind this record spent.
    pub fn by(record: &Record) -> Self {
        Self {
            attempts: record.attempts,
            usage: record.usage,
            duration: record.duration,
            cost_is_partial: record.cost_is_partial,
            failures: record.earlier_failures.iter().chain(&record.failure).cloned().collect(),
            warnings: record.warnings.clone(),
            stopped_tools: record.stopped_tools.clone(),
        }
    }

    /// Counts these earlier attempts in the record of a later one.
    pub fn add_to(&self, record: &mut Record) {
        record.attempts = record.attempts.saturating_add(self.attempts);
        record.usage += self.usage;
        record.duration = record.duration.saturating_add(self.duration);
        record.cost_is_partial |= self.cost_is_partial;
        let later = std::mem::take(&mut record.earlier_failures);
        record.note_earlier(self.failures.iter().cloned().chain(later));
        for warning in &self.warnings {
            record.warn(warning);
        }
        record.stopped_tools.splice(..0, self.stopped_tools.iter().cloned());
    }
}

/// What is left of each limit. `None` means that there is no such limit.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Left {
    /// Of the wall clock.
    pub time: Option<Duration>,
    /// Of the cap on the model's responses.
    pub turns: Option<u64>,
    /// Of the cap on tokens.
    pub tokens: Option<u64>,
    /// Of the cap on cost.
    pub cost_usd: Option<f64>,
    /// How many more tools may be [stopped](StallPolicy::stop_tools).
    pub tool_stops: Option<usize>,
}

/// An attempt that failed, and the facts that bear on what may follow it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FailedAttempt {
    /// Why it failed.
    pub failure: Failure,
    /// Whether its worker may still be running. If so, no other is started.
    pub may_be_running: bool,
    /// The present time. Without it, the failure's [`retry_at`](Failure::retry_at) is not used.
    pub now: Option<SystemTime>,
    /// A random number from 0 to 1, which takes up to half off the backoff.
    pub jitter: f64,
    /// How many attempts in a row, up to this one, resumed a conversation that this run began, and
    /// ended before the model had finished a message or a call.
    pub vain_resumes: u32,
}

impl FailedAttempt {
    /// An attempt whose worker is gone, with no time and no jitter.
    pub fn new(failure: Failure) -> Self {
        Self { failure, may_be_running: false, now: None, jitter: 0.0, vain_resumes: 0 }
    }

    /// The last attempt of a run, unless that succeeded.
    pub fn of(record: &Record) -> Option<Self> {
        Some(Self { may_be_running: record.may_be_running, ..Self::new(record.failure.clone()?) })
    }

    /// Whether the CLI or the provider would not take the conversation up again.
    fn is_refused_resume(&self) -> bool {
        use FailureKind::{MaxTokens, RefusalRetryLoop, Rejected, Setup};
        // Such a loop may be over a rejected request, or over a refusal, which is never resent.
        let cause = self.failure.source().and_then(|source| source.downcast_ref::<Failure>());
        let cause = cause.filter(|_| self.failure.kind() == RefusalRetryLoop);
        let kind = cause.unwrap_or(&self.failure).kind();
        self.vain_resumes > 0 && matches!(kind, Setup | Rejected | MaxTokens)
    }
}

/// What a host that makes its own attempts would do if this run failed. See
/// [`Run::recovered_by_host`](crate::Run::recovered_by_host).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostRecovery {
    /// It would try the same agent again.
    pub has_retries: bool,
    /// It would give the task to another agent.
    pub has_fallback: bool,
}

/// The next step of recovery.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Interrupt the stalled worker, and tell it to carry on.
    Nudge,
    /// Start the same agent again.
    Retry {
        /// The pause before that.
        after: Duration,
    },
    /// Retry with the first prompt in a new conversation, since the old one cannot be resumed.
    #[non_exhaustive]
    StartAfresh {
        /// The pause before that.
        after: Duration,
    },
    /// Give the task to the fallback.
    HandOff,
    /// Nothing that is left would help.
    GiveUp,
    /// Another attempt could help, but must not start beside a worker that may still be running.
    GiveUpWhileRunning,
}

/// The recovery of one run: a nudge, then retries, then a hand-off, each within what is left.
#[derive(Debug, Clone)]
pub struct Recovery {
    policy: StallPolicy,
    spent: Spent,
    retries_made: u32,
    retries_only_stalls: bool,
    has_fallback: bool,
    /// When the next attempt may start, on the clock of [`Spent::duration`], and why not sooner.
    hold: Option<(Duration, Failure)>,
}

impl Recovery {
    /// For a run that has spent nothing, and has no fallback.
    pub fn new(policy: StallPolicy) -> Self {
        Self {
            policy,
            spent: Spent::default(),
            retries_made: 0,
            retries_only_stalls: false,
            has_fallback: false,
            hold: None,
        }
    }

    /// Whether there is an agent to hand off to, once.
    #[must_use]
    pub fn with_fallback(self, has_fallback: bool) -> Self {
        Self { has_fallback, ..self }
    }

    /// For a pipeline, which hands off or stops at any other failure.
    #[cfg(feature = "pipeline")]
    pub(crate) fn retrying_only_stalls(self) -> Self {
        Self { retries_only_stalls: true, ..self }
    }

    /// Notes what has been spent in all. This is also how time passes here.
    pub fn set_spent(&mut self, spent: Spent) {
        self.spent = spent;
    }

    /// What is left of the wall clock and the caps.
    pub fn left(&self) -> Left {
        let (policy, used) = (&self.policy, &self.spent.usage);
        let cost = if self.spent.cost_is_partial { Some(f64::INFINITY) } else { used.cost_usd };
        let stopped = self.spent.stopped_tools.len();
        Left {
            time: policy.timeout.get().map(|limit| limit.saturating_sub(self.spent.duration)),
            turns: policy.max_turns.map(|cap| cap.saturating_sub(used.turns.unwrap_or(0))),
            tokens: policy.max_tokens.map(|cap| cap.saturating_sub(used.tokens())),
            cost_usd: policy.max_cost_usd.map(|cap| (cap - cost.unwrap_or(0.0)).max(0.0)),
            tool_stops: policy.stop_tools.then(|| policy.tool_stops_after(stopped)),
        }
    }

    /// The policy for a later run that shares these limits. It fails if one of them is used up.
    pub fn policy_left(&self) -> Result<StallPolicy, Failure> {
        self.check_budget()?;
        let (left, mut policy) = (self.left(), self.policy.clone());
        if left.time == Some(Duration::ZERO) {
            return Err(policy.timed_out());
        }
        (policy.max_turns, policy.max_tokens) = (left.turns, left.tokens);
        (policy.max_cost_usd, policy.max_tool_stops) = (left.cost_usd, left.tool_stops);
        Ok(policy.timeout(left.time.unwrap_or_default()))
    }

    /// Fails if a cap leaves no room for another attempt.
    pub(crate) fn check_budget(&self) -> Result<(), Failure> {
        self.policy.check_budget(&self.spent.usage)?;
        match self.policy.max_cost_usd.filter(|_| self.spent.cost_is_partial) {
            Some(cap) => Err(Failure::new(
                FailureKind::Budget,
                format!("an attempt ended without its cost, so the cap of ${cap} may be spent"),
            )),
            None => Ok(()),
        }
    }

    /// Holds the next attempt back for at least this long from now. That spends no retry.
    pub fn hold(&mut self, pause: Duration, why: Failure) {
        let until = self.spent.duration.saturating_add(pause);
        if self.hold.as_ref().is_none_or(|(held_until, _)| *held_until < until) {
            self.hold = Some((until, why));
        }
    }

    /// How long the next attempt must still wait. If the wall clock would run out first, this fails
    /// with the reason for the [hold](Self::hold).
    pub fn before_attempt(&self) -> Result<Duration, Failure> {
        let Some((until, why)) = &self.hold else { return Ok(Duration::ZERO) };
        let pause = until.saturating_sub(self.spent.duration);
        if pause.is_zero() || self.has_time_for(pause) { Ok(pause) } else { Err(why.clone()) }
    }

    /// Whether a stall of a worker that can take a message is met with a nudge.
    pub fn may_nudge(&self) -> bool {
        self.policy.nudge
    }

    /// Chooses the step after a stall, and counts it as taken. Any step but a nudge begins with
    /// stopping the worker.
    pub fn after_stall(&mut self, can_be_nudged: bool) -> Next {
        if can_be_nudged && std::mem::take(&mut self.policy.nudge) {
            return Next::Nudge;
        }
        self.after_failure(&FailedAttempt::new(Failure::new(FailureKind::Stuck, "it stalled")))
    }

    /// Chooses the step after a failure, and counts it as taken. Retries come first, unless their
    /// pause would outlast the wall clock.
    pub fn after_failure(&mut self, attempt: &FailedAttempt) -> Next {
        match self.pause_before_retry(attempt) {
            None if !self.may_hand_off(&attempt.failure) => Next::GiveUp,
            _ if attempt.may_be_running => Next::GiveUpWhileRunning,
            Some(after) => {
                self.retries_made += 1;
                self.hold(after, attempt.failure.clone());
                match self.gives_up_resuming(attempt) {
                    true => Next::StartAfresh { after },
                    false => Next::Retry { after },
                }
            }
            None => self.hand_off(),
        }
    }

    /// Chooses the step for a run that its account has turned away. A retry would be turned away too.
    pub(crate) fn after_account_refused(&mut self, failure: &Failure) -> Next {
        if self.may_hand_off(failure) { self.hand_off() } else { Next::GiveUp }
    }

    pub(crate) fn has_fallback(&self) -> bool {
        self.has_fallback
    }

    pub(crate) fn has_retries(&self) -> bool {
        self.retries_made < self.policy.retries
    }

    fn may_hand_off(&self, failure: &Failure) -> bool {
        self.has_fallback
            && failure.kind().is_provider_failure()
            && self.has_time_for(Duration::ZERO)
    }

    fn hand_off(&mut self) -> Next {
        // A hold is for the agent that failed.
        (self.has_fallback, self.hold) = (false, None);
        Next::HandOff
    }

    /// The last retry does not repeat a resume that has just failed.
    fn gives_up_resuming(&self, attempt: &FailedAttempt) -> bool {
        let most = if self.retries_made == self.policy.retries { 1 } else { MOST_VAIN_RESUMES };
        let may_be_the_conversation = attempt.failure.kind() != FailureKind::RateLimited;
        attempt.is_refused_resume() || may_be_the_conversation && attempt.vain_resumes >= most
    }

    /// `None` if there is to be no retry.
    fn pause_before_retry(&self, attempt: &FailedAttempt) -> Option<Duration> {
        let FailedAttempt { failure, now, jitter, .. } = attempt;
        let is_retried = match self.retries_only_stalls {
            true => failure.kind() == FailureKind::Stuck,
            false => failure.kind().is_retryable() || attempt.is_refused_resume(),
        };
        if !is_retried || !self.has_retries() {
            return None;
        }
        let doubled = 1 << self.retries_made.min(MOST_DOUBLINGS);
        let backoff = self.policy.backoff.get().unwrap_or_default() * doubled;
        let jitter = if (0.0..=1.0).contains(jitter) { *jitter } else { 0.0 };
        let asked = failure.retry_at().zip(*now).and_then(|(at, now)| at.duration_since(now).ok());
        let pause = backoff.mul_f64(1.0 - jitter / 2.0).max(asked.unwrap_or_default());
        self.has_time_for(pause).then_some(pause)
    }

    fn has_time_for(&self, pause: Duration) -> bool {
        self.left().time.is_none_or(|left| pause < left)
    }
}
