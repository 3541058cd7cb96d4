//! The course of a run: its attempts, what comes between them, and its end.

use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use tokio::time::Instant;

use super::active_run::{ActiveRun, Reach, name_of, supports};
use super::alarm;
use super::attempt::Attempted;
use super::continuity::{Continuity, CurrentTurn, Position};
use super::events::RunEvent;
use super::handle::Urgency;
use super::status::RunPhase;
use super::watch::WARNING_CHARS;
use crate::contract::adapter::{Adapter, Capability};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::Record;
use crate::contract::task::Task;
use crate::contract::transcript::Item;
use crate::contract::warning::Warning;
use crate::decide::recovery::{FailedAttempt, Next, Recovery};
use crate::support::text::one_line;

/// How long a run that was killed still waits for its sinks.
const FLUSH_AFTER_KILL: Duration = Duration::from_millis(250);

/// The agent whose turn it is, and the one that may take over.
type Agents<'a> = (&'a dyn Adapter, Option<&'a dyn Adapter>);

impl ActiveRun {
    /// Waits for its conversation, if it has one, and gives the agents and task that go on with it.
    pub(super) async fn join<'a>(
        &mut self,
        continuity: Option<Continuity>,
        agents: Agents<'a>,
        task: Task,
    ) -> Result<(Agents<'a>, Task), Failure> {
        let Some(continuity) = continuity else { return Ok((agents, task)) };
        let mut turn = tokio::select! {
            biased;
            () = self.host.asked_to(Urgency::Cancel) => return Err(Failure::cancelled()),
            turn = continuity.begin_turn() => turn,
        };
        (self.began, self.allowances) = (Instant::now(), continuity.allowances.clone());
        let (agents, task) = match (continuity.position(), agents) {
            (None, _) => {
                turn.has_named_conversation = task.resume.is_some();
                (agents, task)
            }
            (Some(Position { id, is_fallback: false, .. }), _) => {
                (agents, task.continued_in(Some(id)))
            }
            (Some(Position { id, .. }), (_, Some(fallback))) => {
                (turn.is_fallback, self.record.agent) = (true, name_of(fallback));
                ((fallback, None), task.continued_in(Some(id)))
            }
            // An earlier turn had a fallback of its own, whose id means nothing to this agent.
            (Some(_), (_, None)) => (agents, task.continued_in(None)),
        };
        self.turn = Some(turn);
        // The turn may wait for its account, and should be known by its conversation meanwhile.
        if self.host.follower.is_some() {
            let conversation_id = task.resume.clone().filter(|_| !task.forks());
            self.host.show_attempt(&Record { conversation_id, ..self.record.clone() });
        }
        Ok((agents, task))
    }

    /// Settles the record, and waits until the sinks have it.
    pub(super) async fn end(mut self, result: Result<String, Failure>) -> Record {
        self.enter(RunPhase::Ended, None, result.as_ref().err());
        if let Some(turn) = self.turn.take() {
            self.record.may_be_running = turn.end(self.record.may_be_running);
        }
        self.record = self.record.settle(result, self.began.elapsed());
        if self.host.transcript.is_heard() {
            // A failure so far can still be told in the last line of the other sinks.
            self.flush_transcript().await;
            self.host.transcript.add(Item::Record { record: Box::new(self.record.clone()) });
            self.flush_transcript().await;
        }
        self.record
    }

    async fn flush_transcript(&mut self) {
        let killed = self.host.asked_to(Urgency::Kill);
        // A sink that keeps up still gets its last lines.
        let killed = killed.then(|()| tokio::time::sleep(FLUSH_AFTER_KILL));
        let warning = Warning::TranscriptIncomplete;
        if let Some(why) = self.host.transcript.flush(killed).await
            && self.record.warn(&warning)
        {
            let detail = one_line(&format!("a sink lost lines: {why}"), WARNING_CHARS);
            self.host.publish(&RunEvent::Warned { warning, detail });
        }
    }

    pub(super) async fn attempts(
        &mut self,
        agents: Agents<'_>,
        mut first: Task,
    ) -> Result<String, Failure> {
        let (mut adapter, mut fallback) = agents;
        self.recovery = Recovery::new(self.policy.clone()).with_fallback(fallback.is_some());
        let mut task = first.clone();
        // A conversation that the caller named holds what the prompt relies on, so it is never left.
        let mut may_start_afresh = first.resume.is_none();
        let mut vain_resumes = 0;
        let mut previous: Option<Failure> = None;
        loop {
            let held = self.wait_out_hold(previous.as_ref()).await;
            self.record.note_earlier(previous.clone());
            held?;
            // Boxed, since most runs have no account and each run's future would be the larger.
            let place = Box::pin(self.wait_for_account((adapter, fallback), &task)).await;
            self.place = match place {
                Ok(place) => place,
                Err(failure) => {
                    if self.recovery().after_account_refused(&failure) != Next::HandOff {
                        return Err(failure);
                    }
                    adapter = self.hand_off(fallback.take().unwrap_or(adapter), &failure);
                    (task, may_start_afresh) = (first.clone().in_new_conversation(), true);
                    previous = Some(failure);
                    continue;
                }
            };
            let Attempted { result, reach, is_gone, was_warm, has_accepted_plan } =
                self.attempt(adapter, fallback, &task).await;
            let queues_again = self.leave_account(&result, reach).await;
            let Err(failure) = result else { return result };
            if queues_again && is_gone {
                // A conversation that holds only the prompt would get that prompt twice.
                task = match task.resume.is_none() && reach < Reach::ModelSpoke {
                    true => task.afresh(),
                    false => self.resumed(task, adapter, reach, has_accepted_plan),
                };
                previous = Some(failure);
                continue;
            }
            // Two false starts of a conversation's turn cost no retry: a warm worker that died as
            // the turn was sent, and the resume of a conversation that was cut short before the CLI
            // had saved anything.
            if is_gone && reach == Reach::Spawned {
                let is_unsaved = failure.kind() == FailureKind::Setup
                    && self.turn.as_ref().is_some_and(CurrentTurn::forget_if_empty);
                if is_unsaved {
                    first = first.afresh();
                    task = first.clone();
                }
                if is_unsaved || was_warm && failure.kind() == FailureKind::Exited {
                    previous = Some(failure);
                    continue;
                }
            }
            self.record.may_be_running = !is_gone;
            let was_in_vain = may_start_afresh && task.resume.is_some() && reach < Reach::StepTaken;
            vain_resumes = if was_in_vain { vain_resumes + 1 } else { 0 };
            let failed = FailedAttempt {
                failure: failure.clone(),
                may_be_running: !is_gone,
                now: Some(SystemTime::now()),
                jitter: fastrand::f64(),
                vain_resumes,
            };
            task = match self.recovery().after_failure(&failed) {
                Next::GiveUp | Next::Nudge => {
                    // The failure that called for this attempt says more than its refusal does.
                    let cause =
                        previous.filter(|_| reach == Reach::Refused && hides_cause(&failure));
                    let Some(cause) = cause else { return Err(failure) };
                    self.record.earlier_failures.pop_if(|last| *last == cause);
                    let agent = name_of(adapter);
                    return Err(cause.and(format_args!("then {agent} could not start: {failure}")));
                }
                Next::GiveUpWhileRunning => {
                    return Err(failure.and("its worker may still be running"));
                }
                Next::Retry { after } => {
                    self.host.publish(&RunEvent::Retrying { after });
                    self.resumed(task, adapter, reach, has_accepted_plan)
                }
                Next::StartAfresh { after } => {
                    self.host.publish(&RunEvent::Retrying { after });
                    first.clone().afresh()
                }
                Next::HandOff => {
                    adapter = self.hand_off(fallback.take().unwrap_or(adapter), &failure);
                    may_start_afresh = true;
                    first.clone().in_new_conversation()
                }
            };
            previous = Some(failure);
        }
    }

    fn hand_off<'a>(&mut self, fallback: &'a dyn Adapter, why: &Failure) -> &'a dyn Adapter {
        self.host.publish(&RunEvent::HandingOff { agent: name_of(fallback), failure: why.clone() });
        self.turn.iter_mut().for_each(|turn| turn.is_fallback = true);
        fallback
    }

    /// The task for a retry, after an attempt that got this far.
    fn resumed(
        &self,
        mut task: Task,
        adapter: &dyn Adapter,
        reach: Reach,
        has_accepted_plan: bool,
    ) -> Task {
        if reach < Reach::TurnStarted || !supports(adapter, Capability::Resume) {
            return task;
        }
        // A fork that has no id yet is still to be made from the original.
        let id = self.record.conversation_id.clone().or_else(|| task.resume.clone());
        task = task.continued_in(id);
        task.has_begun = true;
        // The conversation has the plan, and is to carry it out.
        task.worker.plans_first &= !(has_accepted_plan && task.resume.is_some());
        match (task.resume.clone(), reach) {
            (Some(id), Reach::ModelSpoke | Reach::StepTaken) => task.carrying_on(id),
            _ => task,
        }
    }

    async fn wait_out_hold(&mut self, previous: Option<&Failure>) -> Result<(), Failure> {
        let pause = self.recovery().before_attempt()?;
        if pause.is_zero() {
            return Ok(());
        }
        let since = self.enter(RunPhase::Backoff, Some(pause), previous);
        tokio::select! {
            biased;
            () = self.host.asked_to(Urgency::Cancel) => Err(Failure::cancelled()),
            () = alarm(since.checked_add(pause)) => Ok(()),
        }
    }
}

fn hides_cause(refusal: &Failure) -> bool {
    !matches!(refusal.kind(), FailureKind::Cancelled | FailureKind::Timeout | FailureKind::Budget)
}
