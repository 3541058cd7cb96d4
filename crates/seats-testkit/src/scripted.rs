//! An adapter that plays a script in-process, on tokio's clock.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use seats_core::{
    Adapter, Attempt, Capability, Control, Ending, Event, Failure, RunningCall, Stop, Task,
    Visibility, Worker, async_trait,
};
use tokio::time::{Instant, sleep};

/// What one worker does, step by step. The worker ends when its steps run out.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Script {
    steps: VecDeque<Step>,
    start_takes: Duration,
    refusal: Option<Failure>,
    stop_takes: Duration,
    ignores_stop: bool,
    last_words: VecDeque<Step>,
    ending: Ending,
}

#[derive(Debug, Clone)]
enum Step {
    Say(Event),
    Sleep(Duration),
    Work(Duration),
    Every(Duration, Event),
    AwaitControl,
    Hang,
    Panic,
}

impl Script {
    /// An empty script, whose worker reports no event and ends at once.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reports an event.
    pub fn event(self, event: Event) -> Self {
        self.step(Step::Say(event))
    }

    /// Reports these events, in order.
    pub fn events(self, events: impl IntoIterator<Item = Event>) -> Self {
        events.into_iter().fold(self, Self::event)
    }

    /// Plays a whole turn: its start, this message, and its success.
    pub fn reply(self, text: &str) -> Self {
        self.events([
            Event::TurnStarted,
            Event::Message { text: text.to_owned() },
            Event::Finished { reply: text.to_owned() },
        ])
    }

    /// Reports nothing for this long, and shows no work to the supervisor's probes.
    pub fn sleep(self, length: Duration) -> Self {
        self.step(Step::Sleep(length))
    }

    /// Reports nothing for this long, but answers the supervisor's probes as a worker that is busy.
    pub fn work(self, length: Duration) -> Self {
        self.step(Step::Work(length))
    }

    /// Sleeps and then reports the event, this many times.
    pub fn repeat(self, times: usize, period: Duration, event: Event) -> Self {
        std::iter::repeat_n(event, times).fold(self, |script, e| script.sleep(period).event(e))
    }

    /// Sleeps and then reports the event, for ever. With a period of zero, it reports events as
    /// fast as they are read.
    pub fn every(self, period: Duration, event: Event) -> Self {
        self.step(Step::Every(period, event))
    }

    /// Waits for one more control: an approval's answer, a nudge or an interrupt.
    pub fn await_control(self) -> Self {
        self.step(Step::AwaitControl)
    }

    /// Stays alive and silent for ever.
    pub fn hang(self) -> Self {
        self.step(Step::Hang)
    }

    /// Panics in [`Worker::next_event`].
    pub fn panic(self) -> Self {
        self.step(Step::Panic)
    }

    /// Makes the start take this long. [`Duration::MAX`] hangs it.
    pub fn start_takes(self, start_takes: Duration) -> Self {
        Self { start_takes, ..self }
    }

    /// Makes the start fail.
    pub fn start_fails(self, failure: Failure) -> Self {
        Self { refusal: Some(failure), ..self }
    }

    /// Makes a stop take this long, or its grace period if that is shorter.
    pub fn stop_takes(self, stop_takes: Duration) -> Self {
        Self { stop_takes, ..self }
    }

    /// Makes every stop hang, so that only dropping ends the worker.
    pub fn ignores_stop(self) -> Self {
        Self { ignores_stop: true, ..self }
    }

    /// Reports an event once the worker has been stopped.
    pub fn after_stop(mut self, event: Event) -> Self {
        self.last_words.push_back(Step::Say(event));
        self
    }

    /// Sets what a stop returns, such as an exit status or survivors.
    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push_back(step);
        self
    }
}

/// An [`Adapter`] that plays one [`Script`] for each attempt, and remembers what it was given.
///
/// It spawns nothing, so on tokio's paused clock an hour passes at once. Clones share one history.
///
/// ```
/// use std::time::Duration;
///
/// use seats_core::{Event, StallPolicy, Task, supervise_run};
/// use seats_testkit::{Script, Scripted};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() {
/// let agent = Scripted::new(Script::new().event(Event::TurnStarted).hang())
///     .then(Script::new().reply("done"));
/// let record = supervise_run(&agent, Task::new("go"), &StallPolicy::default().retries(1)).await;
///
/// assert_eq!(record.reply.as_deref(), Some("done"));
/// assert!(record.duration > Duration::from_secs(6 * 60));
/// assert_eq!(agent.attempts().len(), 2);
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Scripted {
    scripts: Vec<Script>,
    name: String,
    visibility: Visibility,
    capabilities: Vec<Capability>,
    history: SharedHistory,
}

