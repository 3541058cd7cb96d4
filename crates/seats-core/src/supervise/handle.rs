//! The host's side of a run in progress.

use std::sync::{Arc, Mutex};

use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, oneshot, watch};

use super::events::RunEvent;
use super::follower::Follower;
use super::status::{CurrentPhase, RunPhase, RunStatus, Status};
use super::transcript::Transcript;
use crate::contract::adapter::Control;
use crate::contract::diagnosis::Diagnosis;
use crate::contract::observation::Observation;
use crate::contract::record::Record;
use crate::contract::transcript::Line;
use crate::decide::watchdog::CurrentWait;
use crate::support::feed::{Events, Feed};
use crate::support::panics::lock;

const LONGEST_MESSAGE: usize = 1_000_000;

/// Watches, steers and cancels a [`Run`](crate::Run). Cloning is cheap; dropping changes nothing.
#[derive(Debug, Clone)]
pub struct Handle(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    run_id: String,
    feed: Feed<RunEvent>,
    lines: Arc<Feed<Line>>,
    phase: Mutex<CurrentPhase>,
    observation: Mutex<Option<Observation>>,
    urgency: watch::Sender<Urgency>,
    steers: mpsc::Sender<Steer>,
    /// Each attempt has a channel of its own, which closes when its worker is no longer watched.
    diagnoses: Mutex<Option<mpsc::Sender<DiagnosisRequest>>>,
}

pub(super) type DiagnosisRequest = oneshot::Sender<Diagnosis>;

/// How badly the host wants the run to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    None,
    Cancel,
    Kill,
}

#[derive(Debug)]
pub(super) struct Steer {
    pub(super) control: Control,
    pub(super) receipt: oneshot::Sender<Result<(), SteerError>>,
}

/// Why a nudge or an interrupt was not passed on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SteerError {
    /// The turn has finished or the run has ended.
    #[error("the turn is over; resume its conversation in a new run")]
    TurnOver,
    /// The adapter lacks the [`Capability`](crate::Capability).
    #[error("this worker cannot be steered that way; cancel it and start another")]
    Unsupported,
    /// The message is blank, or longer than 1,000,000 bytes.
    #[error("the message must have some text, and at most {LONGEST_MESSAGE} bytes")]
    BadMessage,
}

impl Handle {
    /// The id that the run's record will have.
    pub fn run_id(&self) -> &str {
        &self.0.run_id
    }

    /// Subscribes to events. To miss none, subscribe before the run is first polled.
    pub fn events(&self) -> Events<RunEvent> {
        self.0.feed.subscribe()
    }

    /// Subscribes to the [transcript](crate::transcript). To get it from its start, subscribe
    /// before the run is first polled. To be sure of every line, use a [sink](crate::Run::sink).
    pub fn transcript(&self) -> Events<Line> {
        self.0.lines.subscribe()
    }

    /// Where the run stands, in any phase: also while it starts, stops or waits to retry.
    pub fn run_status(&self) -> RunStatus {
        lock(&self.0.phase).status()
    }

    /// Where its worker stands, or `None` while no worker is being watched.
    pub fn status(&self) -> Option<Status> {
        self.run_status().worker
    }

    /// What its worker is waiting for right now, or `None` while no worker is being watched.
    ///
    /// It changes nothing in the run, and takes 2 seconds at most once its turn has come. A worker
    /// that is busy has the cause `unknown`.
    pub async fn diagnose(&self) -> Option<Diagnosis> {
        let requests = lock(&self.0.diagnoses).clone()?;
        let (request, answer) = oneshot::channel();
        requests.send(request).await.ok()?;
        answer.await.ok()
    }

    /// For a run that reports its stalls: the latest observation, if there is a new one.
    #[cfg(feature = "pipeline")]
    pub(crate) fn take_observation(&self) -> Option<Observation> {
        lock(&self.0.observation).take()
    }

    #[cfg(feature = "pipeline")]
    pub(crate) fn has_observation(&self) -> bool {
        lock(&self.0.observation).is_some()
    }

    /// Whether the run has its record, or was dropped. Between two attempts it has not ended.
    pub fn has_ended(&self) -> bool {
        self.0.steers.is_closed()
    }

    /// Ends the run as `cancelled`, with the grace period. Before it starts, nothing is spawned.
    /// If the worker is already being stopped, the attempt keeps the result that it has.
    pub fn cancel(&self) {
        self.0.urgency.send_modify(|urgency| *urgency = Urgency::Cancel.max(*urgency));
    }

