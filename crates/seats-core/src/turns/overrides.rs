//! The switch, and the settings that an operator can change without a new build.

use std::collections::HashMap;
use std::ffi::OsString;

use super::log::TurnLog;
use crate::decide::policy::StallPolicy;
use crate::support::state_folder;
use crate::support::window::{ParseWindowError, Window};

const SWITCH: &str = "SEATS_SUPERVISE_RUNS";
const STALL: &str = "SEATS_STALL";
const GRACE: &str = "SEATS_GRACE";
const LOG_DIR: &str = "SEATS_TURN_LOG_DIR";

/// A `SEATS_*` variable does not hold a duration.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct VariableError {
    name: String,
    problem: ParseWindowError,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Overrides {
    /// By the variable's name.
    windows: HashMap<String, Window>,
    pub(super) log: Option<TurnLog>,
    pub(super) default_log: Option<TurnLog>,
}

impl Overrides {
    /// `None` unless the switch is on; nothing else is read then, so nothing else can fail.
    pub(super) fn read(
        variables: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Option<Self>, VariableError> {
        let named = variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
        let variables: HashMap<_, _> = named.filter(|(_, value)| !value.is_empty()).collect();
        if variables.get(SWITCH).is_none_or(|value| value != "1") {
            return Ok(None);
        }
        let is_window = |name: &str| {
            name == GRACE
                || name.strip_prefix(STALL).is_some_and(|s| s.is_empty() || s.starts_with('_'))
        };
        let windows = variables.iter().filter(|(name, _)| is_window(name)).map(|(name, value)| {
            match value.to_string_lossy().parse() {
                Ok(window) => Ok((name.clone(), window)),
                Err(problem) => Err(VariableError { name: name.clone(), problem }),
            }
        });
        let variable = |name| variables.get(name).cloned();
        let state_folder = state_folder::choose(variable("XDG_STATE_HOME"), variable("HOME"));
        Ok(Some(Self {
            windows: windows.collect::<Result<_, _>>()?,
            log: variables.get(LOG_DIR).map(TurnLog::new),
            default_log: state_folder.map(TurnLog::under),
        }))
    }

    pub(super) fn apply(&self, mut policy: StallPolicy, agent: &str) -> StallPolicy {
        let agent = agent.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stall = self.windows.get(&format!("{STALL}_{agent}")).or(self.windows.get(STALL));
        if let Some(stall) = stall {
            policy = policy.stall(*stall);
        }
        if let Some(grace) = self.windows.get(GRACE) {
            policy = policy.grace(*grace);
        }
        policy
    }
}
