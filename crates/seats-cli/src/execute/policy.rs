//! The policy file, and the executor that it describes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use seats_adapters::Command;
use seats_core::executor::{Caps, Executor, Mode};
use seats_core::{Adapter, Journal, Task, Window, state_folder};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use toml::Spanned;

use super::command::CommandAction;
use crate::files::Typed;
use crate::mistake::Mistake;
use crate::pipeline;

const MOST_ENTRIES: usize = 1000;
const ON_PIPELINES: [&str; 3] = ["nudge_pipeline", "interrupt_pipeline", "resume_pipeline"];
const ON_RUNS: [&str; 3] = ["nudge_run", "interrupt_run", "resume_run"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    state: Option<PathBuf>,
    #[serde(default)]
    action: BTreeMap<Spanned<String>, ActionTable>,
    #[serde(default)]
    pipeline: BTreeMap<String, Spanned<PathBuf>>,
    /// `seats supervise` reads these.
    #[serde(rename = "profile")]
    _profiles: Option<toml::Table>,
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
    typed: Typed,
    state: PathBuf,
    actions: Vec<(String, Caps, Option<CommandAction>)>,
    pipelines: BTreeMap<String, Spanned<PathBuf>>,
}

impl Policy {
    pub(super) async fn read(path: &Path) -> Result<Self, Mistake> {
        let typed = Typed::read(path)?;
        let File { state, action: tables, pipeline: pipelines, .. } = typed.parse()?;
        if tables.len().max(pipelines.len()) > MOST_ENTRIES {
            let problem =
                format!("a policy has at most {MOST_ENTRIES} actions, and as many pipelines");
            Err(format!("{}: {problem}", typed.path.display()))?;
        }
        let mut actions = Vec::new();
        for (key, table) in tables {
            let name = key.get_ref();
            let here = |problem: String| {
                typed.mistake(key.span().start, format_args!("in [action.{name}], {problem}"))
            };
            let caps = table.caps(name).map_err(here)?;
            let command = table.command(typed.resolve("")).await.map_err(here)?;
            if command.is_none() {
                table.check_built_in(name, !pipelines.is_empty()).map_err(here)?;
            }
            actions.push((key.into_inner(), caps, command));
        }
        let reaches_pipelines = (actions.iter())
            .any(|(name, _, command)| command.is_none() && ON_PIPELINES.contains(&name.as_str()));
        if let Some(file) = pipelines.values().next().filter(|_| !reaches_pipelines) {
            let problem = "no action uses [pipeline]; add one such as [action.resume_pipeline]";
            return Err(typed.mistake(file.span().start, problem));
        }
        let state = match state {
            Some(state) => typed.resolve(state),
            None => {
                let name = Sha256::digest(path.canonicalize()?.as_os_str().as_encoded_bytes());
                let folder = state_folder().ok_or("there is no home folder; set `state`")?;
                folder.join(format!("executors/{name:.16x}"))
            }
        };
        Ok(Self { typed, state, actions, pipelines })
    }

    /// True also if that cannot be told, so that opening it says why.
    pub(super) fn has_journal(&self) -> bool {
        self.state.join("journal.sqlite").try_exists().unwrap_or(true)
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
        for (name, file) in self.pipelines {
            let path = self.typed.resolve(file.get_ref());
            let opened = pipeline::open(&path, mode == Mode::Apply).await;
            let here = |Mistake(problem)| self.typed.mistake(file.span().start, problem);
            executor.register_pipeline(name, opened.map_err(here)?);
        }
        Ok(executor)
    }
}

impl ActionTable {
    fn caps(&self, name: &str) -> Result<Caps, String> {
        let is_plain_log = name == "log" && self.command.is_none();
        let unset = if is_plain_log { Caps::UNLIMITED } else { Caps::default() };
        let caps = self.per_day.map_or(unset, Caps::per_day);
        let caps = self.per_batch.into_iter().fold(caps, Caps::per_batch);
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