    /// Cancels with no grace, or cuts short a grace period that has begun.
    pub fn kill(&self) {
        self.0.urgency.send_replace(Urgency::Kill);
    }

    /// Adds a message to the turn if the agent can take it, and otherwise queues it behind.
    ///
    /// It waits for a turn to be running, and returns once the worker has the message.
    /// Dropping the future before then takes the message back.
    pub async fn nudge(&self, message: impl Into<String>) -> Result<(), SteerError> {
        self.steer(Control::Nudge, message.into()).await
    }

    /// Aborts the turn and its tools, and continues the conversation with this message.
    ///
    /// It waits for a turn to be running, and returns once the worker has the message.
    /// Dropping the future before then takes the message back.
    pub async fn interrupt(&self, message: impl Into<String>) -> Result<(), SteerError> {
        self.steer(Control::Interrupt, message.into()).await
    }

    async fn steer(&self, how: fn(String) -> Control, message: String) -> Result<(), SteerError> {
        if message.trim().is_empty() || message.len() > LONGEST_MESSAGE {
            return Err(SteerError::BadMessage);
        }
        let (receipt, outcome) = oneshot::channel();
        let steer = Steer { control: how(message), receipt };
        self.0.steers.send(steer).await.map_err(|_| SteerError::TurnOver)?;
        outcome.await.unwrap_or(Err(SteerError::TurnOver))
    }
}

/// The run's side of its handles. Dropping it tells them that the run has ended.
#[derive(Debug)]
pub(super) struct HostChannels {
    pub(super) handle: Handle,
    pub(super) steers: mpsc::Receiver<Steer>,
    pub(super) transcript: Transcript,
    pub(super) follower: Option<Box<dyn Follower>>,
}

impl HostChannels {
    pub(super) fn new() -> Self {
        let (sender, steers) = mpsc::channel(1);
        let shared = Shared {
            run_id: uuid::Uuid::now_v7().to_string(),
            feed: Feed::new(),
            lines: Arc::new(Feed::new()),
            phase: Mutex::new(CurrentPhase::new(RunPhase::Pending, 0)),
            observation: Mutex::new(None),
            urgency: watch::Sender::new(Urgency::None),
            steers: sender,
            diagnoses: Mutex::new(None),
        };
        let transcript = Transcript::new(shared.run_id.clone(), Arc::clone(&shared.lines));
        Self { handle: Handle(Arc::new(shared)), steers, transcript, follower: None }
    }

    pub(super) fn publish(&mut self, event: &RunEvent) {
        self.transcript.follow(event);
        self.follower.iter().for_each(|follower| follower.note(event));
        self.handle.0.feed.publish(event);
    }

    /// Completes once the follower has seen the run out.
    pub(super) fn end_following(&mut self) -> impl Future<Output = Option<()>> + use<> {
        OptionFuture::from(self.follower.take().map(Follower::end))
    }

    pub(super) fn show_attempt(&self, record: &Record) {
        self.follower.iter().for_each(|follower| follower.attempt_began(record));
    }

    pub(super) fn take_requests_for_diagnoses(&self) -> mpsc::Receiver<DiagnosisRequest> {
        let (sender, requests) = mpsc::channel(1);
        *lock(&self.handle.0.diagnoses) = Some(sender);
        requests
    }

    pub(super) fn show_phase(&self, phase: CurrentPhase) {
        *lock(&self.handle.0.phase) = phase;
        self.follower.iter().for_each(|follower| follower.phase_changed());
    }

    pub(super) fn show_wait(&self, wait: CurrentWait) {
        lock(&self.handle.0.phase).wait = Some(wait);
    }

    pub(super) fn show_observation(&self, observation: Observation) {
        *lock(&self.handle.0.observation) = Some(observation);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        *self.handle.0.urgency.borrow() >= Urgency::Cancel
    }

    /// Completes once the host has asked for at least this.
    pub(super) fn asked_to(&self, urgency: Urgency) -> impl Future<Output = ()> + use<> {
        let mut asked = self.handle.0.urgency.subscribe();
        async move { drop(asked.wait_for(|asked| *asked >= urgency).await) }
    }
}

impl Drop for HostChannels {
    fn drop(&mut self) {
        let last = self.handle.run_status();
        if last.phase != RunPhase::Ended {
            self.show_phase(CurrentPhase::new(RunPhase::Ended, last.attempts));
        }
        self.handle.0.feed.close();
        self.handle.0.lines.close();
    }
}
