//! Warning of an old CLI whose own messages do not name its version.

use std::pin::Pin;
use std::time::Duration;

use seats_core::{
    Activity, Control, Ending, Event, FailureKind, Inspection, RunningCall, Stop, Task, Warning,
    Worker, async_trait,
};
use tokio::time::{Instant, sleep_until};

use super::Releases;
use crate::program::Program;

/// How long a result waits for `--version`. A failure waits longer, as the version may explain it.
const REPLY_DELAY: Duration = Duration::from_secs(1);
const FAILURE_DELAY: Duration = Duration::from_secs(5);

/// A start that takes this long may never end, as at a dialog that only an old version shows.
const SLOW_START: Duration = Duration::from_secs(3);

type Question = Pin<Box<dyn Future<Output = Option<Event>> + Send>>;

/// When a worker's program is asked for its version.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ask {
    /// Only if it fails to start. Its protocol gives the version before it names a conversation.
    IfStartFails,
    /// Once it has named a conversation, while the turn goes on, or else when it fails or is slow
    /// to start.
    Always,
}

impl Releases {
    /// Adds `untested_version` to the worker's events, if `program` is below the floor.
    pub(crate) fn watch(
        &'static self,
        worker: Box<dyn Worker>,
        program: &Program,
        task: &Task,
        ask: Ask,
    ) -> Box<dyn Worker> {
        let (program, task) = (program.clone(), task.clone());
        let question =
            async move { self.warning(&super::version_for(&program, &task).await?.to_string()) };
        Box::new(Watched {
            worker,
            ask,
            slow_at: Instant::now() + SLOW_START,
            unasked: Some(Box::pin(question)),
            asked: None,
            held: None,
            warning: None,
            is_warning_due: false,
        })
    }
}

struct Watched {
    worker: Box<dyn Worker>,
    ask: Ask,
    slow_at: Instant,
    unasked: Option<Question>,
    asked: Option<Question>,
    /// The worker's last word, and until when it waits for the answer.
    held: Option<(Event, Instant)>,
    /// Kept for the record of each later turn.
    warning: Option<Event>,
    is_warning_due: bool,
}

impl Watched {
    /// Returns the event, unless it has to wait.
    fn pass(&mut self, event: Event) -> Option<Event> {
        match &event {
            Event::Warning { warning: Warning::UntestedVersion, .. } => {
                (self.unasked, self.warning) = (None, Some(event.clone()));
            }
            Event::Conversation { .. } if self.ask == Ask::IfStartFails => self.unasked = None,
            Event::Conversation { .. } => self.begin_asking(),
            Event::Failed(_) if self.ask == Ask::Always => self.begin_asking(),
            Event::Failed(failure) if failure.kind() == FailureKind::Setup => self.begin_asking(),
            _ => {}
        }
        let delay = match &event {
            Event::Finished { .. } if self.asked.is_some() => REPLY_DELAY,
            Event::Failed(_) if self.asked.is_some() => FAILURE_DELAY,
            _ => return Some(event),
        };
        self.held = Some((event, Instant::now() + delay));
        None
    }

    fn begin_asking(&mut self) {
        self.asked = self.asked.take().or(self.unasked.take());
    }
}

#[async_trait]
impl Worker for Watched {
    async fn next_event(&mut self) -> Option<Event> {
        if std::mem::take(&mut self.is_warning_due) {
            return self.warning.clone();
        }
        while let Some(question) = &mut self.asked {
            let deadline = self.held.as_ref().map(|(_, deadline)| *deadline);
            let answer = tokio::select! {
                biased;
                answer = question => answer,
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => None,
                event = self.worker.next_event(), if deadline.is_none() => match self.pass(event?) {
                    Some(event) => return Some(event),
                    None => continue,
                },
            };
            self.asked = None;
            if answer.is_some() {
                self.warning.clone_from(&answer);
                return answer;
            }
        }
        if let Some((event, _)) = self.held.take() {
            return Some(event);
        }
        let may_be_slow = self.ask == Ask::Always && self.unasked.is_some();
        let passed = tokio::select! {
            biased;
            event = self.worker.next_event() => self.pass(event?),
            () = sleep_until(self.slow_at), if may_be_slow => {
                self.begin_asking();
                None
            }
        };
        match passed {
            Some(event) => Some(event),
            None => self.next_event().await,
        }
    }

    fn control(&mut self, control: Control) {
        self.is_warning_due |=
            self.warning.is_some() && matches!(control, Control::NextTurn { .. });
        self.worker.control(control);
    }

    async fn probe(&mut self, calls: &[RunningCall]) -> bool {
        self.activity(calls).await.is_working
    }

    async fn activity(&mut self, calls: &[RunningCall]) -> Activity {
        // A held result is about to follow.
        if self.held.is_some() {
            return Activity::of_processes(true);
        }
        self.worker.activity(calls).await
    }

    async fn inspect(&mut self, calls: &[RunningCall], quiet_for: Duration) -> Inspection {
        self.worker.inspect(calls, quiet_for).await
    }

    async fn stop(&mut self, stop: Stop) -> Ending {
        (self.unasked, self.asked, self.held) = (None, None, None);
        self.worker.stop(stop).await
    }
}
