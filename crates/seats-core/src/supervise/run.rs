//! A run as the host sets it up.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;

use super::active_run::{ActiveRun, name_of};
use super::allowances::Allowances;
use super::approvals::{Approvals, Approver};
use super::continuity::Continuity;
use super::follower::Follower;
use super::handle::{Handle, HostChannels};
use super::spans;
use super::transcript::Sink;
use crate::contract::adapter::Adapter;
use crate::contract::approval::{Answer, Approval, Decision};
use crate::contract::failure::Failure;
use crate::contract::record::Record;
use crate::contract::task::Task;
use crate::decide::classifier::{Classifier, Precedence};
use crate::decide::policy::StallPolicy;
use crate::decide::recovery::{HostRecovery, Recovery};

type Follow = dyn FnOnce(&Run<'_>) -> Option<Box<dyn Follower>> + Send + Sync;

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
    host_recovery: HostRecovery,
    /// Set if the run is to end so, before any worker starts.
    pub(crate) refusal: Option<Failure>,
    follow: Option<Box<Follow>>,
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
            host_recovery: HostRecovery::default(),
            refusal: None,
            follow: None,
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
    /// [provider failure](crate::FailureKind::is_provider_failure) is left after the retries.
    pub fn fallback(self, adapter: impl Adapter + 'a) -> Self {
        Self { fallback: Some(Box::new(adapter)), ..self }
    }

    /// Says what the host itself would do after a failure, which matters only on an
    /// [account](crate::account). With retries, the run may stand down and resume. With a fallback,
    /// it fails with the provider's failure where it would otherwise wait.
    pub fn recovered_by_host(self, host_recovery: HostRecovery) -> Self {
        Self { host_recovery, ..self }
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

    /// Puts the lines of the agent's own protocol in the transcript too, as
    /// [`Item::Raw`](crate::transcript::Item::Raw). A credential that the agent streams in pieces of
    /// under 12 bytes is not concealed in those.
    pub fn with_raw_lines(self) -> Self {
        Self { wants_raw_lines: true, ..self }
    }

    /// Leaves a stalled worker running, for a host that decides on stalls itself.
    #[cfg(feature = "pipeline")]
    pub(crate) fn reporting_stalls(self) -> Self {
        Self { reports_stalls: true, ..self }
    }

    /// Sets what makes its follower, as supervision begins.
    pub(crate) fn followed_by(self, follow: Box<Follow>) -> Self {
        Self { follow: Some(follow), ..self }
    }

    /// A handle for events, steering and cancelling.
    pub fn handle(&self) -> Handle {
        self.host.handle.clone()
    }

    /// Runs the turn to its end, and returns once nothing that it started is left.
    ///
    /// It needs a tokio runtime with time enabled. Dropping the future ends the worker, without
    /// waiting for it and without a record.
    pub fn supervise(mut self) -> impl Future<Output = Record> + Send + 'a {
        // Boxed, so that a host can hold or move thousands of these cheaply.
        Box::pin(async move {
            self.host.follower = self.follow.take().and_then(|follow| follow(&self));
            let Self { adapter, fallback, task, policy, continuity, mut host, .. } = self;
            host.transcript.start_sinks(self.sinks);
            let task = policy.applied_to(task);
            let mut record = Record::begin(host.handle.run_id().to_owned());
            record.agent = name_of(&*adapter);
            let mut run = ActiveRun {
                recovery: Recovery::new(policy.clone()),
                policy,
                host_recovery: self.host_recovery,
                place: None,
                times_stood_down: 0,
                has_waited_for_quota: false,
                classifier: self.classifier,
                approver: self.approver,
                allowances: Allowances::default(),
                turn: None,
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
            let followed = run.host.end_following();
            let (record, _) = tokio::join!(run.end(result), followed);
            spans::note_ending(&span, &record);
            record
        })
    }
}

#[cfg(feature = "turns")]
impl Run<'_> {
    /// Completes once the host has cancelled it.
    pub(crate) fn cancelled(&self) -> impl Future<Output = ()> + use<> {
        self.host.asked_to(super::handle::Urgency::Cancel)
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
