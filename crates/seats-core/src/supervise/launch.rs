//! Checks an attempt, and gets it a worker within the start-up window.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::active_run::ActiveRun;
use super::alarm;
use super::handle::Urgency;
use super::status::RunPhase;
use crate::contract::adapter::{Adapter, Attempt, Capability, Control, Worker};
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::observation::Wait;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::contract::task_check::{check_fallback, check_options};
use crate::support::panics;
use crate::support::window::Window;

/// A start that is given up on gets this long to yield a worker that can be stopped in order.
const LATE_START: Duration = Duration::from_secs(1);

pub(super) enum Launch {
    Started(Box<dyn Worker>),
    /// The conversation's idle worker has been given the turn.
    Warm(Box<dyn Worker>),
    Refused(Failure),
    /// The run could not wait for the start. The worker is here if it came just afterwards.
    GivenUp(Failure, Option<Box<dyn Worker>>),
}

impl ActiveRun {
    pub(super) async fn launch(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        attempt: &Attempt,
    ) -> Launch {
        let (task, window) =
            (&attempt.task, self.policy.window(Wait::Startup, adapter.visibility()));
        self.enter(RunPhase::Starting, window, None);
        let mut given_up = pin!(self.give_up_after(window));
        if let Err(failure) = self.check_until(&mut given_up, adapter, fallback, task).await {
            return Launch::Refused(failure);
        }
        if self.turn.is_some() {
            let may_be_warm = attempt.stays_warm && !adapter.needs_new_worker(task);
            match self.take_idle_worker(may_be_warm.then_some(attempt)).await {
                Ok(Some(mut worker)) => {
                    let (prompt, images) = (task.prompt().into(), task.images().into());
                    worker.control(Control::NextTurn { prompt, images });
                    return Launch::Warm(worker);
                }
                // The time that the last worker took to stop is not the new one's.
                Ok(None) => given_up.set(self.give_up_after(window)),
                Err(failure) => return Launch::Refused(failure),
            }
        }
        let mut start = adapter.start(attempt);
        tokio::select! {
            biased;
            started = &mut start => started.map_or_else(Launch::Refused, Launch::Started),
            failure = given_up => {
                let late = timeout(LATE_START, start).await;
                Launch::GivenUp(failure, late.ok().and_then(Result::ok))
            }
        }
    }

    /// The checks of a launch, for a run that must wait before it.
    pub(super) async fn check_before_waiting(
        &mut self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        task: &Task,
    ) -> Result<(), Failure> {
        let checked = panics::catch_async(async {
            let window = self.policy.window(Wait::Startup, adapter.visibility());
            self.check_until(self.give_up_after(window), adapter, fallback, task).await
        });
        let checked = checked.await.map_err(Failure::panicked).flatten();
        checked.map_err(|why| why.map_detail(|detail| Secrets::of(adapter, task).conceal(detail)))
    }

    /// The conversation's idle worker, if it fits the attempt. Otherwise it is stopped first.
    async fn take_idle_worker(
        &mut self,
        attempt: Option<&Attempt>,
    ) -> Result<Option<Box<dyn Worker>>, Failure> {
        let given_up = self.give_up_after(None);
        let Some(turn) = &mut self.turn else { return Ok(None) };
        let taken = tokio::select! {
            biased;
            failure = given_up => return Err(failure),
            taken = turn.take_worker(attempt) => taken,
        };
        if turn.may_be_running() {
            let detail = "an earlier turn's worker may still be running; once it has ended, \
                          resume in a new conversation";
            return Err(Failure::new(FailureKind::Adapter, detail));
        }
        Ok(taken.and_then(Result::ok))
    }

    fn give_up_after(&self, window: Option<Duration>) -> impl Future<Output = Failure> + use<> {
        let timed_out = self.policy.timed_out();
        let cancelled = self.host.asked_to(Urgency::Cancel);
        let deadline = self.policy.timeout.get().map(|limit| self.began + self.paused + limit);
        async move {
            tokio::select! {
                biased;
                () = cancelled => Failure::cancelled(),
                () = alarm(deadline) => timed_out,
                () = alarm(window.map(|window| Instant::now() + window)) => {
                    let window = Window::from(window.unwrap_or_default());
                    let detail = format!("the adapter did not start a worker within {window}");
                    Failure::new(FailureKind::Stuck, detail)
                }
            }
        }
    }

    /// The fallback is checked only before the first attempt.
    async fn check_until(
        &self,
        given_up: impl Future<Output = Failure>,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        task: &Task,
    ) -> Result<(), Failure> {
        let fallback = fallback.filter(|_| self.record.attempts == 0);
        tokio::select! {
            biased;
            failure = given_up => Err(failure),
            checked = self.check(adapter, fallback, task) => checked,
        }
    }

    async fn check(
        &self,
        adapter: &dyn Adapter,
        fallback: Option<&dyn Adapter>,
        task: &Task,
    ) -> Result<(), Failure> {
        let unsupported = |what: String| {
            Err(Failure::new(FailureKind::Unsupported, format!("{} cannot {what}", adapter.name())))
        };
        if task.conversation_id().is_some() && !adapter.supports(Capability::Resume) {
            return unsupported("resume a conversation".to_owned());
        }
        if let Some((_, what)) = self.policy.caps().find(|(cap, _)| !adapter.supports(*cap)) {
            return unsupported(format!("measure {what} as it goes; remove that cap"));
        }
        let mut agents = [adapter].into_iter().chain(fallback).filter(|_| self.policy.stop_tools);
        if let Some(unable) = agents.find(|agent| !agent.supports(Capability::StopTools)) {
            let detail = format!("{} cannot stop a tool and go on with its turn", unable.name());
            return Err(Failure::new(FailureKind::Unsupported, detail));
        }
        check_options(adapter, task)?;
        if let Some(fallback) = fallback {
            check_fallback(fallback, task).await?;
        }
        self.recovery.check_budget()?;
        adapter.check(task).await?;
        if self.host.is_cancelled() { Err(Failure::cancelled()) } else { Ok(()) }
    }
}
