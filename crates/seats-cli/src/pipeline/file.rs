//! The pipeline file, and the pipeline that it describes.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use clap::{Args, FromArgMatches};
use seats_adapters::GitWorkspace;
use seats_core::pipeline::{Phase, Pipeline, PipelineError, Plan, Workspace, journal_folder};
use seats_core::{Journal, Window, state_folder};
use serde::Deserialize;
use toml::Spanned;

use super::Problem;
use crate::files::Typed;
use crate::mistake::Mistake;
use crate::run::Options;

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    state: Option<Spanned<PathBuf>>,
    interval: Option<Spanned<Window>>,
    packet: Packet,
    #[serde(default)]
    grant: GrantTable,
    worker: Spanned<Worker>,
    phase: Vec<PhaseTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Packet {
    id: Spanned<String>,
    repository: Spanned<PathBuf>,
    task: String,
    branch: Option<String>,
    base: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GrantTable {
    allow: Vec<Spanned<String>>,
    write: Option<Vec<Spanned<String>>>,
    prohibited: Vec<Spanned<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Worker {
    agent: Spanned<String>,
    bin: Option<String>,
    model: Option<String>,
    fallback: Option<String>,
    #[serde(default)]
    tmux: bool,
    #[serde(default)]
    args: Vec<String>,
    stall: Option<Window>,
    #[serde(alias = "model_stall")]
    model_stall: Option<Window>,
    #[serde(alias = "tool_stall")]
    tool_stall: Option<Window>,
    startup: Option<Window>,
    grace: Option<Window>,
    timeout: Option<Window>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PhaseTable {
    id: Spanned<String>,
    prompt: String,
    #[serde(default)]
    gates: Vec<String>,
}

impl PhaseTable {
    fn phase(&self) -> Phase {
        self.gates.iter().fold(Phase::new(self.id.get_ref(), &self.prompt), Phase::gate)
    }
}

pub(super) struct Loaded {
    pub(super) pipeline: Pipeline,
    pub(super) interval: Duration,
    pub(super) file: PathBuf,
    pub(super) state: PathBuf,
}

pub(super) async fn load(path: &Path) -> Result<Loaded, Problem> {
    load_with(path, true).await
}

pub(super) async fn load_with(path: &Path, opens_journal: bool) -> Result<Loaded, Problem> {
    let typed = Typed::read(path)?;
    let file: File = typed.parse()?;
    let plan = file.plan(&typed)?;
    let interval = match &file.interval {
        None => INTERVAL,
        Some(interval) => (interval.get_ref().get())
            .ok_or_else(|| typed.mistake(interval.span().start, "the interval cannot be off"))?,
    };

    let repository = typed.resolve(file.packet.repository.get_ref());
    let bad_repository = |error: std::io::Error| {
        let problem = format!("cannot use the repository `{}`: {error}", repository.display());
        typed.mistake(file.packet.repository.span().start, problem)
    };
    let repository = repository.canonicalize().map_err(bad_repository)?;
    let state = file.state_folder(&typed, &repository)?;
    let workspace = GitWorkspace::open(&repository, state.join("snapshots")).await;
    let workspace = workspace.map_err(bad_repository)?;
    let options = file.worker.get_ref().as_options(&typed, workspace.folder());
    let options = options.map_err(|Mistake(problem)| {
        typed.mistake(file.worker.span().start, format_args!("in [worker], {problem}"))
    })?;

    let journal = if opens_journal { Journal::open(&state).await } else { Journal::in_memory() };
    let journal = journal.map_err(PipelineError::from)?;
    let pipeline =
        Pipeline::new(plan, workspace, journal, options.adapter())?.policy(options.policy());
    let pipeline = options.fallback().into_iter().fold(pipeline, Pipeline::fallback);
    Ok(Loaded { pipeline, interval, file: typed.path, state })
}

impl File {
    fn plan(&self, typed: &Typed) -> Result<Plan, Mistake> {
        let Self { packet, grant, .. } = self;
        let texts =
            |rules: &[Spanned<String>]| rules.iter().map(ToString::to_string).collect::<Vec<_>>();
        let mut plan = Plan::new(packet.id.get_ref(), &packet.task)
            .allow(texts(&grant.allow))
            .prohibited(texts(&grant.prohibited));
        plan = grant.write.as_deref().map(texts).into_iter().fold(plan, Plan::write);
        plan = packet.branch.iter().fold(plan, Plan::branch);
        plan = packet.base.iter().fold(plan, Plan::base);
        plan = self.phase.iter().map(PhaseTable::phase).fold(plan, Plan::phase);

        let Err(error) = plan.check() else { return Ok(plan) };
        if self.outline().check().is_ok() {
            self.check_each_part(typed)?;
        }
        Err(format!("{}: {error}", typed.path.display()).into())
    }

    /// Finds the line at fault, which the library cannot name.
    fn check_each_part(&self, typed: &Typed) -> Result<(), Mistake> {
        let Self { packet, grant, .. } = self;
        let check = |part: &Spanned<String>, trial: Plan| {
            trial.check().map_err(|error| typed.mistake(part.span().start, error))
        };
        let bare = || Plan::new(packet.id.get_ref(), "");
        let trial = || bare().phase(Phase::new("trial", ""));
        let check_rules = |rules: &[Spanned<String>], set: fn(Plan, [String; 1]) -> Plan| {
            rules.iter().try_for_each(|rule| check(rule, set(trial(), [rule.to_string()])))
        };

        check(&packet.id, trial())?;
        check_rules(&grant.allow, Plan::allow)?;
        check_rules(&grant.prohibited, Plan::prohibited)?;
        check_rules(grant.write.as_deref().unwrap_or_default(), Plan::write)?;
        let mut ids = std::collections::HashSet::new();
        for table @ PhaseTable { id, .. } in &self.phase {
            if !ids.insert(id.get_ref()) {
                return Err(
                    typed.mistake(id.span().start, format_args!("duplicate phase id `{id}`"))
                );
            }
            check(id, bare().phase(table.phase()))?;
        }
        Ok(())
    }

    /// A plan with as many parts, so that too many are not tried one by one.
    fn outline(&self) -> Plan {
        let GrantTable { allow, write, prohibited } = &self.grant;
        let rules = allow.iter().chain(write.iter().flatten()).chain(prohibited).map(|_| "trial");
        let phases = (0..self.phase.len()).map(|number| Phase::new(number.to_string(), ""));
        phases.fold(Plan::new("trial", "").allow(rules), Plan::phase)
    }

    fn state_folder(&self, typed: &Typed, repository: &Path) -> Result<PathBuf, Mistake> {
        let state = match &self.state {
            Some(state) => typed.resolve(state.get_ref()),
            None => {
                let folder = state_folder().ok_or("there is no home folder; set `state`")?;
                journal_folder(&folder, repository)
            }
        };
        // Checked before the journal is opened, which would leave files there.
        let state = real_path(&state);
        if state.starts_with(repository) {
            let at = self.state.as_ref().map_or(0, |state| state.span().start);
            return Err(typed.mistake(at, "`state` must name a folder outside the repository"));
        }
        Ok(state)
    }
}

/// Where a folder would be, with links followed as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            Component::ParentDir => drop(real.pop()),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
}

impl Worker {
    /// The table's keys are the options of `seats run`, and mean the same.
    fn as_options(&self, typed: &Typed, repository: &Path) -> Result<Options, Mistake> {
        let bin = self.bin.as_ref().map(|bin| match bin.contains('/') {
            true => typed.resolve(bin).into_os_string(),
            false => bin.into(),
        });
        let text = |value: &Option<String>| value.as_ref().map(OsString::from);
        let window = |value: Option<Window>| value.map(|window| window.to_string().into());
        let options: [(&str, Option<OsString>); 10] = [
            ("--cwd=", Some(repository.into())),
            ("--bin=", bin),
            ("--model=", text(&self.model)),
            ("--fallback=", text(&self.fallback)),
            ("--stall=", window(self.stall)),
            ("--model-stall=", window(self.model_stall)),
            ("--tool-stall=", window(self.tool_stall)),
            ("--startup=", window(self.startup)),
            ("--grace=", window(self.grace)),
            ("--timeout=", window(self.timeout)),
        ];
        let agent = self.agent.get_ref();
        if !["codex", "claude", "command"].contains(&agent.as_str()) {
            Err(format!("the agent `{agent}` must be codex, claude or command"))?;
        } else if agent == "command" && self.args.is_empty() {
            Err("`args` must name the program")?;
        }
        let mut words = vec![OsString::from(agent)];
        words.extend(options.into_iter().filter_map(|(name, value)| {
            Some([OsString::from(name), value?].into_iter().collect())
        }));
        words.extend(self.tmux.then(|| "--tmux".into()));
        words.extend(["--"].into_iter().chain(self.args.iter().map(AsRef::as_ref)).map(Into::into));

        let parser = Options::augment_args(clap::Command::new("worker").no_binary_name(true));
        let options =
            parser.try_get_matches_from(words).and_then(|m| Options::from_arg_matches(&m));
        let options = options.map_err(|error| {
            error.to_string().lines().next().unwrap_or_default().replace("error: ", "")
        })?;
        options.check()?;
        Ok(options)
    }
}
