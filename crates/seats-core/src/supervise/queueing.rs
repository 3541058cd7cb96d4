//! Takes a place on the run's account before an attempt, and gives it up afterwards.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::account_place::AccountPlace;
use super::active_run::{ActiveRun, Reach, supports};
use super::events::RunEvent;
use super::handle::Urgency;
use super::status::RunPhase;
use crate::account::{Admission, Applicant, Member, Obstacle, Trouble};
use crate::contract::adapter::{Adapter, Capability};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Observation;
use crate::contract::state::State;
use crate::contract::task::Task;
use crate::decide::patience::{
    Patience, came_too_early, failure_of, retry_time_before_standing_down, setback_in,
};
use crate::support::panics;

/// A run that has waited or worked already outlasts this many errors in a row from the account's
/// files, which is about a minute of a full disk.
const MOST_FILE_ERRORS: u32 = 120;

impl ActiveRun {
    /// `None` at once if the agent is on no account. A provider failure means that the run cannot
    /// wait that long, or would rather go to its fallback.
    pub(super) async fn wait_for_account(
        &mut self,
        (adapter, fallback): (&dyn Adapter, Option<&dyn Adapter>),
        task: &Task,
    ) -> Result<Option<Box<AccountPlace>>, Failure> {
        let Ok(Some(account)) = panics::catch(|| adapter.account().cloned()) else {
            return Ok(None);
        };
        let member = account.member(&self.record.run_id);
        let patience = Patience {
            time_left: self.recovery().left().time,
            has_fallback: self.recovery.has_fallback() || self.host_recovery.has_fallback,
            is_new: task.resume.is_none() && !task.has_begun,
        };
        let has_retries = self.recovery.has_retries() || self.host_recovery.has_retries;
        let applicant = Applicant { has_retries, attempts: self.record.attempts };
        let waited = self.queue(&member, applicant, &patience, (adapter, fallback), task).await;
        if let Err(failure) = waited {
            self.unless_killed(member.leave(None)).await;
            return Err(failure);
        }
        // A remote worker may not be seen to stop, and then no other could follow it.
        let may_stand_down = has_retries && panics::catch(|| adapter.is_remote()) == Ok(false);
        let time_left = self.recovery().left().time;
        Ok(Some(Box::new(AccountPlace::new(
            member,
            Patience { time_left, ..patience },
            may_stand_down.then(|| retry_time_before_standing_down(self.times_stood_down)),
            supports(adapter, Capability::Resume),
        ))))
    }

    /// Gives up the attempt's place, if it has one, and says whether the run goes back to the queue
    /// without spending a retry.
    pub(super) async fn leave_account(
        &mut self,
        result: &Result<String, Failure>,
        reach: Reach,
    ) -> bool {
        let Some(place) = self.place.take() else { return false };
        self.times_stood_down += u32::from(place.has_stood_down());
        // A run that has waited hours for a quota must not fail for the last few seconds.
        let setback = result.as_ref().err().and_then(|why| setback_in(why, SystemTime::now()));
        let was_early = std::mem::take(&mut self.has_waited_for_quota)
            && reach < Reach::ModelSpoke
            && setback.is_some_and(|setback| came_too_early(&setback));
        let goes_back = place.has_stood_down() || was_early;
        self.unless_killed(Box::pin(place.leave(result))).await;
        goes_back
    }

    /// Returns once the run has its place.
    async fn queue(
        &mut self,
        member: &Member,
        applicant: Applicant,
        patience: &Patience,
        (adapter, fallback): (&dyn Adapter, Option<&dyn Adapter>),
        task: &Task,
    ) -> Result<(), Failure> {
        let mut cancelled = pin!(self.host.asked_to(Urgency::Cancel));
        let (mut shown, mut errors) = (None, 0);
        let (mut patience, mut began, mut had_obstacle) = (patience.clone(), Instant::now(), false);
        loop {
            let admission = tokio::select! {
                biased;
                () = &mut cancelled => return Err(Failure::cancelled()),
                admission = member.ask(applicant) => admission,
            };
            errors = if admission.is_err() { errors + 1 } else { 0 };
            let has_begun = shown.is_some() || applicant.attempts > 0;
            let has_time = patience.left(None, began.elapsed()) != Some(Duration::ZERO);
            let (obstacle, ask_again_in) = match admission {
                Ok(Admission::Start) => return Ok(()),
                Ok(Admission::Wait { obstacle, ask_again_in }) => (obstacle, ask_again_in),
                Err(_) if has_begun && has_time && errors < MOST_FILE_ERRORS => (None, None),
                Err(error) => return Err(Failure::new(FailureKind::Setup, error.to_string())),
            };
            if shown.is_none() {
                // A run that could never start should say so now, and not after its wait.
                self.check_before_waiting(adapter, fallback, task).await?;
            }
            // The time spent waiting for a place is not time spent waiting for the provider.
            if std::mem::replace(&mut had_obstacle, obstacle.is_some()) != had_obstacle {
                (patience.time_left, began) = (self.recovery().left().time, Instant::now());
            }
            self.has_waited_for_quota |= obstacle.iter().any(|it| it.trouble == Trouble::Quota);
            let left = patience.left(obstacle.as_ref(), began.elapsed());
            if left == Some(Duration::ZERO) {
                return Err(self.reason_to_give_up(obstacle.as_ref(), member));
            }
            let why = obstacle.as_ref().map(|it| failure_of(it, member.account_name()));
            if shown.replace(why.clone()).as_ref() != Some(&why) {
                self.show_queued(why, obstacle.as_ref());
            }
            tokio::select! {
                () = &mut cancelled => return Err(Failure::cancelled()),
                () = member.until_changed(ask_again_in.into_iter().chain(left).min()) => {}
            }
        }
    }

    /// A place that is not given up in order is freed by being dropped.
    async fn unless_killed(&self, leaving: impl Future) {
        tokio::select! {
            biased;
            _ = leaving => {}
            () = self.host.asked_to(Urgency::Kill) => {}
        }
    }

    fn reason_to_give_up(&self, obstacle: Option<&Obstacle>, member: &Member) -> Failure {
        let Some(obstacle) = obstacle else {
            return self.policy.timed_out().and("waiting for a place on its account");
        };
        let failure = failure_of(obstacle, member.account_name());
        match member.account_name().filter(|_| failure.kind() == FailureKind::Quota) {
            Some(name) => failure.and(format_args!("to try sooner: seats account clear {name}")),
            None => failure,
        }
    }

    fn show_queued(&mut self, why: Option<Failure>, obstacle: Option<&Obstacle>) {
        let stated_wait = obstacle.filter(|it| it.retry_at.is_some()).map(|it| it.shortest_wait);
        self.enter(RunPhase::Queued, stated_wait, why.as_ref());
        if self.reports_stalls {
            let (provider_failure, working) = (why.is_some(), why.is_none());
            self.host.show_observation(Observation {
                provider_failure,
                working,
                ..Observation::default()
            });
        }
        if why.is_some() {
            self.host.publish(&RunEvent::State(State::WaitingProvider));
        }
        self.host.publish(&RunEvent::Queued { failure: why });
    }
}
