//! Ends an attempt's worker, or leaves it warm for its conversation's next turn.

use std::time::Duration;

use tokio::time::timeout;

use super::active_run::ActiveRun;
use super::continuity::CurrentTurn;
use super::handle::Urgency;
use super::watch::{ready_event, take_item};
use super::{LATE_STOP, PENDING_EVENTS};
use crate::contract::adapter::{Attempt, Control, Stop, Worker};
use crate::contract::ending::{Containment, Ending};
use crate::contract::event::Event;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::transcript::{Item, UsageReport};
use crate::support::panics;

/// A warm worker whose turn is cancelled gets this long to be idle, if the grace period allows.
const LONGEST_CANCEL: Duration = Duration::from_secs(5);

impl ActiveRun {
    /// Leaves the worker with its conversation if it can take another turn, or else gives it back.
    pub(super) async fn keep_warm(
        &mut self,
        mut worker: Box<dyn Worker>,
        attempt: &Attempt,
        result: &Result<String, Failure>,
        ready: Option<Containment>,
    ) -> Option<Box<dyn Worker>> {
        let ready = match result {
            _ if !self.turn.as_ref().is_some_and(CurrentTurn::goes_on_with_this_agent) => None,
            Ok(_) => ready,
            Err(failure) if failure.kind() == FailureKind::Cancelled => {
                panics::catch_async(self.cancel_turn(worker.as_mut())).await.ok().flatten()
            }
            Err(_) => None,
        };
        let Some((turn, containment)) = self.turn.as_mut().zip(ready) else { return Some(worker) };
        turn.keep_worker(worker, attempt);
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

    /// `None` if the worker panicked or took too long, and so may not be gone.
    pub(super) async fn stop(
        &mut self,
        mut worker: Box<dyn Worker>,
        succeeded: bool,
    ) -> Option<Ending> {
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

    pub(super) fn note_ending(&mut self, ending: Ending) {
        let record = &mut self.record;
        record.exit = ending.exit;
        if record.attempts == 1 || ending.containment <= record.containment {
            (record.containment, record.survivors) = (ending.containment, ending.survivors);
        }
    }
}
