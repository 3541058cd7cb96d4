//! One attempt from start to stop, whatever the adapter does.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tracing::Instrument;

use super::active_run::{ActiveRun, Reach, name_of, supports};
use super::approvals::{Approver, OpenApprovals};
use super::continuity::CurrentTurn;
use super::events::RunEvent;
use super::give_way::give_way;
use super::host_tasks::HostTasks;
use super::launch::Launch;
use super::spans;
use super::status::RunPhase;
use super::warm::BusyWorker;
use super::watch::{Milestones, Watch};
use crate::contract::adapter::{Adapter, Attempt, Capability, Visibility, Worker};
use crate::contract::approval::Answer;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::watchdog::{AttemptLimits, OnStall, Watchdog};
use crate::support::panics;

const LONGEST_OUTPUT_CHECK: Duration = Duration::from_secs(30);

/// How an attempt went.
pub(super) struct Attempted {
    pub(super) result: Result<String, Failure>,
    pub(super) reach: Reach,
    /// Whether nothing of it can still be running, so that another may start.
    pub(super) is_gone: bool,
    /// Whether its worker was left by an earlier turn.
    pub(super) was_warm: bool,
    pub(super) has_accepted_plan: bool,
}

impl ActiveRun {
    pub(super) async fn attempt(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        task: &Task,
    ) -> Attempted {
        let max_cost_usd = self.recovery().left().cost_usd;
        let attempt = Attempt {
            task: task.clone(),
            number: self.record.attempts.saturating_add(1),
            grace: self.policy.grace_period(),
            max_cost_usd,
            // A worker is told its cost cap once, as it starts.
            stays_warm: self.turn.as_ref().is_some_and(CurrentTurn::may_stay_warm)
                && max_cost_usd.is_none()
                && supports(adapter, Capability::StayWarm),
            has_answerer: self.approver.as_ref().is_some_and(|host| host.answers_questions),
            wants_raw_lines: self.wants_raw_lines,
        };
        self.host.transcript.conceal(Secrets::of(adapter, task));
        let span = spans::attempt(attempt.number, &name_of(adapter));
        let attempted = self.start_to_stop(adapter, fallback, &attempt);
        let attempted = attempted.instrument(span.clone()).await;
        spans::note_failure(&span, attempted.result.as_ref().err());
        attempted
    }

    async fn start_to_stop(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        attempt: &Attempt,
    ) -> Attempted {
        let task = &attempt.task;
        let launch = panics::catch_async(self.launch(adapter, fallback, attempt)).await;
        let launch = launch.map_err(Failure::panicked).unwrap_or_else(Launch::Refused);
        let was_warm = matches!(launch, Launch::Warm(_));
        // This attempt's cost will clear the flag, but does not price an earlier attempt.
        let was_partial = self.record.cost_is_partial;
        let mut milestones = Milestones::default();
        let (mut worker, result, reach) = match launch {
            Launch::Refused(failure) => {
                let result = self.conceal(Err(failure), adapter, task);
                return Attempted {
                    result,
                    reach: Reach::Refused,
                    is_gone: true,
                    was_warm,
                    has_accepted_plan: false,
                };
            }
            Launch::GivenUp(failure, worker) => {
                self.begin(adapter, task);
                (worker, Err(failure), Reach::Spawned)
            }
            Launch::Started(worker) | Launch::Warm(worker) => {
                self.begin(adapter, task);
                let in_use = self.turn.as_ref().map(CurrentTurn::in_use);
                let mut busy = BusyWorker::new(worker, attempt.grace, in_use);
                let (result, reach) = self.watch(adapter, busy.get(), task, &mut milestones).await;
                let result = self.take_output(result, adapter, task).await;
                (Some(busy.into_worker()), result, reach)
            }
        };
        let result = self.conceal(result, adapter, task);
        if let Some(turn) =
            self.turn.as_ref().filter(|_| result.is_ok() || reach == Reach::StepTaken)
        {
            turn.note_position(&self.record, true);
        }
        self.enter(RunPhase::Stopping, Some(self.policy.grace_period()), result.as_ref().err());
        self.host.publish(&RunEvent::Stopping { failure: result.as_ref().err().cloned() });
        if let Some(warm) = worker.take_if(|_| attempt.stays_warm && reach >= Reach::TurnStarted) {
            worker = self.keep_warm(warm, attempt, &result, milestones.ready).await;
        }
        let ending = match worker {
            Some(worker) => self.stop(worker, result.is_ok()).await,
            None => None,
        };
        let has_stalled = result.as_ref().is_err_and(Failure::needs_diagnosis);
        if has_stalled && ending.is_some_and(|ending| ending.is_gone()) {
            give_way().await;
        }
        if !self.record.stays_warm {
            self.note_ending(ending.unwrap_or_default());
        }
        self.host.transcript.end_attempt(self.record.stays_warm && result.is_ok());
        self.record.cost_is_partial &= supports(adapter, Capability::CapCost);
        self.record.cost_is_partial |= was_partial;
        let is_gone = self.record.stays_warm || ending.is_some_and(|ending| ending.is_gone());
        // A local worker that succeeds may leave daemons on purpose, and those are counted.
        self.record.may_be_running |= !is_gone && panics::catch(|| adapter.is_remote()) == Ok(true);
        Attempted {
            result,
            reach,
            is_gone,
            was_warm,
            has_accepted_plan: milestones.has_accepted_plan,
        }
    }

