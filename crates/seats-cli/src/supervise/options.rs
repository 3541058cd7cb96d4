//! The arguments of `seats supervise`, and what they stand for in the libraries.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Arg, Args};
use seats_adapters::{AgentKind, AgentSpec, WorkerSpec};
use seats_core::session::PassRequest;
use seats_core::{RunSettings, Task, Window};

use super::profile::Profile;
use super::web;
use crate::mistake::Mistake;
use crate::worker_flags::{TASK_HEADING, WorkerFlags, agent_among, wrong_option};

const ROUTINE_BRIEF: &str = "This is a scheduled pass. Look for work that is stuck or has failed.";

#[derive(Args)]
#[command(mut_args = hide_if_refused)]
pub(crate) struct Options {
    /// The policy file, as for `seats execute`
    pub(super) policy: PathBuf,
    /// Who supervises
    #[arg(required_unless_present = "profile")]
    #[arg(value_parser = agent_among(AgentKind::observers()))]
    agent: Option<AgentKind>,
    /// More arguments for the CLI
    #[arg(last = true)]
    args: Vec<OsString>,
    /// Pass this variable on, besides PATH and HOME; repeatable
    #[arg(long, value_name = "NAME")]
    env: Vec<String>,
    /// The folder that the agent looks at
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Carry out the agent's actions, rather than preview them
    #[arg(long)]
    pub(super) apply: bool,

    /// Skip this pass if another began within this time [default: 15m]
    #[arg(long, value_name = "D", conflicts_with_all = ["request", "session"])]
    cooldown: Option<Window>,
    /// What to look into; this skips the cooldown
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    request: Option<String>,

    /// Chat with the agent until /end, or without --web the end of input
    #[arg(long, help_heading = "Session")]
    pub(super) session: bool,
    /// End the session after this long with no activity, from 1m to 60m [default: 10m]
    #[arg(long, value_name = "D", help_heading = "Session")]
    idle: Option<Window>,
    /// Take the agent from the policy's [profile.NAME]
    #[arg(long, value_name = "NAME", help_heading = "Session")]
    #[arg(conflicts_with_all = ["agent", "args", "env"])]
    profile: Option<String>,
    #[command(flatten)]
    pub(super) web: web::Options,
    #[command(flatten, next_help_heading = "Agent")]
    worker: WorkerFlags,
}

fn hide_if_refused(arg: Arg) -> Arg {
    let is_taken = ["instructions", "effort", "image"].contains(&arg.get_id().as_str());
    if arg.get_help_heading() == Some(TASK_HEADING) && !is_taken { arg.hide(true) } else { arg }
}

impl Options {
    pub(super) async fn profile(&self) -> Result<Profile, Mistake> {
        if !self.session && (self.profile.is_some() || self.idle.is_some() || self.web.is_on) {
            Err("--profile, --idle and --web need --session")?;
        }
        let kind = self.agent.clone().unwrap_or(AgentKind::COMMAND);
        let worker = self.worker.spec(kind.clone(), &self.args);
        let Some(name) = &self.profile else {
            worker.check(&Task::default()).map_err(wrong_option)?;
            worker.options.check_for_supervisor().map_err(wrong_option)?;
            return Profile::new(&worker, &self.env).await;
        };
        if worker != WorkerSpec::new(AgentSpec::new(kind), RunSettings::default()) {
            Err("--profile describes the agent; put its other options in that table")?;
        }
        Profile::read(&self.policy, name).await
    }

    pub(super) fn in_folder(&self, template: Task, is_remote: bool) -> Result<Task, Mistake> {
        match &self.cwd {
            Some(cwd) if !is_remote && !cwd.is_dir() => {
                Err(format!("--cwd: `{}` is not a folder", cwd.display()))?
            }
            Some(cwd) => Ok(template.in_folder(cwd)),
            None => Ok(template),
        }
    }

    pub(super) fn cooldown(&self) -> Option<Duration> {
        self.cooldown.map(length)
    }

    pub(super) fn request(&self) -> PassRequest {
        let request = match self.request.as_deref() {
            brief if self.session => PassRequest::session(brief.unwrap_or_default()),
            Some(brief) => PassRequest::explicit(brief),
            None => PassRequest::scheduled(ROUTINE_BRIEF),
        };
        match self.idle {
            Some(idle) => request.idle_timeout(length(idle)),
            None => request,
        }
    }
}

fn length(window: Window) -> Duration {
    window.get().unwrap_or_default()
}
