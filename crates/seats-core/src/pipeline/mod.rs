//! A packet of work in phases, which survives the crash of whatever supervises it.
//!
//! A [`Pipeline`] moves by ticks. Each observes, classifies, writes its decision to the
//! [`Journal`], and takes at most one action. A phase is done only with a valid receipt from its
//! worker, a clean scope and passing gates.
//!
//! ```no_run
//! # use seats_core::pipeline::{Phase, Pipeline, Plan, Workspace};
//! # use seats_core::{Adapter, Journal};
//! # use std::time::Duration;
//! # async fn example(repository: impl Workspace + 'static, codex: impl Adapter + 'static)
//! # -> Result<(), Box<dyn std::error::Error>> {
//! let plan = Plan::new("retries", "Add retries to the client")
//!     .allow(["cargo test"])
//!     .write(["src/**", "tests/**"])
//!     .phase(Phase::new("impl", "Write the failing test, then the code").gate("cargo test"))
//!     .phase(Phase::new("review", "Review the change, and mend it").gate("cargo test"));
//! let pipeline = Pipeline::new(plan, repository, Journal::open("state").await?, codex)?;
//!
//! let report = pipeline.run(Duration::from_secs(2), |report| println!("{}", report.state)).await?;
//! # Ok(())
//! # }
//! ```

mod action;
mod brief;
mod decide;
mod departure;
mod error;
mod pace;
mod people;
mod plan;
mod progress;
mod question;
mod receipt;
mod relay;
mod report;
mod runner;
mod scope;
mod spec;
mod store;
mod tick;
#[cfg(feature = "turns")]
mod turn_log;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io};

use tokio::sync::Notify;
use tokio::task::AbortHandle;

pub use self::action::TickAction;
pub use self::error::PipelineError;
use self::pace::Pace;
pub use self::plan::{Phase, Plan};
use self::progress::{Intent, PhaseProgress, Progress, Work};
pub use self::question::Question;
pub use self::report::{GateRun, History, PhaseReport, Report, Tick};
pub use self::spec::{GrantSpec, PacketSpec, PhaseSpec};
use self::store::{Role, Store};
pub use self::workspace::{Change, Reservation, Workspace};
use crate::contract::adapter::Adapter;
use crate::contract::grant::Grant;
use crate::contract::secrets::Secrets;
use crate::contract::state::State;
use crate::contract::task::Task;
use crate::contract::task_check::check_options;
use crate::decide::classifier::{Classifier, Precedence};
use crate::decide::policy::StallPolicy;
use crate::live_runs::Listing;
use crate::support::blocking::unblock;
use crate::support::journal::{Journal, sha256};
use crate::support::panics::lock;

/// How soon to look again at something that another process is about to change.
const RECHECK: Duration = Duration::from_millis(20);

/// How long a runner may take to claim its job, and a job to go beyond its grace period.
const PATIENCE: Duration = Duration::from_secs(30);

/// A plan, and the means to carry it out. All its state is in the journal, so any process that
/// builds the same pipeline can carry on with it.
#[derive(Clone)]
pub struct Pipeline {
    plan: Arc<Plan>,
    approved: Grant,
    writable: Grant,
    workspace: Arc<dyn Workspace>,
    store: Store,
    worker: Arc<dyn Adapter>,
    fallback: Option<Arc<dyn Adapter>>,
    template: Task,
    policy: StallPolicy,
    classifier: Arc<dyn Classifier>,
    launcher: Option<Arc<dyn Fn() -> io::Result<()> + Send + Sync>>,
    #[cfg(feature = "turns")]
    turn_log: Option<(crate::turns::TurnLog, crate::turns::Seat)>,
    listing: Option<Listing>,
    own_runner: Arc<Mutex<Option<AbortHandle>>>,
    /// A runner in this process has journalled something.
    news: Arc<Notify>,
    /// A runner in this process has had an event from its job, or has seen the progress change.
    has_heard: Arc<AtomicBool>,
}

