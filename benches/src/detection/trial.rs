//! One run of a scenario, with or without seats, up to a horizon.

use std::io;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use seats_core::{
    Attempt, Control, Decision, Event, Failure, FailureKind, Run, RunEvent, StallPolicy, Stop,
    Window,
};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use super::scenarios::{Cli, Prop, Scenario};
use super::setup::Setup;
use super::tap::Tap;

/// Every supervisor's windows start with the turn, for which a CLI gets this long.
const STARTUP: Duration = Duration::from_secs(60);

/// For how many windows a hang is watched, from its onset.
pub(super) const HORIZON: u32 = 5;

/// Only a broken scenario takes this many windows to finish, or to reach its hang.
const PATIENCE: u32 = 15;

const APPROVAL_WINDOWS: u32 = 3;

/// How often a quiet run is checked against its horizon.
const TICK: Duration = Duration::from_millis(50);

/// What happened in one run.
pub(super) struct Trial {
    pub(super) onset: Option<Instant>,
    /// When each line arrived, from the start of the turn. Empty under seats.
    pub(super) lines: Vec<Instant>,
    /// Under seats, this is once the processes are gone.
    pub(super) ended: Instant,
    /// The reply or the failure, or `None` for a run that reached the horizon.
    pub(super) result: Option<Result<String, Failure>>,
    /// The events, to explain a surprise.
    pub(super) log: String,
}

pub(super) async fn supervised(
    scenario: &Scenario,
    cli: Cli,
    starts: &Semaphore,
) -> io::Result<Trial> {
    let setup = Setup::set(scenario, cli).await?;
    let mut watch = Watch::begin(scenario, &setup, starts).await;
    let policy = StallPolicy::default().startup(STARTUP).stall(scenario.window).grace(Window::OFF);
    let delay = scenario.window * APPROVAL_WINDOWS;
    let run =
        Run::new(setup.adapter(), setup.task()).policy(policy).approver(move |_| async move {
            sleep(delay).await;
            Decision::Allow
        });
    let handle = run.handle();
    let mut events = handle.events();
    let follow = async {
        while !watch.is_over() {
            match timeout(TICK, events.recv()).await {
                Ok(Some(RunEvent::Worker(event))) => watch.note(&event),
                Ok(None) => return,
                Ok(Some(_)) | Err(_) => {}
            }
        }
        handle.kill();
    };
    let (record, ()) = tokio::join!(run.supervise(), follow);
    let reached_horizon = record.failure_kind() == Some(FailureKind::Cancelled);
    Ok(watch.end((!reached_horizon).then(|| record.into_result()), Instant::now(), []))
}

pub(super) async fn unsupervised(
    scenario: &Scenario,
    cli: Cli,
    starts: &Semaphore,
) -> io::Result<Trial> {
    let setup = Setup::set(scenario, cli).await?;
    let mut watch = Watch::begin(scenario, &setup, starts).await;
    let attempt = Attempt::new(setup.task());
    let (program, codec) = setup.parts(&attempt);
    let (arrivals, lines) = mpsc::channel();
    let tap = Box::new(Tap { codec, arrivals: arrivals.clone() });
    let mut worker = program.start(&attempt, tap).await.map_err(io::Error::other)?;

    // A success does not end the loop: claude may follow it with a turn about a background task.
    let (mut ending, mut approval) = (None, None);
    while !matches!(ending, Some((Err(_), _))) && !watch.is_over() {
        if let Some((id, _)) = approval.take_if(|(_, due)| *due <= Instant::now()) {
            worker.control(Control::Answer { id, decision: Decision::Allow });
        }
        let Ok(event) = timeout(TICK, worker.next_event()).await else { continue };
        let Some(event) = event else { break };
        watch.note(&event);
        match event {
            // Lines of stderr pass the codec by, and arrive as notices.
            Event::Notice { .. } | Event::TurnStarted => drop(arrivals.send(Instant::now())),
            Event::ApprovalRequested(asked) => {
                approval = Some((asked.id, Instant::now() + scenario.window * APPROVAL_WINDOWS));
            }
            Event::Finished { reply } => ending = Some((Ok(reply), Instant::now())),
            Event::Failed(failure) => ending = Some((Err(failure), Instant::now())),
            _ => {}
        }
    }
    let (result, ended) = ending.unzip();
    let ended = ended.unwrap_or_else(Instant::now);
    worker.stop(Stop::new(Duration::ZERO)).await;
    Ok(watch.end(result, ended, lines.try_iter()))
}

/// Keeps the times of a run that is under way.
struct Watch<'a> {
    scenario: &'a Scenario,
    onset: Arc<OnceLock<Instant>>,
    /// Held until the turn starts.
    start_slot: Option<SemaphorePermit<'a>>,
    spawned: Instant,
    turn_started: Option<Instant>,
    log: String,
}

impl<'a> Watch<'a> {
    async fn begin(scenario: &'a Scenario, setup: &Setup, starts: &'a Semaphore) -> Self {
        let start_slot = starts.acquire().await.ok();
        let (onset, spawned) = (Arc::clone(&setup.onset), Instant::now());
        Self { scenario, onset, start_slot, spawned, turn_started: None, log: String::new() }
    }

    fn note(&mut self, event: &Event) {
        if *event == Event::TurnStarted {
            self.start_slot = None;
            let started = *self.turn_started.get_or_insert_with(Instant::now);
            // No request arrives to mark this hang.
            if self.scenario.prop == Some(Prop::NoProvider) {
                self.onset.get_or_init(|| started);
            }
        }
        self.write(format!("{event:?}"));
    }

    fn is_over(&self) -> bool {
        match (self.onset.get(), self.turn_started) {
            (Some(onset), _) => onset.elapsed() > self.scenario.window * HORIZON,
            (None, Some(started)) => started.elapsed() > self.scenario.window * PATIENCE,
            (None, None) => self.spawned.elapsed() > STARTUP,
        }
    }

    fn end(
        mut self,
        result: Option<Result<String, Failure>>,
        ended: Instant,
        lines: impl IntoIterator<Item = Instant>,
    ) -> Trial {
        self.write(format!("{result:?}"));
        let is_in_turn =
            |line: &Instant| self.turn_started.is_some_and(|start| (start..=ended).contains(line));
        let lines = lines.into_iter().filter(is_in_turn).collect();
        let onset = self.onset.get().copied();
        Trial { onset, lines, ended, result, log: self.log }
    }

    fn write(&mut self, text: String) {
        self.log += &format!("  {:6.2} s  {text:.240}\n", self.spawned.elapsed().as_secs_f64());
    }
}
