//! Which agent supervises, and what it is given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use seats_adapters::{Claude, Codex};
use seats_core::Adapter;
use serde::Deserialize;

use crate::files::Typed;
use crate::mistake::Mistake;
use crate::run::maybe;

const ALWAYS_INHERITED: [&str; 2] = ["PATH", "HOME"];

#[derive(Clone, Copy, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Agent {
    Codex,
    Claude,
}

/// An agent, as the arguments or a `[profile.NAME]` table describe it.
#[derive(Args, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Profile {
    /// Who supervises
    #[arg(required_unless_present = "profile")]
    agent: Option<Agent>,
    /// The agent's binary [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// The model
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Pass this variable on, besides PATH and HOME; repeatable
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    env: Vec<String>,
}

/// The rest of the policy file is the executor's.
#[derive(Deserialize)]
struct Profiles {
    #[serde(default)]
    profile: BTreeMap<String, Profile>,
}

impl Profile {
    pub(super) fn read(policy: &Path, name: &str) -> Result<Self, Mistake> {
        let file = Typed::read(policy)?;
        let Some(mut profile) = file.parse::<Profiles>()?.profile.remove(name) else {
            Err(format!("{}: there is no [profile.{name}]", file.path.display()))?
        };
        let is_path = |bin: &Path| bin.components().count() > 1;
        profile.bin = profile.bin.map(|bin| if is_path(&bin) { file.resolve(bin) } else { bin });
        Ok(profile)
    }

    pub(super) fn adapter(&self) -> Result<Box<dyn Adapter>, Mistake> {
        if self.env.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err("env takes a variable's name; its value comes from the environment")?;
        }
        let env = ALWAYS_INHERITED.into_iter().chain(self.env.iter().map(String::as_str));
        let (bin, model) = (self.bin.as_ref(), self.model.as_ref());
        Ok(match self.agent.ok_or(r#"the profile needs agent = "codex" or "claude""#)? {
            Agent::Codex => {
                let codex = env.fold(Codex::new().read_only(), Codex::inherit_env);
                Box::new(maybe(maybe(codex, Codex::bin, bin), Codex::model, model))
            }
            Agent::Claude => {
                let claude = env.fold(Claude::new().read_only(), Claude::inherit_env);
                Box::new(maybe(maybe(claude, Claude::bin, bin), Claude::model, model))
            }
        })
    }
}
