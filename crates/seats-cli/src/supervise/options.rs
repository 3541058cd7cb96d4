//! The arguments of `seats supervise`, and what they stand for in the libraries.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use seats_core::session::PassRequest;
use seats_core::{Adapter, Task, Window};

use super::profile::Profile;
use super::web;
use crate::mistake::Mistake;
use crate::run::maybe;

const ROUTINE_BRIEF: &str = "This is a scheduled pass. Look for work that is stuck or has failed.";

#[derive(Args)]
pub(crate) struct Options {
    /// The policy file, as for `seats execute`
    pub(super) policy: PathBuf,
    #[command(flatten)]
    agent: Profile,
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
    /// End the session after this long without a message, from 1m to 60m [default: 10m]
    #[arg(long, value_name = "D", help_heading = "Session")]
    idle: Option<Window>,
    /// Take the agent from the policy's [profile.NAME]
    #[arg(long, value_name = "NAME", help_heading = "Session")]
    #[arg(conflicts_with_all = ["agent", "bin", "model", "env"])]
    profile: Option<String>,
    #[command(flatten)]
    pub(super) web: web::Options,
}

impl Options {
    pub(super) fn adapter(&self) -> Result<Box<dyn Adapter>, Mistake> {
        if !self.session && (self.profile.is_some() || self.idle.is_some() || self.web.is_on) {
            Err("--profile, --idle and --web need --session")?;
        }
        match &self.profile {
            Some(name) => Profile::read(&self.policy, name)?.adapter(),
            None => self.agent.adapter(),
        }
    }

    pub(super) fn template(&self) -> Result<Task, Mistake> {
        match &self.cwd {
            Some(cwd) if !cwd.is_dir() => {
                Err(format!("--cwd: `{}` is not a folder", cwd.display()))?
            }
            cwd => Ok(maybe(Task::default(), Task::in_folder, cwd.as_ref())),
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
        maybe(request, PassRequest::idle_timeout, self.idle.map(length))
    }
}

fn length(window: Window) -> Duration {
    window.get().unwrap_or_default()
}
