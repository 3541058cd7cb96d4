//! The asynchronous face of a driver, and the hold on its processes.

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};
use std::{io, thread};

use seats_core::{
    Activity, Control, Ending, Event, Inspection, RunningCall, Stop, Worker, async_trait,
};
use tokio::sync::{mpsc, oneshot, watch};

use super::driver::{Driver, Order};
use super::server::Server;
use crate::containment::{Tree, TreeOutcome};
use crate::evidence::{Evidence, Finding};
use crate::process::{exit_of, lost_keeper};

const QUEUED_EVENTS: usize = 16;

/// The longest pause between a spinner's frames.
const SLOWEST_FRAME: Duration = Duration::from_secs(2);

/// What seats started, and so has to end.
pub(super) struct Launched {
    pub(super) tree: Tree,
    pub(super) server: Server,
    pub(super) args: Vec<OsString>,
    pub(super) grace: Duration,
    pub(super) keep_daemons: bool,
}

pub(super) struct InPane {
    events: mpsc::Receiver<Event>,
    orders: Option<Sender<Order>>,
    launched: Option<Launched>,
    has_exited: bool,
    outcome: Option<TreeOutcome>,
    closing: Option<oneshot::Receiver<()>>,
    evidence: Evidence,
    /// From a probe, until it is reported.
    warning: Option<Event>,
    is_agent: bool,
    moved: watch::Receiver<Option<Instant>>,
    probed: Instant,
    is_probed: Arc<AtomicBool>,
}

impl InPane {
    pub(super) fn start(
        driver: Driver,
        launched: Option<Launched>,
        is_agent: bool,
    ) -> io::Result<Self> {
        let evidence = match &launched {
            Some(launched) => Evidence::new(&launched.tree, is_agent.then_some(&launched.args)),
            None => Evidence::of_session(driver.pid(), is_agent),
        };
        let (orders, their_orders) = channel();
        let (their_events, events) = mpsc::channel(QUEUED_EVENTS);
        let (their_moved, moved) = watch::channel(None);
        let is_probed = driver.probe_flag();
        let their_evidence = evidence.clone();
        thread::Builder::new().name("seats-tmux".to_owned()).spawn(move || {
            driver.run(&their_orders, &their_events, &their_moved, &their_evidence)
        })?;
        Ok(Self {
            events,
            orders: Some(orders),
            launched,
            has_exited: false,
            outcome: None,
            closing: None,
            evidence,
            warning: None,
            is_agent,
            moved,
            probed: Instant::now(),
            is_probed,
        })
    }

    fn order(&self, order: Order) {
        if let Some(orders) = &self.orders {
            orders.send(order).ok();
        }
    }
}

impl Launched {
    /// Waits for the program's exit, and then ends the tree: tmux holds back the last of the output
    /// until the pane closes. Cancel-safe.
    async fn end(&mut self, has_exited: &mut bool) -> TreeOutcome {
        let status = self.tree.leader_exit().await;
        *has_exited = true;
        if self.keep_daemons && status.is_some_and(|status| status.success()) {
            return self.tree.release().await;
        }
        self.tree.stop(self.grace).await
    }
}

#[async_trait]
impl Worker for InPane {
    async fn next_event(&mut self) -> Option<Event> {
        if let Some(warning) = self.warning.take() {
            return Some(warning);
        }
        if let Some(launched) = self.launched.as_mut().filter(|_| self.outcome.is_none()) {
            let outcome = tokio::select! {
                biased;
                outcome = launched.end(&mut self.has_exited) => outcome,
                event = self.events.recv() => return event,
            };
            self.outcome = Some(outcome);
            let Some(status) = outcome.status else { return Some(Event::Failed(lost_keeper())) };
            self.order(Order::Exited(exit_of(status)));
        }
        self.events.recv().await
    }

    fn control(&mut self, control: Control) {
        self.order(Order::Control(control));
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.activity(calls).await.is_working
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        self.is_probed.store(true, Ordering::Relaxed);
        let since = std::mem::replace(&mut self.probed, Instant::now());
        let has_drawn = self.moved.borrow().is_some_and(|moved| moved + SLOWEST_FRAME > since);
        let mut calls = calls.to_vec();
        // Drawing a spinner takes writes and often forks, so only computing counts beside one.
        calls.iter_mut().for_each(|call| call.is_background |= has_drawn && !self.is_agent);
        if self.has_exited {
            return Activity::of_processes(true);
        }
        let Finding { activity, warning } = self.evidence.probe(&calls).await;
        self.warning = warning.or(self.warning.take());
        activity
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        self.evidence.inspect(calls, quiet_for).await
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        self.orders = None;
        self.events.close();
        if let Some(launched) = self.launched.as_mut().filter(|_| self.outcome.is_none()) {
            let began = Instant::now();
            self.evidence.end_all_commands(stop.grace).await;
            let grace = stop.grace.saturating_sub(began.elapsed());
            self.outcome = Some(launched.tree.stop(grace).await);
        }
        if let Some(Launched { server, .. }) = self.launched.take() {
            self.closing = Some(server.close());
        }
        if let Some(closing) = &mut self.closing {
            closing.await.ok();
            self.closing = None;
        }
        match self.outcome {
            Some(TreeOutcome { status, survivors: Some(survivors) }) => {
                Ending::of_tree(status.map(exit_of), survivors)
            }
            Some(_) => Ending::lost(),
            None => Ending::default(),
        }
    }
}
