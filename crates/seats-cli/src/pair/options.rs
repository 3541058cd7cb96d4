//! The arguments of `seats pair`, and the observers that they stand for.

use std::path::PathBuf;

use clap::{Arg, Args};
use seats_adapters::{AgentObserver, Claude, Codex};
use seats_core::{Adapter, Task, state_folder};

use crate::mistake::Mistake;
use crate::run;

const MOST_OBSERVERS: usize = 4;

/// Without these a CLI neither starts nor finds its sign-in.
const BASIC_VARIABLES: [&str; 2] = ["PATH", "HOME"];

#[derive(Args)]
#[group(id = "pair")]
#[command(mut_args = hide_if_only_for_run)]
pub(crate) struct Options {
    #[command(flatten)]
    pub(super) worker: run::Options,

    /// codex or claude, to watch and steer the worker; up to four times
    #[arg(long, value_name = "AGENT[:MODEL]", required = true, value_parser = choice)]
    #[arg(help_heading = "Observers")]
    observer: Vec<Choice>,
    /// A variable for the observers, which otherwise inherit only PATH and HOME; repeatable
    #[arg(long, value_name = "NAME", help_heading = "Observers")]
    observer_env: Vec<String>,
    /// How often the observers together may steer, from 1 to 16
    #[arg(long, value_name = "N", default_value_t = 3, help_heading = "Observers")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=16))]
    pub(super) steer_limit: u32,
    /// The journal's folder [default: ~/.local/state/seats/pairs]
    #[arg(long, value_name = "DIR", help_heading = "Observers")]
    state: Option<PathBuf>,
}

/// An agent, with its model if one was named.
#[derive(Clone)]
enum Choice {
    Codex(Codex),
    Claude(Claude),
}

fn choice(text: &str) -> Result<Choice, &'static str> {
    let (agent, model) = text.split_once(':').map_or((text, None), |(a, model)| (a, Some(model)));
    match (agent, model.into_iter()) {
        _ if model == Some("") => Err("name a model after the colon, or leave the colon out"),
        ("codex", model) => Ok(Choice::Codex(model.fold(Codex::new(), Codex::model))),
        ("claude", model) => Ok(Choice::Claude(model.fold(Claude::new(), Claude::model))),
        _ => Err("write codex or claude, or with a model, as in claude:haiku"),
    }
}

fn hide_if_only_for_run(arg: Arg) -> Arg {
    let is_only_for_run =
        arg.get_id() == "fallback" || arg.get_help_heading() == Some(run::ACCOUNT_HEADING);
    if is_only_for_run { arg.hide(true) } else { arg }
}

impl Options {
    /// Refuses what is missing, and what would have no effect.
    pub(super) fn check(&self) -> Result<(), Mistake> {
        self.worker.check()?;
        if self.worker.fallback().is_some() || self.worker.is_accounted_for() {
            Err(
                "--fallback and the options for logs, records and notices are only for `seats run`",
            )?;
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
            None => Ok(()),
        }
    }

    /// Each observer, named like `claude-1`, once its program has been found.
    pub(super) async fn observers(&self) -> Result<Vec<(String, AgentObserver)>, Mistake> {
        let mut observers = Vec::new();
        for (choice, place) in self.observer.iter().cloned().zip(1..) {
            let listed = self.observer_env.iter().map(String::as_str).chain(BASIC_VARIABLES);
            observers.push(match choice {
                Choice::Codex(codex) => {
                    let codex = listed.fold(codex, Codex::inherit_env);
                    (found(&codex, place).await?, AgentObserver::codex(codex))
                }
                Choice::Claude(claude) => {
                    let claude = listed.fold(claude, Claude::inherit_env);
                    (found(&claude, place).await?, AgentObserver::claude(claude))
                }
            });
        }
        Ok(observers)
    }

    pub(super) fn state(&self) -> Result<PathBuf, Mistake> {
        let state = self.state.clone().or_else(|| Some(state_folder()?.join("pairs")));
        Ok(state.ok_or("there is no home folder; give --state")?)
    }
}

/// The name of the observer in that place, if it can start.
async fn found(agent: &dyn Adapter, place: u32) -> Result<String, Mistake> {
    let checked = agent.check(&Task::new("watch")).await;
    checked.map_err(|failure| format!("--observer cannot start: {}", failure.detail()))?;
    Ok(format!("{}-{place}", agent.name()))
}