impl Scripted {
    /// An adapter named `scripted` that shows deltas and has no capabilities.
    pub fn new(script: Script) -> Self {
        Self {
            scripts: vec![script],
            name: "scripted".to_owned(),
            visibility: Visibility::Deltas,
            capabilities: Vec::new(),
            history: SharedHistory::default(),
        }
    }

    /// Adds the next attempt's script. The last one serves every attempt after it.
    pub fn then(mut self, script: Script) -> Self {
        self.scripts.push(script);
        self
    }

    /// Sets the name in records.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the [`Visibility`] that the adapter reports.
    pub fn with_visibility(self, visibility: Visibility) -> Self {
        Self { visibility, ..self }
    }

    /// Sets the capabilities that the adapter reports.
    pub fn with_capabilities(self, capabilities: impl IntoIterator<Item = Capability>) -> Self {
        Self { capabilities: capabilities.into_iter().collect(), ..self }
    }

    /// Every attempt that it was asked to start.
    pub fn attempts(&self) -> Vec<Attempt> {
        self.history.lock().attempts.clone()
    }

    /// Every control that its workers were given.
    pub fn controls(&self) -> Vec<Control> {
        self.history.lock().controls.clone()
    }

    /// Every stop that its workers were asked for.
    pub fn stops(&self) -> Vec<Stop> {
        self.history.lock().stops.clone()
    }

    /// How many of its workers have started and are not yet dropped.
    pub fn live_workers(&self) -> usize {
        self.history.lock().live_workers
    }
}

#[async_trait]
impl Adapter for Scripted {
    fn name(&self) -> &str {
        &self.name
    }

    fn visibility(&self) -> Visibility {
        self.visibility
    }

    fn supports(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Any JSON will do.
    async fn check_output(&self, _: &Task, _: &serde_json::Value) -> Result<(), Failure> {
        Ok(())
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let mut script = {
            let attempts = &mut self.history.lock().attempts;
            attempts.push(attempt.clone());
            self.scripts[attempts.len().min(self.scripts.len()) - 1].clone()
        };
        pause(script.start_takes).await;
        if let Some(refusal) = script.refusal.take() {
            return Err(refusal);
        }
        self.history.lock().live_workers += 1;
        Ok(Box::new(ScriptedWorker {
            script,
            history: self.history.clone(),
            step_began: None,
            unread_controls: 0,
            worked: false,
        }))
    }
}

#[derive(Debug, Default)]
struct History {
    attempts: Vec<Attempt>,
    controls: Vec<Control>,
    stops: Vec<Stop>,
    live_workers: usize,
}

#[derive(Debug, Clone, Default)]
struct SharedHistory(Arc<Mutex<History>>);

impl SharedHistory {
    fn lock(&self) -> MutexGuard<'_, History> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct ScriptedWorker {
    script: Script,
    history: SharedHistory,
    /// Outlives a dropped `next_event`, so that a sleep carries on where it was.
    step_began: Option<Instant>,
    unread_controls: usize,
    /// Whether any work was done since the last probe.
    worked: bool,
}

#[async_trait]
impl Worker for ScriptedWorker {
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            let spent = self.step_began.get_or_insert_with(Instant::now).elapsed();
            let step = self.script.steps.front()?;
            self.worked |= matches!(step, Step::Work(_));
            match step {
                Step::Say(_) => {}
                Step::Sleep(length) | Step::Work(length) | Step::Every(length, _) => {
                    pause(length.saturating_sub(spent)).await;
                }
                Step::AwaitControl if self.unread_controls > 0 => self.unread_controls -= 1,
                // No waker is needed: `control` cannot be called until this future is dropped.
                Step::AwaitControl | Step::Hang => pending().await,
                Step::Panic => panic!("the script said to"),
            }
            self.step_began = None;
            if let Step::Every(_, event) = step {
                return Some(event.clone());
            }
            if let Some(Step::Say(event)) = self.script.steps.pop_front() {
                return Some(event);
            }
        }
    }

    fn control(&mut self, control: Control) {
        self.unread_controls += 1;
        self.history.lock().controls.push(control);
    }

    async fn probe(&mut self, _: &[RunningCall]) -> bool {
        std::mem::take(&mut self.worked)
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.history.lock().stops.push(stop);
        if self.script.ignores_stop {
            pending::<()>().await;
        }
        pause(self.script.stop_takes.min(stop.grace)).await;
        self.script.steps = std::mem::take(&mut self.script.last_words);
        self.script.ending
    }
}

impl Drop for ScriptedWorker {
    fn drop(&mut self) {
        self.history.lock().live_workers -= 1;
    }
}

/// Unlike a sleep of zero, a pause of zero is ready at its first poll.
async fn pause(length: Duration) {
    if !length.is_zero() {
        sleep(length).await;
    }
}
