//! The arguments of `seats pair`, and the observers that they stand for.

use std::path::PathBuf;

use clap::{Arg, Args};
use seats_adapters::{AgentKind, AgentObserver, AgentSpec, WorkerSpec};
use seats_core::{Adapter, Task, state_folder};

use crate::mistake::Mistake;
use crate::run;

const MOST_OBSERVERS: usize = 4;

#[derive(Args)]
#[group(id = "pair")]
#[command(mut_args = hide_if_only_for_run)]
pub(crate) struct Options {
    #[command(flatten)]
    pub(super) run: run::Options,

    /// codex or claude, to watch and steer the worker; up to four times
    #[arg(long, value_name = "AGENT[:MODEL]", required = true, value_parser = observer)]
    #[arg(help_heading = "Observers")]
    observer: Vec<AgentSpec>,
    /// A variable for the observers, which otherwise inherit only PATH and HOME; repeatable
    #[arg(long, value_name = "NAME", help_heading = "Observers")]
    observer_env: Vec<String>,
    /// How often the observers together may steer, from 1 to 16
    #[arg(long, value_name = "N", default_value_t = 3, help_heading = "Observers")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16))]
    pub(super) steer_limit: u32,
    /// Let the observers see the worker's commands, files and exit codes
    #[arg(long, help_heading = "Observers")]
    pub(super) show_calls: bool,
    /// The journal's folder [default: ~/.local/state/seats/pairs]
    #[arg(long, value_name = "DIR", help_heading = "Observers")]
    state: Option<PathBuf>,
}

/// Reads `AGENT` or `AGENT:MODEL`.
fn observer(text: &str) -> Result<AgentSpec, String> {
    let (name, model) = text.split_once(':').map_or((text, None), |(a, model)| (a, Some(model)));
    if model == Some("") {
        return Err("name a model after the colon, or leave the colon out".to_owned());
    }
    let Some(kind) = AgentKind::observers().find(|kind| kind.name() == name) else {
        let names: Vec<_> = AgentKind::observers().map(|kind| kind.name()).collect();
        return Err(format!("write {}, or with a model, as in claude:haiku", names.join(" or ")));
    };
    let mut observer = AgentSpec::new(kind);
    observer.model = model.map(str::to_owned);
    Ok(observer)
}

fn hide_if_only_for_run(arg: Arg) -> Arg {
    let is_for_the_log = run::Reporting::FOR_THE_LOG.contains(&arg.get_id().as_str());
    let is_reporting = arg.get_help_heading() == Some(run::REPORTING_HEADING);
    let is_following = arg.get_help_heading() == Some(run::FOLLOWING_HEADING);
    let is_only_for_run =
        arg.get_id() == "fallback" || is_following || is_reporting && !is_for_the_log;
    if is_only_for_run { arg.hide(true) } else { arg }
}

impl Options {
    /// Refuses what is missing, and what would have no effect.
    pub(super) fn worker(&self) -> Result<WorkerSpec, Mistake> {
        let worker = self.run.worker()?;
        if worker.settings.fallback.is_some() || self.run.reporting.asks_for_more_than_the_log() {
            Err("--fallback and the options for records and notices are only for `seats run`")?;
        }
        if self.run.following != run::Following::default() {
            Err("--events, --transcript, --raw and --ask are only for `seats run`")?;
        }
        if self.observer.len() > MOST_OBSERVERS {
            Err(format!("--observer may be given at most {MOST_OBSERVERS} times"))?;
        }
        // The word is not echoed, since the likely slip is to give a credential itself.
        match self.observer_env.iter().position(|name| std::env::var_os(name).is_none()) {
            Some(index) => Err(format!(
                "--observer-env number {} is not the name of a variable that is set",
                index + 1
            ))?,
            None => Ok(worker),
        }
    }

    /// Each observer, named like `claude-1`, once its program has been found.
    pub(super) async fn observers(&self) -> Result<Vec<(String, AgentObserver)>, Mistake> {
        let mut observers = Vec::new();
        for (spec, place) in self.observer.iter().zip(1..) {
            let checked = spec.read_only(&self.observer_env)?.check(&Task::new("watch")).await;
            checked.map_err(|failure| format!("--observer cannot start: {}", failure.detail()))?;
            observers.push((format!("{}-{place}", spec.agent), spec.observer(&self.observer_env)?));
        }
        Ok(observers)
    }

    pub(super) fn state(&self) -> Result<PathBuf, Mistake> {
        let state = self.state.clone().or_else(|| Some(state_folder()?.join("pairs")));
        Ok(state.ok_or("there is no home folder; give --state")?)
    }
}
