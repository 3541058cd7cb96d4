//! The watchdog alone, for a host that owns its worker.

use std::fmt;
use std::ops::ControlFlow::{self, Break, Continue};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::Stream;
use tokio::time::{Instant, Sleep, sleep_until};

use super::PENDING_EVENTS;
use crate::contract::adapter::Visibility;
use crate::contract::event::Event;
use crate::contract::evidence::{Activity, Inspection};
use crate::contract::failure::Failure;
use crate::contract::record::QuietGaps;
use crate::contract::usage::Usage;
use crate::decide::classifier::Precedence;
use crate::decide::policy::StallPolicy;
use crate::decide::watchdog::{Action, AttemptLimits, OnStall, Watchdog};

pin_project_lite::pin_project! {
    /// Passes on a stream's items, and ends it with a [`Failure`] if it stalls, loops or overruns.
    ///
    /// `describe` says which [`Event`]s each item stands for; an item with none is not progress.
    /// The guard stops nothing itself, and has no processes to probe. Time starts at the first poll.
    ///
    /// ```
    /// # use futures::{StreamExt, stream};
    /// # use seats_core::{Event, FailureKind, StallGuard, StallPolicy};
    /// # use std::time::Duration;
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() {
    /// let lines = stream::iter(["compiling", "heartbeat"]).chain(stream::pending());
    /// let policy = StallPolicy::one_window(Duration::from_secs(60));
    /// let describe = |line: &&str| (*line != "heartbeat").then_some(Event::Progress);
    /// let mut guarded = StallGuard::new(lines, &policy, describe);
    ///
    /// assert_eq!(guarded.next().await, Some(Ok("compiling")));
    /// assert_eq!(guarded.next().await, Some(Ok("heartbeat")));
    /// assert_eq!(guarded.next().await.unwrap().unwrap_err().kind(), FailureKind::Stuck);
    /// assert_eq!(guarded.next().await, None);
    /// # }
    /// ```
    #[must_use = "streams do nothing unless polled"]
    pub struct StallGuard<S, F> {
        #[pin]
        items: S,
        describe: F,
        // `None` once the guard has ended.
        watchdog: Option<Box<Watchdog>>,
        clock: Option<(Instant, Pin<Box<Sleep>>)>,
        overdue_items: usize,
    }
}

impl<S: Stream, F> StallGuard<S, F> {
    /// Guards `items` with the policy's windows and caps. Its recovery settings do not apply.
    pub fn new<E>(items: S, policy: &StallPolicy, describe: F) -> Self
    where
        F: FnMut(&S::Item) -> E,
        E: IntoIterator<Item = Event>,
    {
        let watchdog = Watchdog::new(AttemptLimits {
            policy: policy.clone(),
            classifier: Arc::new(Precedence),
            visibility: Visibility::Deltas,
            probes_own_work: false,
            on_stall: OnStall::Stop,
            tool_stops_left: 0,
            time_left: policy.timeout.get(),
            usage: Usage::default(),
            quiet: QuietGaps::default(),
        });
        Self { items, describe, watchdog: Some(Box::new(watchdog)), clock: None, overdue_items: 0 }
    }
}

impl<S: Stream, F, E> Stream for StallGuard<S, F>
where
    F: FnMut(&S::Item) -> E,
    E: IntoIterator<Item = Event>,
{
    type Item = Result<S::Item, Failure>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let mut this = self.project();
        let Some(watchdog) = this.watchdog else { return Poll::Ready(None) };
        let (started, timer) = this.clock.get_or_insert_with(|| {
            let now = Instant::now();
            (now, Box::pin(sleep_until(now)))
        });
        let last = loop {
            let now = started.elapsed();
            // Pending items are read before a stall is declared, but a flood of noise is not.
            let reads_first = watchdog.is_overdue(now) && *this.overdue_items < PENDING_EVENTS;
            let early = (!reads_first).then(|| step(watchdog, now));
            if !matches!(early, Some(Break(_))) {
                match this.items.as_mut().poll_next(cx) {
                    Poll::Ready(Some(item)) => {
                        (this.describe)(&item).into_iter().for_each(|e| watchdog.observe(&e, now));
                        *this.overdue_items = if reads_first { *this.overdue_items + 1 } else { 0 };
                        return Poll::Ready(Some(Ok(item)));
                    }
                    Poll::Ready(None) => break None,
                    Poll::Pending => {}
                }
            }
            match early.unwrap_or_else(|| step(watchdog, now)) {
                Break(failure) => break failure.map(Err),
                Continue(None) => return Poll::Pending,
                Continue(Some(until)) => {
                    timer.as_mut().reset(*started + until);
                    std::task::ready!(timer.as_mut().poll(cx));
                }
            }
        };
        *this.watchdog = None;
        Poll::Ready(last)
    }
}

/// How the stream ends, or when to look again. There is no process, so no probe finds work.
fn step(watchdog: &mut Watchdog, now: Duration) -> ControlFlow<Option<Failure>, Option<Duration>> {
    loop {
        match watchdog.step(now) {
            Action::Stop(result) => return Break(result.err()),
            Action::Wait { until } => return Continue(until),
            Action::Repeating { .. } | Action::Nudge | Action::StopTools { .. } => {}
            Action::Probe { .. } => watchdog.probed(&Activity::default(), now),
            Action::Inspect => watchdog.inspected(Inspection::default(), now),
        }
    }
}

impl<S, F> fmt::Debug for StallGuard<S, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StallGuard").finish_non_exhaustive()
    }
}
