//! One call that runs a turn, with everything that goes before and after it.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::line::{Seat, TurnLine, TurnOutcome};
use super::log::{TurnLog, append_line};
use super::notice::{Acknowledgement, Channel, Notice};
use super::overrides::{Overrides, VariableError};
use super::pending::{Pending, Write};
use super::trouble::Troubles;
use super::turn::{Entry, Turn};
use super::{bare, preflight, stored};
use crate::contract::adapter::Adapter;
use crate::contract::failure::{Failure, FailureKind};
use crate::contract::record::Record;
use crate::contract::secrets::Secrets;
use crate::contract::task::Task;
use crate::decide::policy::StallPolicy;
use crate::supervise::Run;
use crate::support::window::Window;

/// Added to the host's budget to give the wall clock. The host's own limit should end a turn first,
/// and the wall clock is a backstop.
const BUDGET_MARGIN: Duration = Duration::from_secs(60);
const HOSTS_HEAD_START: Duration = Duration::from_secs(1);

/// Runs the turns of a host's own loop, supervised only if its switch is on.
///
/// See the [module's example](super).
#[derive(Clone, Default)]
pub struct TurnRunner {
    is_on: bool,
    policy: StallPolicy,
    budget: Option<Duration>,
    overrides: Overrides,
    log: Option<TurnLog>,
    record_file: Option<PathBuf>,
    summary_file: Option<PathBuf>,
    credentials: Option<Vec<String>>,
    acknowledgement: Option<Channel<Acknowledgement>>,
    channels: Vec<Channel<Notice>>,
    troubles: Troubles,
}

impl TurnRunner {
    /// A runner with the switch on or off, which reads no variable and has no log until given one.
    pub fn new(is_on: bool) -> Self {
        Self { is_on, ..Self::default() }
    }

