//! The policy file, and the executor that it describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seats_adapters::{Command, PipelineFile, TomlFile};
use seats_core::executor::{Caps, Executor, Mode};
use seats_core::pipeline::Pipeline;
use seats_core::{Adapter, Journal, Task, Window, state_folder};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use super::command::CommandAction;
use crate::mistake::Mistake;

const MOST_ENTRIES: usize = 1000;
const ON_PIPELINES: [&str; 3] = ["nudge_pipeline", "interrupt_pipeline", "resume_pipeline"];
const ON_RUNS: [&str; 3] = ["nudge_run", "interrupt_run", "resume_run"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    state: Option<PathBuf>,
    #[serde(default)]
    action: BTreeMap<String, ActionTable>,
    #[serde(default)]
    pipeline: BTreeMap<String, PathBuf>,
    /// `seats supervise` reads these.
    #[serde(rename = "profile")]
    _profiles: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ActionTable {
    command: Option<Vec<String>>,
    description: Option<String>,
    per_batch: Option<u32>,
    per_day: Option<u32>,
    timeout: Option<Window>,
}

/// A policy file whose actions have been checked.
pub(super) struct Policy {
    file: TomlFile,
    state: PathBuf,
    actions: Vec<(String, Caps, Option<CommandAction>)>,
    pipelines: BTreeMap<String, PathBuf>,
}

impl Policy {
    pub(super) async fn read(path: &Path) -> Result<Self, Mistake> {
        let file = TomlFile::read(path).await?;
        let Tables { state, action: tables, pipeline: pipelines, .. } = file.parse()?;
        if tables.len().max(pipelines.len()) > MOST_ENTRIES {
            let problem =
                format!("a policy has at most {MOST_ENTRIES} actions, and as many pipelines");
            Err(file.mistake(&[], problem))?;
        }
        let mut actions = Vec::new();
        for (name, table) in &tables {
            let here = |problem: String| {
                file.mistake(&["action", name], format_args!("in [action.{name}], {problem}"))
            };
            let caps = table.caps(name).map_err(here)?;
            let command = table.command(file.resolve("")).await.map_err(here)?;
            if command.is_none() {
                table.check_built_in(name, !pipelines.is_empty()).map_err(here)?;
            }
            actions.push((name.clone(), caps, command));
        }
        let reaches_pipelines = (actions.iter())
            .any(|(name, _, command)| command.is_none() && ON_PIPELINES.contains(&name.as_str()));
        if let Some(name) = pipelines.keys().next().filter(|_| !reaches_pipelines) {
            let problem = "no action uses [pipeline]; add one such as [action.resume_pipeline]";
            Err(file.mistake(&["pipeline", name], problem))?;
        }
        let state = match state {
            Some(state) => file.resolve(state),
            None => {
                let name = Sha256::digest(path.canonicalize()?.as_os_str().as_encoded_bytes());
                let folder = state_folder().ok_or("there is no home folder; set `state`")?;
                folder.join(format!("executors/{name:.16x}"))
            }
        };
        Ok(Self { file, state, actions, pipelines })
    }

    /// True also if that cannot be told, so that opening it says why.
    pub(super) async fn has_journal(&self) -> bool {
        Journal::was_created(&self.state).await.unwrap_or(true)
    }

    pub(super) async fn open_journal(&self) -> Result<Journal, Mistake> {
        let opened = Journal::open(&self.state).await;
        Ok(opened.map_err(|error| format!("{}: {error}", self.state.display()))?)
    }

    pub(super) async fn executor(self, journal: Journal, mode: Mode) -> Result<Executor, Mistake> {
        let mut executor = Executor::new(journal, mode);
        for (name, caps, command) in self.actions {
            if let Some(command) = command {
                executor = executor.action(&name, command);
            }
            executor = executor.cap(name, caps);
        }
        for (name, path) in self.pipelines {
            let opened = open_pipeline(&self.file.resolve(path), mode).await;
            let here = |Mistake(problem)| self.file.mistake(&["pipeline", &name], problem);
            let pipeline = opened.map_err(here)?;
            executor.register_pipeline(name, pipeline);
        }
        Ok(executor)
    }
}

/// A preview only checks the pipeline, and leaves no journal behind.
async fn open_pipeline(path: &Path, mode: Mode) -> Result<Pipeline, Mistake> {
    let file = PipelineFile::read(path).await?;
    let journal = match mode {
        Mode::Apply => Journal::open(file.state_folder()).await?,
        _ => Journal::in_memory()?,
    };
    Ok(file.into_pipeline(journal)?)
}

impl ActionTable {
    fn caps(&self, name: &str) -> Result<Caps, String> {
        let is_plain_log = name == "log" && self.command.is_none();
        let unset = if is_plain_log { Caps::UNLIMITED } else { Caps::default() };
        let mut caps = self.per_day.map_or(unset, Caps::per_day);
        if let Some(most) = self.per_batch {
            caps = caps.per_batch(most);
        }
        match self.timeout.map(Window::get) {
            None => Ok(caps),
            Some(Some(limit)) => Ok(caps.time_limit(limit)),
            Some(None) => Err("the timeout cannot be off".to_owned()),
        }
    }

    async fn command(&self, folder: PathBuf) -> Result<Option<CommandAction>, String> {
        let Some(words) = &self.command else { return Ok(None) };
        let (program, args) = words.split_first().ok_or("`command` must name a program")?;
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let command = Command::new(program).args(args);
        let checked = command.check(&Task::default().in_folder(&folder)).await;
        checked.map_err(|failure| failure.detail().to_owned())?;
        let description = self.description.as_deref().unwrap_or("The host's own action.");
        Ok(Some(CommandAction { command, folder, description: description.to_owned() }))
    }

    fn check_built_in(&self, name: &str, has_pipelines: bool) -> Result<(), String> {
        let is_on_pipelines = ON_PIPELINES.contains(&name);
        let problem = if ON_RUNS.contains(&name) {
            "`command` is missing, and only a host that embeds seats has runs to reach"
        } else if name != "log" && !is_on_pipelines {
            "`command` is missing"
        } else if is_on_pipelines && !has_pipelines {
            "there is no pipeline to act on; name its file under [pipeline]"
        } else if self.description.is_some() {
            "`description` has no effect, since a built-in action describes itself"
        } else {
            return Ok(());
        };
        Err(problem.to_owned())
    }
}