    /// Fails a reply that does not fit the task's schema, if it has one.
    async fn take_output(
        &mut self,
        result: Result<String, Failure>,
        adapter: &dyn Adapter,
        task: &Task,
    ) -> Result<String, Failure> {
        let (Ok(reply), Some(_)) = (&result, task.schema()) else { return result };
        let output = serde_json::from_str(reply).map_err(|error| {
            Failure::new(FailureKind::BadOutput, format!("the answer is not JSON: {error}"))
        })?;
        let check = panics::catch_async(async { adapter.check_output(task, &output).await });
        let late = |_| Failure::new(FailureKind::Adapter, "the answer was not checked in time");
        timeout(LONGEST_OUTPUT_CHECK, check).await.map_err(late)?.map_err(Failure::panicked)??;
        self.record.output = Some(output);
        result
    }

    /// A worker may echo a credential on stderr or in a command, and those reach the record.
    fn conceal(
        &mut self,
        result: Result<String, Failure>,
        adapter: &dyn Adapter,
        task: &Task,
    ) -> Result<String, Failure> {
        if result.is_ok() && self.record.denied.is_empty() {
            return result;
        }
        let secrets = Secrets::of(adapter, task);
        self.record.denied.iter_mut().for_each(|request| *request = secrets.conceal(request));
        result.map_err(|failure| failure.map_detail(|detail| secrets.conceal(detail)))
    }

    fn begin(&mut self, adapter: &dyn Adapter, task: &Task) {
        let record = &mut self.record;
        record.attempts = record.attempts.saturating_add(1);
        record.agent = name_of(adapter);
        (record.model, record.diagnosis) = (None, None);
        record.conversation_id = task.resume.clone().filter(|_| !task.forks());
        self.host.show_attempt(record);
        let reports_items = supports(adapter, Capability::Transcript);
        self.host.transcript.begin_attempt(record.attempts, reports_items);
        self.host.transcript.add_prompt(task.prompt());
        let started = RunEvent::Started { attempt: record.attempts, agent: record.agent.clone() };
        self.host.publish(&started);
    }

    async fn watch(
        &mut self,
        adapter: &dyn Adapter,
        worker: &mut dyn Worker,
        task: &Task,
        milestones: &mut Milestones,
    ) -> (Result<String, Failure>, Reach) {
        let visibility = panics::catch(|| adapter.visibility()).unwrap_or(Visibility::Items);
        let on_stall = if self.reports_stalls {
            OnStall::Report
        } else if supports(adapter, Capability::Interrupt) && self.recovery.may_nudge() {
            OnStall::Nudge
        } else {
            OnStall::Stop
        };
        let mut watchdog = Watchdog::new(AttemptLimits {
            policy: self.policy.clone(),
            classifier: Arc::clone(&self.classifier),
            visibility,
            probes_own_work: supports(adapter, Capability::ProbeOwnWork),
            on_stall,
            tool_stops_left: self.policy.tool_stops_after(self.record.stopped_tools.len()),
            time_left: self.recovery().left().time,
            usage: self.record.usage,
            quiet: self.record.quiet,
        });
        let is_attended = supports(adapter, Capability::AsksInPerson);
        let leave_open = || Approver::new(true, |_| std::future::pending::<Answer>());
        let approver = self.approver.clone().or_else(|| is_attended.then(leave_open));
        let diagnoses = self.host.take_requests_for_diagnoses();
        let started = self.enter(RunPhase::Running, None, None);
        let watch = Watch {
            diagnoses,
            adapter,
            worker,
            watchdog: &mut watchdog,
            host: &mut self.host,
            record: &mut self.record,
            approvals: OpenApprovals::new(adapter, task, approver, self.allowances.clone()),
            host_calls: HostTasks::new(),
            milestones,
            place: self.place.as_deref_mut(),
            turn: self.turn.as_ref(),
            may_nudge: self.recovery.may_nudge() && !self.reports_stalls,
            task,
            started,
            tools: spans::Tools::default(),
        };
        let result =
            panics::catch_async(watch.until_settled()).await.map_err(Failure::panicked).flatten();

        (self.record.usage, self.record.quiet) = watchdog.totals();
        self.paused += watchdog.paused();
        self.record.abandoned = if result.is_ok() { watchdog.running_tools() } else { Vec::new() };
        self.record.waiting_for = result.is_err().then(|| watchdog.current_wait().wait);
        let reach = match (watchdog.has_started(), watchdog.model_spoke()) {
            _ if watchdog.model_took_a_step() => Reach::StepTaken,
            (_, true) => Reach::ModelSpoke,
            (true, false) => Reach::TurnStarted,
            (false, false) => Reach::Spawned,
        };
        (result, reach)
    }
}
