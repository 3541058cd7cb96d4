//! Which agent supervises, and what it is given.

use std::collections::BTreeMap;
use std::path::Path;

use seats_adapters::{AgentKind, FileError, TomlFile, WorkerSpec};
use seats_core::{Adapter, StallPolicy, Task};
use serde::Deserialize;

use crate::mistake::Mistake;

/// A read-only agent, as the arguments or a `[profile.NAME]` table describe it.
pub(super) struct Profile {
    pub(super) agent: Box<dyn Adapter>,
    pub(super) fallback: Option<Box<dyn Adapter>>,
    pub(super) policy: StallPolicy,
    pub(super) template: Task,
}

/// The rest of the policy file is the executor's.
#[derive(Deserialize)]
struct Profiles {
    #[serde(default)]
    profile: BTreeMap<String, Outline>,
}

/// What must be known of a profile before it is read as a worker.
#[derive(Deserialize)]
struct Outline {
    agent: Option<AgentKind>,
    #[serde(default)]
    env: Vec<String>,
}

impl Profile {
    /// It also finds a mistake in any other profile.
    pub(super) async fn read(policy: &Path, chosen: &str) -> Result<Self, Mistake> {
        let file = TomlFile::read(policy).await?;
        let profiles = file.parse::<Profiles>()?.profile;
        let worker = |name: &str| -> Result<_, FileError> {
            let keys = ["profile", name];
            let worker = file.worker(&keys, &["env"])?;
            worker.options.check_for_supervisor().map_err(|why| file.bad_setting(&keys, &why))?;
            Ok(worker)
        };
        for (name, outline) in &profiles {
            match &outline.agent {
                Some(agent) if !AgentKind::observers().any(|kind| kind == *agent) => {
                    let problem = format!("{agent} cannot supervise; name codex or claude");
                    Err(file.mistake(&["profile", name, "agent"], problem))?;
                }
                Some(_) => drop(worker(name)?),
                None => {}
            }
        }
        let env = profiles.get(chosen).map_or(&[][..], |outline| &outline.env);
        let profile = Self::new(&worker(chosen)?, env).await;
        Ok(profile.map_err(|Mistake(problem)| file.mistake(&["profile", chosen], problem))?)
    }

    /// `env` names the variables that the agent inherits.
    pub(super) async fn new(worker: &WorkerSpec, env: &[String]) -> Result<Self, Mistake> {
        if env.iter().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
            Err("env takes a variable's name; its value comes from the environment")?;
        }
        Ok(Self {
            agent: worker.agent.read_only(env)?,
            fallback: worker.fallback()?.map(|fallback| fallback.read_only(env)).transpose()?,
            policy: worker.settings.policy(),
            template: worker.options.apply(Task::default()).await?,
        })
    }
}
