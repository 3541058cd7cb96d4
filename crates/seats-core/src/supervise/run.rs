//! A run: its attempts, and what comes between them.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use tokio::time::Instant;
use tracing::Instrument;

use super::allowances::Allowances;
use super::approvals::{Approvals, Approver};
use super::attempt::{ActiveRun, Attempted, Reach, name_of, supports};
use super::continuity::{Continuity, Position};
use super::events::RunEvent;
use super::handle::{Handle, HostChannels, Urgency};
use super::status::RunPhase;
use super::transcript::Sink;
use super::watch::WARNING_CHARS;
use super::{alarm, spans};
use crate::contract::adapter::{Adapter, Capability};
use crate::contract::approval::{Answer, Approval, Decision};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::Record;
use crate::contract::task::Task;
use crate::contract::transcript::Item;
use crate::contract::warning::Warning;
use crate::decide::classifier::{Classifier, Precedence};
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{FailedAttempt, Next, Recovery};
use crate::support::text::one_line;

/// How long a run that was killed still waits for its sinks.
const FLUSH_AFTER_KILL: Duration = Duration::from_millis(250);

/// Runs one turn to its end, and returns once nothing that it started is left.
///
/// Requests that the task's grant does not allow are denied. Dropping the future ends the worker.
/// [`Run`] gives more control.
///
/// ```
/// # use seats_core::{StallPolicy, Task, supervise_run};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), seats_core::Failure> {
/// # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
/// let policy = StallPolicy::default().nudge(true).retries(2);
/// let record = supervise_run(&agent, Task::new("fix the test"), &policy).await;
/// assert_eq!(record.into_result()?, "done");
/// # Ok(())
/// # }
/// ```
#[doc(alias = "superviseRun")]
pub async fn supervise_run(adapter: &dyn Adapter, task: Task, policy: &StallPolicy) -> Record {
    Run::new(adapter, task).policy(policy.clone()).supervise().await
}

/// A turn that has yet to start, with everything that the host wants to attach to it.
///
/// ```
/// # use seats_core::{Decision, Event, Run, RunEvent, Task};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// # let agent = seats_testkit::Scripted::new(seats_testkit::Script::new().reply("done"));
/// let run = Run::new(agent, Task::new("fix the test")).approver(|approval| async move {
///     println!("refusing {}", approval.request);
///     Decision::Deny
/// });
/// let handle = run.handle();
/// let mut events = handle.events();
/// let record = tokio::spawn(run.supervise());
///
/// while let Some(event) = events.recv().await {
///     if let RunEvent::Worker(Event::Delta { text, .. }) = event {
///         print!("{text}");
///     }
/// }
/// assert_eq!(record.await.unwrap().into_result().unwrap(), "done");
/// # }
/// ```
#[must_use = "nothing starts until `supervise` is awaited"]
pub struct Run<'a> {
    pub(crate) adapter: Box<dyn Adapter + 'a>,
    pub(crate) fallback: Option<Box<dyn Adapter + 'a>>,
    pub(crate) task: Task,
    pub(crate) policy: StallPolicy,
    classifier: Arc<dyn Classifier>,
    approver: Option<Approver>,
    /// Set for a turn of a conversation.
    pub(super) continuity: Option<Continuity>,
    sinks: Vec<Box<dyn Sink>>,
    wants_raw_lines: bool,
    reports_stalls: bool,
    /// Set if the run is to end so, before any worker starts.
    pub(crate) refusal: Option<Failure>,
    host: HostChannels,
}

impl<'a> Run<'a> {
    /// A run with the default policy. The adapter may be owned, borrowed or in an `Arc`.
    pub fn new(adapter: impl Adapter + 'a, task: Task) -> Self {
        Self {
            adapter: Box::new(adapter),
            fallback: None,
            task,
            policy: StallPolicy::default(),
            classifier: Arc::new(Precedence),
            approver: None,
            continuity: None,
            sinks: Vec::new(),
            wants_raw_lines: false,
            reports_stalls: false,
            refusal: None,
            host: HostChannels::new(),
        }
    }

