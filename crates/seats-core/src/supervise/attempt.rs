//! One attempt from start to stop, whatever the adapter does.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::allowances::Allowances;
use super::approvals::{Approver, OpenApprovals};
use super::continuity::{CurrentTurn, Position};
use super::events::RunEvent;
use super::handle::{HostChannels, Urgency};
use super::host_tasks::HostTasks;
use super::status::{CurrentPhase, RunPhase};
use super::warm::WorkerKey;
use super::watch::{Watch, ready_event, take_item};
use super::{LATE_STOP, PENDING_EVENTS, alarm, spans};
use crate::contract::adapter::{Adapter, Attempt, Capability, Control, Stop, Visibility, Worker};
use crate::contract::approval::Answer;
use crate::contract::ending::{Containment, Ending};
use crate::contract::event::Event;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Wait;
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::contract::task_check::{check_fallback, check_options};
use crate::contract::transcript::{Item, UsageReport};
use crate::decide::classifier::Classifier;
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{Recovery, Spent};
use crate::decide::watchdog::{AttemptLimits, OnStall, Watchdog};
use crate::support::panics;
use crate::support::window::Window;

/// A start that is given up on gets this long to yield a worker that can be stopped in order.
const LATE_START: Duration = Duration::from_secs(1);

/// A warm worker whose turn is cancelled gets this long to be idle, if the grace period allows.
const LONGEST_CANCEL: Duration = Duration::from_secs(5);

const LONGEST_OUTPUT_CHECK: Duration = Duration::from_secs(30);

/// What all the attempts of a run share.
pub(super) struct ActiveRun {
    pub(super) policy: StallPolicy,
    pub(super) classifier: Arc<dyn Classifier>,
    pub(super) approver: Option<Approver>,
    pub(super) allowances: Allowances,
    /// Set for a turn of a conversation.
    pub(super) turn: Option<CurrentTurn>,
    /// Whether the present agent is the fallback.
    pub(super) is_fallback: bool,
    pub(super) wants_raw_lines: bool,
    pub(super) host: HostChannels,
    pub(super) record: Record,
    pub(super) recovery: Recovery,
    pub(super) reports_stalls: bool,
    pub(super) began: Instant,
    /// How long the wall clock has stood still for approvals.
    pub(super) paused: Duration,
}

/// How an attempt went.
pub(super) struct Attempted {
    pub(super) result: Result<String, Failure>,
    pub(super) reach: Reach,
    /// Whether nothing of it can still be running, so that another may start.
    pub(super) is_gone: bool,
    /// Whether its worker was left by an earlier turn.
    pub(super) was_warm: bool,
}

/// How far an attempt got.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Refused,
    Spawned,
    TurnStarted,
    ModelSpoke,
    /// The model finished a message or a call.
    StepTaken,
}

enum Launch {
    Started(Box<dyn Worker>),
    /// The conversation's idle worker has been given the turn.
    Warm(Box<dyn Worker>),
    Refused(Failure),
    /// The run could not wait for the start. The worker is here if it came just afterwards.
    GivenUp(Failure, Option<Box<dyn Worker>>),
}

impl ActiveRun {
    /// The run's recovery, told what has been spent by now.
    pub(super) fn recovery(&mut self) -> &mut Recovery {
        let duration = self.began.elapsed().saturating_sub(self.paused);
        self.recovery.set_spent(Spent { duration, ..Spent::by(&self.record) });
        &mut self.recovery
    }

    /// Shows a phase that begins now, and returns that time.
    pub(super) fn enter(
        &self,
        phase: RunPhase,
        limit: Option<Duration>,
        failure: Option<&Failure>,
    ) -> Instant {
        let failure = failure.map(Failure::kind);
        let phase =
            CurrentPhase { limit, failure, ..CurrentPhase::new(phase, self.record.attempts) };
        let since = phase.since;
        self.host.show_phase(phase);
        since
    }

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
            stays_warm: self.turn.as_ref().is_some_and(|turn| turn.continuity.stays_warm)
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
        let mut ready = None;
        let (worker, result, reach) = match launch {
            Launch::Refused(failure) => {
                let result = self.conceal(Err(failure), adapter, task);
                return Attempted { result, reach: Reach::Refused, is_gone: true, was_warm };
            }
            Launch::GivenUp(failure, worker) => {
                self.begin(adapter, task);
                (worker, Err(failure), Reach::Spawned)
            }
            Launch::Started(mut worker) | Launch::Warm(mut worker) => {
                self.begin(adapter, task);
                let (result, reach) = self.watch(adapter, worker.as_mut(), task, &mut ready).await;
                (Some(worker), self.take_output(result, adapter, task).await, reach)
            }
        };
        let result = self.conceal(result, adapter, task);
        self.note_position(if result.is_ok() { Reach::StepTaken } else { reach });
        self.enter(RunPhase::Stopping, Some(self.policy.grace_period()), result.as_ref().err());
        self.host.publish(&RunEvent::Stopping { failure: result.as_ref().err().cloned() });
        let mut worker = worker;
        if attempt.stays_warm && reach >= Reach::TurnStarted {
            worker = self.keep_warm(worker, attempt, &result, ready).await;
        }
        let ending = match worker {
            Some(worker) => self.stop(worker, result.is_ok()).await,
            None => None,
        };
        if !self.record.stays_warm {
            self.note_ending(ending.unwrap_or_default());
        }
        self.host.transcript.end_attempt(self.record.stays_warm && result.is_ok());
        self.record.cost_is_partial &= supports(adapter, Capability::CapCost);
        self.record.cost_is_partial |= was_partial;
        let is_gone = self.record.stays_warm || ending.is_some_and(|ending| ending.is_gone());
        // A local worker that succeeds may leave daemons on purpose, and those are counted.
        self.record.may_be_running |= !is_gone && panics::catch(|| adapter.is_remote()) == Ok(true);
        Attempted { result, reach, is_gone, was_warm }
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

