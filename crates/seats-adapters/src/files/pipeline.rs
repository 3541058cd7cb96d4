//! The pipeline file, and the pipeline that it describes.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seats_core::pipeline::Phase;
use seats_core::pipeline::{
    GrantSpec, PacketSpec, PhaseSpec, Pipeline, PipelineError, Plan, Workspace, journal_folder,
};
use seats_core::{Journal, SettingError, Task, Window, state_folder, unblock};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::toml_file::{FileError, TomlFile};
use crate::git::GitWorkspace;
use crate::git::real_path;
use crate::spec::{AgentSpec, WorkerSpec};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(2);
const WORKER: &[&str] = &["worker"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    state: Option<PathBuf>,
    interval: Option<Window>,
    packet: PacketSpec,
    #[serde(default)]
    grant: GrantSpec,
    /// [`TomlFile::worker`] reads it.
    #[serde(rename = "worker")]
    _worker: IgnoredAny,
    phase: Vec<PhaseSpec>,
}

/// A file of `seats pipeline` that has been read and checked.
///
/// ```no_run
/// # use seats_adapters::PipelineFile;
/// # use seats_core::Journal;
/// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
/// let file = PipelineFile::read("pipeline.toml").await?;
/// let (journal, interval) = (Journal::open(file.state_folder()).await?, file.interval());
/// let report = file.into_pipeline(journal)?.run(interval, |_| {}).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct PipelineFile {
    path: PathBuf,
    is_in_work_tree: bool,
    packet: String,
    state: PathBuf,
    interval: Duration,
    plan: Plan,
    workspace: GitWorkspace,
    worker: WorkerSpec,
    fallback: Option<AgentSpec>,
    template: Task,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Work,
    Inspect,
    Halt,
}

impl PipelineFile {
    /// Reads the file, and checks it and its repository. It creates no file and starts no worker.
    pub async fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        Self::parse(&TomlFile::read(path).await?).await
    }

    /// The same, for a file that has been read.
    pub async fn parse(file: &TomlFile) -> Result<Self, FileError> {
        Self::parse_for(Purpose::Work, file).await
    }

    /// The same, for a pipeline that is only to be read, answered or resumed, and never ticked. The
    /// files that its options name may be unusable, as when a person's shell lacks their variables.
    pub async fn parse_to_inspect(file: &TomlFile) -> Result<Self, FileError> {
        Self::parse_for(Purpose::Inspect, file).await
    }

    /// The same, for a pipeline that is only to be [halted](Pipeline::halt). The repository is not
    /// checked, since a worker that has broken it must still be stopped.
    pub async fn parse_to_halt(file: &TomlFile) -> Result<Self, FileError> {
        Self::parse_for(Purpose::Halt, file).await
    }

    async fn parse_for(purpose: Purpose, file: &TomlFile) -> Result<Self, FileError> {
        let tables: Tables = file.parse()?;
        let worker = file.worker(WORKER, &[])?;
        let bad_setting = |error| file.bad_setting(WORKER, &error);
        worker.check_for_pipeline().map_err(bad_setting)?;
        let fallback = worker.fallback().map_err(bad_setting)?;
        let plan = tables.plan(file)?;
        let interval = tables.interval.map_or(Some(DEFAULT_INTERVAL), Window::get);
        let interval =
            interval.ok_or_else(|| file.mistake(&["interval"], "the interval cannot be off"))?;
        let (state, workspace) = tables.open_folders(file, purpose).await?;
        let is_in_reach = async |path| {
            workspace.is_in_reach(path).await.map_err(|error| file.mistake(&[], error))
        };
        let is_in_work_tree = is_in_reach(file.path()).await?;
        if let (Purpose::Work, Some(servers)) = (purpose, &worker.options.mcp)
            && is_in_reach(servers).await?
        {
            let problem = "must be outside the repository, since it names programs to start";
            return Err(bad_setting(SettingError::new("mcp", problem)));
        }
        let template = match purpose {
            Purpose::Work => worker.options.apply(Task::default()).await.map_err(bad_setting)?,
            // Here it only tells which credentials to conceal.
            Purpose::Inspect => worker.options.apply(Task::default()).await.unwrap_or_default(),
            Purpose::Halt => Task::default(),
        };
        let packet = tables.packet.id;
        Ok(Self {
            path: file.path().to_owned(),
            is_in_work_tree,
            packet,
            state,
            interval,
            plan,
            workspace,
            worker,
            fallback,
            template,
        })
    }

    /// The file's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file lies in the repository, where the worker may be able to edit it. If so, read
    /// it only once, or check that its [text](TomlFile::text) is still the same.
    pub fn is_in_work_tree(&self) -> bool {
        self.is_in_work_tree
    }

    /// The packet's id.
    pub fn packet(&self) -> &str {
        &self.packet
    }

    /// The folder of the pipeline's [`Journal`].
    pub fn state_folder(&self) -> &Path {
        &self.state
    }

    /// The time between ticks, for [`Pipeline::run`].
    pub fn interval(&self) -> Duration {
        self.interval
    }

    /// The pipeline, with its worker, fallback, options and policy.
    pub fn into_pipeline(self, journal: Journal) -> Result<Pipeline, PipelineError> {
        let worker = self.worker.agent.adapter(Some(self.workspace.folder()));
        let mut pipeline = Pipeline::new(self.plan, self.workspace, journal, worker)?;
        if let Some(fallback) = self.fallback {
            pipeline = pipeline.fallback(fallback.adapter(None));
        }
        Ok(pipeline.template(self.template).policy(self.worker.settings.policy()))
    }
}