impl Pipeline {
    /// Checks the plan, and starts nothing. The journal must be outside the work tree.
    pub fn new(
        plan: Plan,
        workspace: impl Workspace + 'static,
        journal: Journal,
        worker: impl Adapter + 'static,
    ) -> Result<Self, PipelineError> {
        let (approved, writable) = plan.grants()?;
        if journal.folder().is_some_and(|folder| folder.starts_with(workspace.folder())) {
            let problem =
                "the state folder must be outside the repository, out of the worker's way";
            return Err(PipelineError::Plan(problem.to_owned()));
        }
        Ok(Self {
            store: Store::new(journal, plan.packet.clone()),
            plan: Arc::new(plan),
            approved,
            writable,
            workspace: Arc::new(workspace),
            worker: Arc::new(worker),
            fallback: None,
            template: Task::default(),
            policy: StallPolicy::default(),
            classifier: Arc::new(Precedence),
            launcher: None,
            #[cfg(feature = "turns")]
            turn_log: None,
            listing: None,
            own_runner: Arc::default(),
            news: Arc::default(),
            has_heard: Arc::default(),
        })
    }

    /// Puts its workers on a [list of live runs](crate::live_runs), and its gates as `SEAT.gate`.
    /// A list that is in the work tree is not used, since its files would be out of scope.
    #[must_use]
    pub fn listed(self, listing: Listing) -> Self {
        Self { listing: Some(listing).filter(|it| !it.is_in(self.workspace.folder())), ..self }
    }