    /// Tells the conversation where its next turn goes on. It leaves its history for the fallback
    /// only if that does better.
    fn note_position(&self, reach: Reach) {
        let Some((turn, id)) = self.turn.as_ref().zip(self.record.conversation_id.clone()) else {
            return;
        };
        let was_fallback = turn.continuity.position().is_some_and(|last| last.is_fallback);
        let takes_over = self.is_fallback && !was_fallback;
        if reach >= if takes_over { Reach::StepTaken } else { Reach::TurnStarted } {
            turn.move_to(Position { id, is_fallback: self.is_fallback });
        }
    }

    /// Leaves the worker with its conversation if it can take another turn, or else gives it back.
    async fn keep_warm(
        &mut self,
        worker: Option<Box<dyn Worker>>,
        attempt: &Attempt,
        result: &Result<String, Failure>,
        ready: Option<Containment>,
    ) -> Option<Box<dyn Worker>> {
        let mut worker = worker?;
        let ready = match result {
            Ok(_) => ready,
            Err(failure) if failure.kind() == FailureKind::Cancelled => {
                let cancelled = panics::catch_async(self.cancel_turn(worker.as_mut())).await;
                cancelled.ok().flatten()
            }
            Err(_) => None,
        };
        let is_its_agent = |turn: &&mut CurrentTurn| {
            turn.continuity.position().is_some_and(|next| next.is_fallback == self.is_fallback)
        };
        let Some((turn, containment)) = self.turn.as_mut().filter(is_its_agent).zip(ready) else {
            return Some(worker);
        };
        turn.keep_worker(worker, WorkerKey::of(attempt, self.is_fallback), attempt.grace);
        self.note_ending(Ending::still_running(containment));
        self.record.stays_warm = true;
        None
    }