    /// Sets the windows, caps and recovery.
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Replaces [`Precedence`].
    pub fn classifier(self, classifier: impl Classifier + 'static) -> Self {
        Self { classifier: Arc::new(classifier), ..self }
    }

    /// Sets the agent that takes over, once and in a fresh conversation, when a
    /// [provider failure](FailureKind::is_provider_failure) is left after the retries.
    pub fn fallback(self, adapter: impl Adapter + 'a) -> Self {
        Self { fallback: Some(Box::new(adapter)), ..self }
    }

    /// Sets who decides the requests that the grant does not allow.
    ///
    /// Each decision runs in a task of its own, and may take as long as the wall clock allows,
    /// unless [that pauses](StallPolicy::approvals_pause_timeout). A panic denies the request.
    pub fn approver<F>(self, decide: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Decision> + Send + 'static,
    {
        Self { approver: Some(Approver::new(false, decide)), ..self }
    }

    /// Like an [`approver`](Self::approver), which it replaces, but it can give any [`Answer`]. So
    /// it also gets the agent's questions and an MCP server's forms.
    pub fn answerer<F>(self, answer: impl Fn(Approval) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self { approver: Some(Approver::new(true, answer)), ..self }
    }

    /// Takes requests as a stream, in place of an [`approver`](Self::approver).
    pub fn approvals(&mut self) -> Approvals {
        self.answer_from_stream(false)
    }

    /// Takes requests and questions as a stream, in place of an [`answerer`](Self::answerer).
    pub fn requests(&mut self) -> Approvals {
        self.answer_from_stream(true)
    }

    fn answer_from_stream(&mut self, answers_questions: bool) -> Approvals {
        let (approvals, approver) = Approvals::with_approver(answers_questions);
        self.approver = Some(approver);
        approvals
    }

    /// Adds a sink, which gets every line of the [transcript](crate::transcript).
    pub fn sink(mut self, sink: impl Sink + 'static) -> Self {
        self.sinks.push(Box::new(sink));
        self
    }

    /// Puts the lines of the agent's own protocol in the transcript too, as [`Item::Raw`]. A
    /// credential that the agent streams in pieces of under 12 bytes is not concealed in those.
    pub fn with_raw_lines(self) -> Self {
        Self { wants_raw_lines: true, ..self }
    }

    /// Leaves a stalled worker running, for a host that decides on stalls itself.
    #[cfg(feature = "pipeline")]
    pub(crate) fn reporting_stalls(self) -> Self {
        Self { reports_stalls: true, ..self }
    }

    /// A handle for events, steering and cancelling.
    pub fn handle(&self) -> Handle {
        self.host.handle.clone()
    }

    /// Runs the turn to its end, and returns once nothing that it started is left.
    ///
    /// It needs a tokio runtime with time enabled. Dropping the future ends the worker, without
    /// waiting for it and without a record.
    pub fn supervise(self) -> impl Future<Output = Record> + Send + 'a {
        // Boxed, so that a host can hold or move thousands of these cheaply.
        Box::pin(async move {
            let Self { adapter, fallback, task, policy, continuity, mut host, .. } = self;
            host.transcript.start_sinks(self.sinks);
            let task = policy.applied_to(task);
            let mut record = Record::begin(host.handle.run_id().to_owned());
            record.agent = name_of(&*adapter);
            let mut run = ActiveRun {
                recovery: Recovery::new(policy.clone()),
                policy,
                classifier: self.classifier,
                approver: self.approver,
                allowances: Allowances::default(),
                turn: None,
                is_fallback: false,
                wants_raw_lines: self.wants_raw_lines,
                reports_stalls: self.reports_stalls,
                host,
                record,
                began: Instant::now(),
                paused: Duration::ZERO,
            };
            let span = spans::run(&run.record);
            let attempts = async {
                self.refusal.map_or(Ok(()), Err)?;
                let agents = (&*adapter, fallback.as_deref());
                let (agents, task) = run.join(continuity, agents, task).await?;
                run.attempts(agents, task).await
            };
            let result = attempts.instrument(span.clone()).await;
            let record = run.end(result).await;
            spans::note_ending(&span, &record);
            record
        })
    }
}

