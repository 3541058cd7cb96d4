//! One attempt from start to stop, whatever the adapter does.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{Instant, timeout};
use tracing::Instrument;

use super::approvals::{Approver, OpenApprovals};
use super::events::RunEvent;
use super::handle::{HostChannels, Urgency};
use super::status::{CurrentPhase, RunPhase};
use super::watch::{Watch, ready_event};
use super::{PENDING_EVENTS, alarm, spans};
use crate::contract::adapter::{
    Adapter, Attempt, Capability, Ending, Stop, Visibility, Worker, check_literal_prompt,
};
use crate::contract::event::Event;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Wait;
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::classifier::Classifier;
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{Recovery, Spent};
use crate::decide::watchdog::{AttemptLimits, OnStall, Watchdog};
use crate::support::panics;
use crate::support::window::Window;

/// A start that is given up on gets this long to yield a worker that can be stopped in order.
const LATE_START: Duration = Duration::from_secs(1);

/// A stop gets this long beyond the grace period; then the worker is dropped.
const LATE_STOP: Duration = Duration::from_secs(10);

/// What all the attempts of a run share.
pub(super) struct ActiveRun {
    pub(super) policy: StallPolicy,
    pub(super) classifier: Arc<dyn Classifier>,
    pub(super) approver: Option<Approver>,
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

    pub(super) async fn attempt(&mut self, adapter: &dyn Adapter, task: &Task) -> Attempted {
        let span = spans::attempt(self.record.attempts.saturating_add(1), &name_of(adapter));
        let attempted = self.start_to_stop(adapter, task).instrument(span.clone()).await;
        spans::note_failure(&span, attempted.result.as_ref().err());
        attempted
    }

    async fn start_to_stop(&mut self, adapter: &dyn Adapter, task: &Task) -> Attempted {
        let cost_left = self.recovery().left().cost_usd;
        let launch = panics::catch_async(self.launch(adapter, task, cost_left)).await;
        let launch = launch.map_err(Failure::panicked).unwrap_or_else(Launch::Refused);
        // This attempt's cost will clear the flag, but does not price an earlier attempt.
        let was_partial = self.record.cost_is_partial;
        let (worker, result, reach) = match launch {
            Launch::Refused(failure) => {
                let result = self.conceal(Err(failure), adapter, task);
                return Attempted { result, reach: Reach::Refused, is_gone: true };
            }
            Launch::GivenUp(failure, worker) => {
                self.begin(adapter, task);
                (worker, Err(failure), Reach::Spawned)
            }
            Launch::Started(mut worker) => {
                self.begin(adapter, task);
                let (result, reach) = self.watch(adapter, worker.as_mut(), task).await;
                (Some(worker), result, reach)
            }
        };
        let result = self.conceal(result, adapter, task);
        self.enter(RunPhase::Stopping, Some(self.policy.grace_period()), result.as_ref().err());
        self.host.publish(&RunEvent::Stopping { failure: result.as_ref().err().cloned() });
        let ending = match worker {
            Some(worker) => self.stop(worker, result.is_ok()).await,
            None => None,
        };
        self.note_ending(ending.unwrap_or_default());
        self.record.cost_is_partial &= supports(adapter, Capability::CapCost);
        self.record.cost_is_partial |= was_partial;
        let is_gone = ending.is_some_and(|ending| ending.is_gone());
        Attempted { result, reach, is_gone }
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

    async fn launch(&self, adapter: &dyn Adapter, task: &Task, cost_left: Option<f64>) -> Launch {
        let window = self.policy.window(Wait::Startup, adapter.visibility());
        self.enter(RunPhase::Starting, window, None);
        let mut given_up = pin!(self.give_up_after(window));
        let checked = tokio::select! {
            biased;
            failure = &mut given_up => Err(failure),
            checked = self.check(adapter, task) => checked,
        };
        if let Err(failure) = checked {
            return Launch::Refused(failure);
        }
        let attempt = Attempt {
            task: task.clone(),
            number: self.record.attempts.saturating_add(1),
            grace: self.policy.grace_period(),
            max_cost_usd: cost_left,
        };
        let mut start = adapter.start(&attempt);
        tokio::select! {
            biased;
            started = &mut start => started.map_or_else(Launch::Refused, Launch::Started),
            failure = given_up => {
                let late = timeout(LATE_START, start).await;
                Launch::GivenUp(failure, late.ok().and_then(Result::ok))
            }
        }
    }

    fn give_up_after(&self, window: Option<Duration>) -> impl Future<Output = Failure> + '_ {
        let cancelled = self.host.asked_to(Urgency::Cancel);
        let deadline = self.policy.timeout.get().map(|limit| self.began + self.paused + limit);
        async move {
            tokio::select! {
                biased;
                () = cancelled => Failure::cancelled(),
                () = alarm(deadline) => self.policy.timed_out(),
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
        check_literal_prompt(adapter, task)?;
        self.recovery.check_budget()?;
        adapter.check(task).await?;
        if self.host.is_cancelled() { Err(Failure::cancelled()) } else { Ok(()) }
    }

    fn begin(&mut self, adapter: &dyn Adapter, task: &Task) {
        let record = &mut self.record;
        record.attempts = record.attempts.saturating_add(1);
        record.agent = name_of(adapter);
        record.conversation_id = task.conversation_id().map(str::to_owned);
        let started = RunEvent::Started { attempt: record.attempts, agent: record.agent.clone() };
        self.host.publish(&started);
    }

    async fn watch(
        &mut self,
        adapter: &dyn Adapter,
        worker: &mut dyn Worker,
        task: &Task,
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
        let leave_open = || Arc::new(|_| std::future::pending().boxed()) as Approver;
        let approver = self.approver.clone().or_else(|| is_attended.then(leave_open));
        let started = self.enter(RunPhase::Running, None, None);
        let watch = Watch {
            adapter,
            worker,
            watchdog: &mut watchdog,
            host: &mut self.host,
            record: &mut self.record,
            approvals: OpenApprovals::new(adapter, task, approver),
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
                self.record.usage += late;
                self.record.cost_is_partial = late.leaves_cost_partial(self.record.cost_is_partial);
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