    /// Aborts the turn, and says how the worker is contained if it is ready for another in time.
    async fn cancel_turn(&mut self, worker: &mut dyn Worker) -> Option<Containment> {
        let killed = self.host.asked_to(Urgency::Kill);
        let patience = self.policy.grace_period().min(LONGEST_CANCEL);
        let until_ready = async {
            worker.control(Control::CancelTurn);
            loop {
                match worker.next_event().await? {
                    Event::Ready { containment } => return Some(containment),
                    Event::Item(item) => take_item(*item, &mut self.record, &mut self.host),
                    Event::Usage(usage) => self.record.add_usage(usage),
                    _ => {}
                }
                tokio::task::coop::consume_budget().await;
            }
        };
        tokio::select! {
            biased;
            () = killed => None,
            () = tokio::time::sleep(patience) => None,
            ready = until_ready => ready,
        }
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

    async fn launch(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        attempt: &Attempt,
    ) -> Launch {
        let window = self.policy.window(Wait::Startup, adapter.visibility());
        self.enter(RunPhase::Starting, window, None);
        let mut given_up = pin!(self.give_up_after(window));
        let prepared = tokio::select! {
            biased;
            failure = &mut given_up => Err(failure),
            prepared = self.prepare(adapter, fallback, attempt) => prepared,
        };
        match prepared {
            Err(failure) => return Launch::Refused(failure),
            Ok(Some(mut worker)) => {
                let (prompt, images) = (attempt.task.prompt().into(), attempt.task.images().into());
                worker.control(Control::NextTurn { prompt, images });
                return Launch::Warm(worker);
            }
            Ok(None) => {}
        }
        let mut start = adapter.start(attempt);
        tokio::select! {
            biased;
            started = &mut start => started.map_or_else(Launch::Refused, Launch::Started),
            failure = given_up => {
                let late = timeout(LATE_START, start).await;
                Launch::GivenUp(failure, late.ok().and_then(Result::ok))
            }
        }
    }

    /// Checks the task, and gives the conversation's idle worker if it fits. One that does not is
    /// stopped first.
    async fn prepare(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        attempt: &Attempt,
    ) -> Result<Option<Box<dyn Worker>>, Failure> {
        if let Some(fallback) = fallback.filter(|_| attempt.number == 1) {
            check_fallback(fallback, &attempt.task).await?;
        }
        self.check(adapter, &attempt.task).await?;
        let Some(turn) = &mut self.turn else { return Ok(None) };
        let key = attempt.stays_warm.then(|| WorkerKey::of(attempt, self.is_fallback));
        match turn.take_worker(key.as_ref()).await {
            Some(Err(ending)) if !ending.is_gone() => {
                let detail = "the conversation's last worker may still be running";
                Err(Failure::new(FailureKind::Adapter, detail))
            }
            taken => Ok(taken.and_then(Result::ok)),
        }
    }

    fn give_up_after(&self, window: Option<Duration>) -> impl Future<Output = Failure> + use<> {
        let timed_out = self.policy.timed_out();
        let cancelled = self.host.asked_to(Urgency::Cancel);
        let deadline = self.policy.timeout.get().map(|limit| self.began + self.paused + limit);
        async move {
            tokio::select! {
                biased;
                () = cancelled => Failure::cancelled(),
                () = alarm(deadline) => timed_out,
                () = alarm(window.map(|window| Instant::now() + window)) => {
                    let window = Window::from(window.unwrap_or_default());
                    let detail = format!("the adapter did not start a worker within {window}");
                    Failure::new(FailureKind::Stuck, detail)
                }
            }
        }
    }

    async fn check(&self, adapter: &dyn Adapter, task: &Task) -> Result<(), Failure> {
        let unsupported = |what: String| {
            Err(Failure::new(FailureKind::Unsupported, format!("{} cannot {what}", adapter.name())))
        };
        if task.conversation_id().is_some() && !adapter.supports(Capability::Resume) {
            return unsupported("resume a conversation".to_owned());
        }
        if let Some((_, what)) = self.policy.caps().find(|(cap, _)| !adapter.supports(*cap)) {
            return unsupported(format!("measure {what} as it goes; remove that cap"));
        }
        check_options(adapter, task)?;
        self.recovery.check_budget()?;
        adapter.check(task).await?;
        if self.host.is_cancelled() { Err(Failure::cancelled()) } else { Ok(()) }
    }

    fn begin(&mut self, adapter: &dyn Adapter, task: &Task) {
        let record = &mut self.record;
        record.attempts = record.attempts.saturating_add(1);
        record.agent = name_of(adapter);
        record.model = None;
        record.conversation_id = task.resume.clone().filter(|_| !task.forks());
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
        ready: &mut Option<Containment>,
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
            time_left: self.recovery().left().time,
            usage: self.record.usage,
            quiet: self.record.quiet,
        });
        let is_attended = supports(adapter, Capability::AsksInPerson);
        let leave_open = || Approver::new(true, |_| std::future::pending::<Answer>());
        let approver = self.approver.clone().or_else(|| is_attended.then(leave_open));
        let started = self.enter(RunPhase::Running, None, None);
        let watch = Watch {
            adapter,
            worker,
            watchdog: &mut watchdog,
            host: &mut self.host,
            record: &mut self.record,
            approvals: OpenApprovals::new(adapter, task, approver, self.allowances.clone()),
            host_calls: HostTasks::new(),
            ready,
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

    /// `None` if the worker panicked or took too long, and so may not be gone.
    async fn stop(&mut self, mut worker: Box<dyn Worker>, succeeded: bool) -> Option<Ending> {
        let grace = self.policy.grace_period();
        let killed = self.host.asked_to(Urgency::Kill);
        let stopping = async {
            let polite = async { worker.stop(Stop { grace, succeeded }).await };
            let stopped = tokio::select! {
                biased;
                () = killed => None,
                stopped = timeout(grace + LATE_STOP, polite) => Some(stopped),
            };
            match stopped {
                Some(stopped) => stopped.ok(),
                None => timeout(LATE_STOP, worker.stop(Stop::new(Duration::ZERO))).await.ok(),
            }
        };
        let ending = panics::catch_async(stopping).await.ok().flatten();
        // Caught apart, so that a worker whose events panic keeps the ending that it reported.
        panics::catch(|| self.read_late_usage(worker.as_mut())).ok();
        let dropped = panics::catch(|| drop(worker));
        if ending.is_none() || dropped.is_err() {
            tracing::warn!("a worker did not stop in order, and was dropped");
        }
        ending
    }

    fn read_late_usage(&mut self, worker: &mut dyn Worker) {
        for event in std::iter::from_fn(|| ready_event(worker).flatten()).take(PENDING_EVENTS) {
            if let Event::Usage(late) = event {
                self.record.add_usage(late);
                self.host.transcript.add(Item::Usage(UsageReport::new(late)));
            }
        }
    }

    fn note_ending(&mut self, ending: Ending) {
        let record = &mut self.record;
        record.exit = ending.exit;
        if record.attempts == 1 || ending.containment <= record.containment {
            (record.containment, record.survivors) = (ending.containment, ending.survivors);
        }
    }
}

pub(super) fn supports(adapter: &dyn Adapter, capability: Capability) -> bool {
    panics::catch(|| adapter.supports(capability)) == Ok(true)
}

pub(super) fn name_of(adapter: &dyn Adapter) -> String {
    panics::catch(|| adapter.name().to_owned()).unwrap_or_else(|_| "unknown".to_owned())
}