#[cfg(feature = "turns")]
impl Run<'_> {
    /// Completes once the host has cancelled it.
    pub(crate) fn cancelled(&self) -> impl Future<Output = ()> + use<> {
        self.host.asked_to(Urgency::Cancel)
    }

    /// The record of this run, if it were to end before any worker started.
    pub(crate) fn unstarted(&self, failure: Failure, after: Duration) -> Record {
        let record =
            Record::of_failure(self.host.handle.run_id(), name_of(&*self.adapter), failure);
        Record { duration: after, ..record }
    }
}

impl fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("agent", &self.adapter.name())
            .field("task", &self.task)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

/// The agent whose turn it is, and the one that may take over.
type Agents<'a> = (&'a dyn Adapter, Option<&'a dyn Adapter>);

impl ActiveRun {
    /// Waits for its conversation, if it has one, and gives the agents and task that go on with it.
    async fn join<'a>(
        &mut self,
        continuity: Option<Continuity>,
        agents: Agents<'a>,
        task: Task,
    ) -> Result<(Agents<'a>, Task), Failure> {
        let Some(continuity) = continuity else { return Ok((agents, task)) };
        self.turn = tokio::select! {
            biased;
            () = self.host.asked_to(Urgency::Cancel) => return Err(Failure::cancelled()),
            turn = continuity.begin_turn() => Some(turn),
        };
        (self.began, self.allowances) = (Instant::now(), continuity.allowances.clone());
        Ok(match (continuity.position(), agents) {
            (None, _) => (agents, task),
            (Some(Position { id, is_fallback: false }), _) => (agents, task.continued_in(Some(id))),
            (Some(Position { id, .. }), (_, Some(fallback))) => {
                (self.is_fallback, self.record.agent) = (true, name_of(fallback));
                ((fallback, None), task.continued_in(Some(id)))
            }
            // An earlier turn had a fallback of its own, whose id means nothing to this agent.
            (Some(_), (_, None)) => (agents, task.continued_in(None)),
        })
    }

    /// Settles the record, and waits until the sinks have it.
    async fn end(mut self, result: Result<String, Failure>) -> Record {
        self.enter(RunPhase::Ended, None, result.as_ref().err());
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

    async fn attempts(&mut self, agents: Agents<'_>, first: Task) -> Result<String, Failure> {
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
            let Attempted { result, reach, is_gone, was_warm } =
                self.attempt(adapter, fallback, &task).await;
            let Err(failure) = result else { return result };
            // A warm worker that died as its turn was sent has done nothing, and costs no retry.
            if was_warm
                && is_gone
                && reach == Reach::Spawned
                && failure.kind() == FailureKind::Exited
            {
                previous = Some(failure);
                continue;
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
                    self.resumed(task, adapter, reach)
                }
                Next::StartAfresh { after } => {
                    self.host.publish(&RunEvent::Retrying { after });
                    first.clone().afresh()
                }
                Next::HandOff => {
                    adapter = fallback.take().unwrap_or(adapter);
                    self.host.publish(&RunEvent::HandingOff { agent: name_of(adapter) });
                    (may_start_afresh, self.is_fallback) = (true, true);
                    first.clone().in_new_conversation()
                }
            };
            previous = Some(failure);
        }
    }

    /// The task for a retry, after an attempt that got this far.
    fn resumed(&self, mut task: Task, adapter: &dyn Adapter, reach: Reach) -> Task {
        if reach < Reach::TurnStarted || !supports(adapter, Capability::Resume) {
            return task;
        }
        // A fork that has no id yet is still to be made from the original.
        let id = self.record.conversation_id.clone().or_else(|| task.resume.clone());
        task = task.continued_in(id);
        task.has_begun = true;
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