impl Tables {
    fn plan(&self, file: &TomlFile) -> Result<Plan, FileError> {
        let plan = Plan::from_specs(&self.packet, &self.grant, &self.phase);
        let Err(error) = plan.check() else { return Ok(plan) };
        if self.outline().check().is_ok() {
            self.check_each_part(file)?;
        }
        Err(file.mistake(&[], error))
    }

    /// Finds the line at fault, by checking a plan that has only one of the file's parts at a time.
    fn check_each_part(&self, file: &TomlFile) -> Result<(), FileError> {
        let Self { packet, grant, .. } = self;
        let check =
            |keys: &[&str], trial: Plan| trial.check().map_err(|error| file.mistake(keys, error));
        let bare = || Plan::new(&packet.id, "");
        let trial = || bare().phase(Phase::new("trial", ""));
        let check_rules = |key, rules: &[String], set: fn(Plan, [String; 1]) -> Plan| {
            rules.iter().enumerate().try_for_each(|(index, rule)| {
                check(&["grant", key, &index.to_string()], set(trial(), [rule.clone()]))
            })
        };

        check(&["packet", "id"], trial())?;
        check_rules("allow", &grant.allow, Plan::allow)?;
        check_rules("prohibited", &grant.prohibited, Plan::prohibited)?;
        check_rules("write", grant.write.as_deref().unwrap_or_default(), Plan::write)?;
        let mut ids = HashSet::new();
        for (index, PhaseSpec { id, prompt, gates, .. }) in self.phase.iter().enumerate() {
            let keys = ["phase", &index.to_string(), "id"];
            if !ids.insert(id) {
                return Err(file.mistake(&keys, format_args!("duplicate phase id `{id}`")));
            }
            check(&keys, bare().phase(gates.iter().fold(Phase::new(id, prompt), Phase::gate)))?;
        }
        Ok(())
    }

    /// A plan with as many parts, so that too many are not tried one by one.
    fn outline(&self) -> Plan {
        let GrantSpec { allow, write, prohibited, .. } = &self.grant;
        let rules = allow.iter().chain(write.iter().flatten()).chain(prohibited).map(|_| "trial");
        let phases = (0..self.phase.len()).map(|number| Phase::new(number.to_string(), ""));
        phases.fold(Plan::new("trial", "").allow(rules), Plan::phase)
    }

    /// The state folder, and the repository.
    async fn open_folders(
        &self,
        file: &TomlFile,
        purpose: Purpose,
    ) -> Result<(PathBuf, GitWorkspace), FileError> {
        let given = file.resolve(&self.packet.repository);
        let bad_repository = |error: io::Error| {
            let problem = format!("cannot use the repository `{}`: {error}", given.display());
            file.mistake(&["packet", "repository"], problem)
        };
        let (repository, state) = (given.clone(), self.state.as_ref().map(|it| file.resolve(it)));
        let follow_links = move || {
            let repository = match purpose {
                Purpose::Work | Purpose::Inspect => repository.canonicalize()?,
                Purpose::Halt => real_path(&repository),
            };
            let state = state.or_else(|| Some(journal_folder(&state_folder()?, &repository)));
            Ok::<_, io::Error>((repository, state.as_deref().map(real_path)))
        };
        let (repository, state) = unblock(follow_links).await.flatten().map_err(bad_repository)?;
        let state =
            state.ok_or_else(|| file.mistake(&[], "there is no home folder; set `state`"))?;
        // Checked before the journal is opened, which would leave files there.
        if state.starts_with(&repository) {
            let problem = "`state` must name a folder outside the repository";
            return Err(file.mistake(&["state"], problem));
        }
        let snapshots = state.join("snapshots");
        let workspace = match purpose {
            Purpose::Work | Purpose::Inspect => GitWorkspace::open(&repository, snapshots).await,
            Purpose::Halt => GitWorkspace::unchecked(repository, snapshots).await,
        };
        Ok((state, workspace.map_err(bad_repository)?))
    }
}