    /// Sets the windows and wall clock of each attempt and each gate, and the caps of each attempt.
    /// Its nudge and retries do not apply: a pipeline always nudges once and restarts once.
    #[must_use]
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self { policy: policy.nudge(false).retries(0), ..self }
    }

    /// Sets the variables, secrets and options of each worker, also after a restart or a hand-off.
    /// Gates get none of them. The task's prompt, folder, grant and conversation are not used.
    ///
    /// If the worker or the fallback cannot honour an option, the pipeline does not begin. A plan
    /// that the worker [proposes](Task::planning_first) waits for a person.
    #[must_use]
    pub fn template(self, task: Task) -> Self {
        Self { template: task.in_new_conversation(), ..self }
    }

    /// Sets the agent that takes over a phase, once, after a provider failure.
    #[must_use]
    pub fn fallback(self, adapter: impl Adapter + 'static) -> Self {
        Self { fallback: Some(Arc::new(adapter)), ..self }
    }

    /// Replaces [`Precedence`] in ticks. It cannot finish a phase that lacks a valid receipt or
    /// passing gates. Nor can it overlook a change outside the scope, or a worker that is gone.
    #[must_use]
    pub fn classifier(self, classifier: impl Classifier + 'static) -> Self {
        Self { classifier: Arc::new(classifier), ..self }
    }

    /// Gives each job to another process, so that it outlives this one, as under cron.
    ///
    /// `launch` starts a process that builds the same pipeline and calls [`serve`](Self::serve).
    /// By default the runner is a task on the present runtime.
    #[must_use]
    pub fn detach_with(self, launch: impl Fn() -> io::Result<()> + Send + Sync + 'static) -> Self {
        Self { launcher: Some(Arc::new(launch)), ..self }
    }

    /// Ticks until the pipeline is done or needs a person, and shows each tick's report to `watch`.
    ///
    /// It ticks every `interval`, and sooner when its worker has news. While a job of its own says
    /// nothing and the journal does not change, the pauses double, up to 15 intervals.
    ///
    /// A worker that waits for an approval is left waiting: [`answer`](Self::answer) and run again,
    /// or [`halt`](Self::halt). Dropping the future ends a worker that this process owns.
    pub async fn run(
        &self,
        interval: Duration,
        watch: impl FnMut(&Report) + Send,
    ) -> Result<Report, PipelineError> {
        self.run_at(&mut Pace::new(self, interval), watch).await
    }

    /// Like [`run`](Self::run), but an approval does not end it: it waits for an
    /// [`answer`](Self::answer) from any task or process. Dropping the future during that wait
    /// leaves the worker waiting.
    pub async fn run_through_approvals(
        &self,
        interval: Duration,
        mut watch: impl FnMut(&Report) + Send,
    ) -> Result<Report, PipelineError> {
        let mut pace = Pace::new(self, interval);
        loop {
            let report = self.run_at(&mut pace, &mut watch).await?;
            if report.state != State::WaitingApproval {
                return Ok(report);
            }
            pace.pause().await?;
        }
    }

    async fn run_at(
        &self,
        pace: &mut Pace<'_>,
        mut watch: impl FnMut(&Report) + Send,
    ) -> Result<Report, PipelineError> {
        struct EndsRunner<'a>(Option<&'a Mutex<Option<AbortHandle>>>);

        impl Drop for EndsRunner<'_> {
            fn drop(&mut self) {
                self.0.and_then(|runner| lock(runner).take()).inspect(|runner| runner.abort());
            }
        }

        let mut if_cut_short = EndsRunner(Some(&self.own_runner));
        let mut loop_lock = None;
        loop {
            if loop_lock.is_none() {
                loop_lock = self.store.try_lock(Role::Loop).await?;
            }
            let report = self.tick().await?;
            watch(&report);
            if report.state == State::Done || report.has_stopped_short() {
                if_cut_short.0 = None;
                return Ok(report);
            }
            pace.pause().await?;
        }
    }

    /// What ticks have decided, and what gates have printed.
    pub async fn history(&self) -> Result<History, PipelineError> {
        Ok(self.store.history().await?)
    }

    fn agents(&self) -> impl Iterator<Item = &Arc<dyn Adapter>> {
        [&self.worker].into_iter().chain(&self.fallback)
    }

    /// The credentials that its agents and its gates can see.
    fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::in_environment();
        self.agents().for_each(|agent| secrets.add(Secrets::of(&**agent, &self.template)));
        secrets
    }

    async fn reserve_work_tree(&self) -> Result<Reservation, PipelineError> {
        let (name, locks) = (self.store.name(), self.store.locks_while_working());
        self.workspace.reserve(&name, &locks).await.map_err(PipelineError::Workspace)
    }

    /// Checks what can be checked before the first worker starts.
    async fn begin(&self) -> Result<Progress, PipelineError> {
        let trial = self.template.clone().with_prompt("a brief").in_folder(self.workspace.folder());
        for adapter in self.agents() {
            check_options(adapter, &trial).map_err(PipelineError::Worker)?;
            adapter.check(&trial).await.map_err(PipelineError::Worker)?;
        }
        let base = self.plan.base.as_deref().unwrap_or("HEAD");
        let base = self.workspace.resolve(base).await;
        let base = base.map_err(|error| PipelineError::Plan(format!("the base {error}")))?;
        let branch = self.check_branch(self.plan.branch.as_ref()).await?;
        Ok(self.fresh_progress(branch, base))
    }

    /// Returns the branch that is checked out.
    async fn check_branch(&self, wanted: Option<&String>) -> Result<Option<String>, PipelineError> {
        let branch = self.workspace.branch().await.map_err(PipelineError::Workspace)?;
        match wanted {
            Some(wanted) if branch.as_ref() != Some(wanted) => Err(PipelineError::Plan(format!(
                "the repository is not on the branch `{wanted}`; check it out first"
            ))),
            _ => Ok(branch),
        }
    }

    fn fresh_progress(&self, branch: Option<String>, base: String) -> Progress {
        Progress {
            repository: self.workspace.folder().to_string_lossy().into_owned(),
            branch,
            base,
            task: self.plan.task.clone(),
            rules: self.plan.rules.clone(),
            phases: self.plan.phases.clone(),
            finished: Vec::new(),
            intent: Intent::Ready(Work::Worker { note: None }),
            this_phase: PhaseProgress::default(),
            job: None,
            last_action: TickAction::None,
            warnings: Vec::new(),
        }
    }

    fn check_repository(&self, progress: &Progress) -> Result<(), PipelineError> {
        if progress.repository == self.workspace.folder().to_string_lossy() {
            return Ok(());
        }
        Err(PipelineError::Edited(format!(
            "the packet `{}` began in `{}`; give this one another id or state folder",
            self.plan.packet, progress.repository
        )))
    }

    fn check_unedited(&self, progress: &Progress) -> Result<(), PipelineError> {
        self.check_repository(progress)?;
        let Some(what) = progress.edit_in(&self.plan) else { return Ok(()) };
        Err(PipelineError::Edited(format!(
            "the {what} edited after the pipeline began; undo the edit, or resume to accept it"
        )))
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").field("store", &self.store).finish_non_exhaustive()
    }
}

/// Where `seats pipeline` keeps a repository's journal, within a
/// [state folder](crate::state_folder()). `repository` must be canonical.
pub fn journal_folder(state_folder: &Path, repository: &Path) -> PathBuf {
    let name = sha256(repository.as_os_str().as_encoded_bytes());
    state_folder.join(format!("pipelines/{name:.16}"))
}

/// Touches the work tree without blocking the runtime.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, PipelineError> {
    unblock(work).await.flatten().map_err(PipelineError::Workspace)
}
