//! Which agent supervises, and what it is given.

use std::collections::BTreeMap;
use std::path::Path;

use seats_adapters::{TomlFile, WorkerSpec};
use seats_core::{Adapter, StallPolicy};
use serde::Deserialize;

use crate::mistake::Mistake;

/// A read-only agent, as the arguments or a `[profile.NAME]` table describe it.
pub(super) struct Profile {
    pub(super) agent: Box<dyn Adapter>,
    pub(super) fallback: Option<Box<dyn Adapter>>,
    pub(super) policy: StallPolicy,
}

/// The rest of the policy file is the executor's.
#[derive(Deserialize)]
struct Profiles {
    #[serde(default)]
    profile: BTreeMap<String, OwnKeys>,
}

/// What a profile has beside a worker's keys.
#[derive(Deserialize)]
struct OwnKeys {
    #[serde(default)]
    env: Vec<String>,
}

impl Profile {
    pub(super) async fn read(policy: &Path, name: &str) -> Result<Self, Mistake> {
        let (file, keys) = (TomlFile::read(policy).await?, ["profile", name]);
        let own = file.parse::<Profiles>()?.profile.remove(name);
        let env = own.map(|own| own.env).unwrap_or_default();
        let profile = Self::new(&file.worker(&keys, &["env"])?, &env);
        Ok(profile.map_err(|Mistake(problem)| file.mistake(&keys, problem))?)
    }

    /// `env` names the variables that the agent inherits.
    pub(super) fn new(worker: &WorkerSpec, env: &[String]) -> Result<Self, Mistake> {
        if env.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err("env takes a variable's name; its value comes from the environment")?;
        }
        Ok(Self {
            agent: worker.agent.read_only(env)?,
            fallback: worker.fallback()?.map(|fallback| fallback.read_only(env)).transpose()?,
            policy: worker.settings.policy(),
        })
    }
}