    /// On only if `SEATS_SUPERVISE_RUNS` is exactly `1`. Pass it [`std::env::vars_os`].
    ///
    /// `SEATS_STALL`, `SEATS_STALL_<AGENT>`, `SEATS_GRACE` and `SEATS_TURN_LOG_DIR` then override
    /// what the host sets, and the log defaults to [the state folder](TurnLog::in_state_folder).
    pub fn from_env(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Result<Self, VariableError> {
        let read = Overrides::read(variables.into_iter().map(|(n, v)| (n.into(), v.into())))?;
        Ok(Self { is_on: read.is_some(), overrides: read.unwrap_or_default(), ..Self::default() })
    }

    /// Whether turns are supervised.
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Sets the windows, caps and recovery.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Tells the runner the host's own time limit for a turn. The wall clock is then that plus 60
    /// seconds.
    #[must_use]
    pub fn turn_budget(self, budget: Duration) -> Self {
        Self { budget: Some(budget), ..self }
    }

    /// Sets the turn log.
    #[must_use]
    pub fn log(self, log: TurnLog) -> Self {
        Self { log: Some(log), ..self }
    }

    /// Appends each run's record to this file as a line of JSON, with its seat and without its
    /// reply or output.
    #[must_use]
    pub fn record_to(self, file: impl Into<PathBuf>) -> Self {
        Self { record_file: Some(file.into()), ..self }
    }

    /// Appends each run's record as Markdown to this file, such as the one that
    /// `GITHUB_STEP_SUMMARY` names.
    #[must_use]
    pub fn summarise_to(self, file: impl Into<PathBuf>) -> Self {
        Self { summary_file: Some(file.into()), ..self }
    }

    /// Checks the program and its version before any work, and that exactly one of these variables
    /// is set for the worker. An empty list skips the check of variables.
    #[must_use]
    pub fn preflight(self, credentials: &[&str]) -> Self {
        let mut names: Vec<_> = credentials.iter().map(|name| (*name).to_owned()).collect();
        names.sort();
        names.dedup();
        Self { credentials: Some(names), ..self }
    }

    /// Announces each run before it starts. If that fails, the run goes on.
    #[must_use]
    pub fn acknowledge(self, channel: Channel<Acknowledgement>) -> Self {
        Self { acknowledgement: Some(channel), ..self }
    }

    /// Adds a channel for notices of runs that do not finish. Channels are tried in order, until
    /// one works.
    #[must_use]
    pub fn notify(mut self, channel: Channel<Notice>) -> Self {
        self.channels.push(channel);
        self
    }

    /// Sets a function that is told when a write or a channel fails. Such failures are otherwise
    /// only `tracing` warnings.
    #[must_use]
    pub fn on_trouble(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { troubles: Troubles(Some(Arc::new(listener))), ..self }
    }

    /// Runs one turn. A failure has been logged, recorded and announced by the time it is returned.
    /// If the future is dropped, the run is logged and recorded as cancelled, and not announced.
    /// But if its [budget](Self::turn_budget) was already spent, it is logged and recorded as a
    /// `timeout`, and is announced. A run that had ended by then keeps its own record and notice.
    ///
    /// With the switch off, the adapter gets the task untouched, no window applies, a failure is
    /// the adapter's own, and nothing is written or sent.
    pub async fn run(
        &self,
        seat: impl Into<Seat>,
        adapter: &dyn Adapter,
        task: Task,
    ) -> Result<Turn, Failure> {
        if !self.is_on {
            let task = self.policy.applied_to(task);
            return Ok(Turn { reply: bare::run(adapter, task).await?, entry: Entry::default() });
        }
        let timeout = self.budget.map(|budget| budget.saturating_add(BUDGET_MARGIN));
        let mut policy = self.policy.clone();
        if let Some(timeout) = timeout {
            policy = policy.timeout(timeout);
        }
        let run = Run::new(adapter, task).policy(self.overrides.apply(policy, adapter.name()));
        self.supervise(seat, run).await.1
    }

    /// Like [`run`](Self::run), but takes a [`Run`] that the host has built, and also returns its
    /// record. That run is supervised under its own policy, whatever the switch says. It fails at
    /// once if its fallback cannot start.
    pub async fn supervise(
        &self,
        seat: impl Into<Seat>,
        mut run: Run<'_>,
    ) -> (Record, Result<Turn, Failure>) {
        let (seat, began) = (seat.into(), Instant::now());
        run.task = run.policy.applied_to(run.task);
        let secrets = self.learn_secrets(&mut run);
        let record = run.unstarted(Failure::cancelled(), Duration::ZERO);
        let mut if_dropped = Unfinished {
            runner: self,
            seat: &seat,
            secrets: &secrets,
            began,
            record: Some(record),
        };
        let prepared = tokio::select! {
            biased;
            () = run.cancelled() => Err(Failure::cancelled()),
            prepared = self.prepare(&seat, &run, &secrets) => prepared,
        };
        let record = match prepared {
            Err(refusal) => {
                // The run still ends by itself, so that its transcript gets the record.
                run.refusal = Some(refusal.map_detail(|detail| secrets.conceal(detail)));
                Record { duration: began.elapsed(), ..run.supervise().await }
            }
            Ok(()) => {
                if_dropped.record.iter_mut().for_each(|record| record.attempts = 1);
                run.supervise().await
            }
        };
        if_dropped.record = None;
        let turn = match record.failure.clone() {
            Some(failure) => Err(failure),
            None => {
                let line = TurnLine::of(&record, &seat, TurnOutcome::ReplyLost);
                let entry = self.turn_log().map(|log| (log, line, self.troubles.clone()));
                Ok(Turn { reply: record.reply.clone().unwrap_or_default(), entry: Entry(entry) })
            }
        };
        self.pending(&record, &seat, &secrets).finish().await;
        (record, turn)
    }

    /// A listed credential is a secret whatever its name.
    fn learn_secrets(&self, run: &mut Run<'_>) -> Secrets {
        let listed = self.credentials.as_deref().unwrap_or_default();
        let environment = Secrets::environment(&*run.adapter, &run.task).into_iter();
        let values = environment.filter(|(name, _)| listed.iter().any(|wanted| name == &**wanted));
        run.task.secrets.extend(values.filter_map(|(_, value)| value.into_string().ok()));
        Secrets::of(&*run.adapter, &run.task)
    }

    async fn prepare(&self, seat: &Seat, run: &Run<'_>, secrets: &Secrets) -> Result<(), Failure> {
        if let Some(credentials) = &self.credentials {
            preflight::check(&*run.adapter, &run.task, credentials).await?;
        }
        if let Some(fallback) = &run.fallback {
            preflight::check_fallback(&**fallback, &run.task).await?;
        }
        if let Some(channel) = &self.acknowledgement {
            let run_id = run.handle().run_id().to_owned();
            let sent =
                channel.send(Acknowledgement { seat: seat.name.clone(), run_id }, secrets).await;
            self.troubles.check("acknowledge the run", sent);
        }
        Ok(())
    }

    fn turn_log(&self) -> Option<TurnLog> {
        [&self.overrides.log, &self.log, &self.overrides.default_log]
            .into_iter()
            .flatten()
            .next()
            .cloned()
    }

    /// The stored forms of the record, and for a run that failed, its line and its notice.
    fn pending(&self, record: &Record, seat: &Seat, secrets: &Secrets) -> Pending {
        let mut writes = VecDeque::<Write>::new();
        let line = TurnLine::of(record, seat, TurnOutcome::of(record));
        // A run that never spawned is not a turn.
        if let Some(log) =
            self.turn_log().filter(|_| record.failure.is_some() && record.attempts > 0)
        {
            let line = line.clone();
            writes.push_back(("write the turn log", Box::new(move || log.append(&line))));
        }
        if let Some(file) = self.record_file.clone() {
            let json = stored::json(record, seat);
            writes.push_back(("write the record", Box::new(move || append_line(&file, json?))));
        }
        if let Some(file) = self.summary_file.clone() {
            let text = stored::markdown(record, seat);
            writes.push_back(("write the job summary", Box::new(move || append_line(&file, text))));
        }
        let notice = record.failure.clone().map(|failure| {
            let (runner, secrets) = (self.clone(), secrets.clone());
            let notice = Notice { line, failure, failed_channels: Vec::new() };
            async move { runner.announce(notice, &secrets).await }.boxed()
        });
        Pending { writes, notice, troubles: self.troubles.clone() }
    }

    async fn announce(&self, mut notice: Notice, secrets: &Secrets) {
        for channel in &self.channels {
            let Err(why) = channel.send(notice.clone(), secrets).await else { return };
            self.troubles.check(&format!("send the notice by {}", channel.name), Err(&why));
            notice.failed_channels.push((channel.name.clone(), why));
        }
    }
}

/// Logs and records a run whose future is dropped, for example by the host's own time limit.
struct Unfinished<'a> {
    runner: &'a TurnRunner,
    seat: &'a Seat,
    secrets: &'a Secrets,
    began: Instant,
    record: Option<Record>,
}

impl Unfinished<'_> {
    /// The failure, if it was the host's limit that ended the run.
    fn overrun(&self) -> Option<Failure> {
        let budget = self.runner.budget?;
        // The host's clock began a little earlier.
        let is_spent = self.began.elapsed() >= budget - HOSTS_HEAD_START.min(budget / 10);
        let detail = format!("the host's turn budget of {} ran out", Window::from(budget));
        is_spent.then(|| Failure::new(FailureKind::Timeout, detail))
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        let Some(record) = self.record.take() else { return };
        let overrun = self.overrun();
        let record = Record { duration: self.began.elapsed(), ..record };
        let record = record.with_failure(overrun.clone().unwrap_or_else(Failure::cancelled));
        let mut pending = self.runner.pending(&record, self.seat, self.secrets);
        // A host that drops a run within its budget means to, and needs no notice.
        pending.notice.take_if(|_| overrun.is_none());
        drop(pending);
    }
}

impl fmt::Debug for TurnRunner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnRunner")
            .field("is_on", &self.is_on)
            .field("policy", &self.policy)
            .field("channels", &self.channels)
            .finish_non_exhaustive()
    }
}
