//! Plays a transcript to a codec, under the real supervisor.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use seats_adapters::{Codec, Output};
use seats_core::{
    Adapter, Attempt, Capability, Control, Ending, Event, Exit, Failure, Record, Run, StallPolicy,
    Stop, Task, Visibility, Worker, async_trait,
};
use tokio::time::{Instant, sleep_until};

use super::timeline::Timeline;
use super::transcript::{Entry, ProgramEvent, Transcript};
use super::{MakeCodec, lock, take_input};

/// Supervises a [`Transcript`] as if an adapter's program were printing it. See the
/// [module's example](super).
///
/// Each line arrives at its recorded time, whatever the codec sends. There is no process, so a
/// silent tool is never found to be working, and a stop takes no time.
#[derive(Debug)]
pub struct Replay<A> {
    adapter: A,
    codec: MakeCodec<A>,
    task: Task,
    policy: StallPolicy,
}

/// What came of a [`Replay`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The run's record, with its durations on the simulated clock.
    pub record: Record,
    /// The events, the states, what the codec sent and the outcome, a line each. It is the same on
    /// every machine: UUIDs and timestamps are masked, and a line's time counts from the start.
    pub timeline: String,
}

impl<A: Adapter> Replay<A> {
    /// A replay with the default policy, and a task that grants no approvals.
    ///
    /// The adapter is never started. It supplies only its codec, name, visibility and capabilities.
    pub fn new(adapter: A, codec: MakeCodec<A>) -> Self {
        Self { adapter, codec, task: Task::new("Do the work."), policy: StallPolicy::default() }
    }

    /// Sets the task, whose grant answers the transcript's approval requests.
    ///
    /// A grant applies only inside the task's folder, which must exist. If the recorded requests
    /// name the folder in which they were recorded, set the task's folder to `/`.
    #[must_use]
    pub fn task(self, task: Task) -> Self {
        Self { task, ..self }
    }

    /// Sets the windows and caps. A retry plays the transcript again.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Plays `transcript` on a runtime of its own, whose clock is paused. If the policy has neither
    /// a window nor a timeout, a hang never returns.
    ///
    /// # Panics
    ///
    /// If called from async code: use a plain `#[test]`.
    pub fn run(&self, transcript: &Transcript) -> Replayed {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build();
        runtime.expect("a runtime without I/O should start").block_on(self.play(transcript))
    }

    async fn play(&self, transcript: &Transcript) -> Replayed {
        let timeline = Arc::new(Mutex::new(Timeline::new()));
        let adapter = ReplayAdapter { replay: self, transcript, timeline: &timeline };
        let run = Run::new(adapter, self.task.clone()).policy(self.policy.clone());
        lock(&timeline).follow(run.handle().events());

        // Time stands still during a poll, so events that are read after it get their true time.
        let mut run = pin!(run.supervise());
        let record = poll_fn(|cx| {
            let poll = run.as_mut().poll(cx);
            lock(&timeline).catch_up();
            poll
        })
        .await;
        let timeline = lock(&timeline).finish(&record);
        Replayed { record, timeline }
    }
}

struct ReplayAdapter<'a, A> {
    replay: &'a Replay<A>,
    transcript: &'a Transcript,
    timeline: &'a Arc<Mutex<Timeline>>,
}

#[async_trait]
impl<A: Adapter> Adapter for ReplayAdapter<'_, A> {
    fn name(&self) -> &str {
        self.replay.adapter.name()
    }

    fn visibility(&self) -> Visibility {
        self.replay.adapter.visibility()
    }

    fn supports(&self, capability: Capability) -> bool {
        self.replay.adapter.supports(capability)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let mut worker = ReplayWorker {
            codec: (self.replay.codec)(&self.replay.adapter, attempt),
            out: Output::default(),
            entries: self.transcript.entries.clone().into(),
            began: Instant::now(),
            stderr: String::new(),
            is_input_closed: false,
            exit: None,
            timeline: Arc::clone(self.timeline),
        };
        worker.codec.open(&mut worker.out);
        Ok(Box::new(worker))
    }
}

/// Treats a codec as the process driver does.
struct ReplayWorker {
    codec: Box<dyn Codec>,
    out: Output,
    entries: VecDeque<Entry>,
    began: Instant,
    stderr: String,
    is_input_closed: bool,
    exit: Option<Exit>,
    timeline: Arc<Mutex<Timeline>>,
}

impl ReplayWorker {
    fn perform(&mut self, event: ProgramEvent) {
        match event {
            ProgramEvent::Stdout(line) | ProgramEvent::Stderr(line)
                if line.trim_ascii().is_empty() => {}
            ProgramEvent::Stdout(line) => self.codec.line(&line, &mut self.out),
            ProgramEvent::Stderr(line) => {
                self.out.notice(&line);
                self.stderr.extend([&line, "\n"]);
            }
            ProgramEvent::Exit(exit) => {
                self.exit = Some(exit);
                lock(&self.timeline).exited(exit);
                if !self.out.has_final_event() {
                    self.codec.exited_early(exit, &self.stderr, &mut self.out);
                }
            }
        }
    }

    fn show_input(&mut self) {
        let (input, is_closed) = take_input(&mut self.out);
        let was_closed = std::mem::replace(&mut self.is_input_closed, is_closed);
        lock(&self.timeline).sent(&input, is_closed && !was_closed);
    }
}

#[async_trait]
impl Worker for ReplayWorker {
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            let event = self.out.next_event();
            if event.is_some() || self.exit.is_some() {
                return event;
            }
            self.show_input();
            match self.entries.front() {
                Some(next) => sleep_until(self.began + Duration::from_millis(next.ms)).await,
                None => std::future::pending().await,
            }
            let next = self.entries.pop_front()?;
            self.perform(next.event);
        }
    }

    fn control(&mut self, control: Control) {
        self.codec.control(control, &mut self.out);
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.entries.clear();
        if self.exit.is_none() && !stop.grace.is_zero() {
            self.codec.wind_down(&mut self.out);
        }
        self.show_input();
        let mut ending = Ending::default();
        ending.exit = self.exit;
        ending
    }
}
