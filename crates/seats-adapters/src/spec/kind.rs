//! An agent's name.

use std::fmt;
use std::str::FromStr;

use seats_core::SettingError;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::known::{self, AGENTS, CliInfo, Definition};

/// One of the agents that seats knows. It reads and displays as its name, such as `codex`.
#[derive(Clone)]
pub struct AgentKind(pub(super) &'static Definition);

impl AgentKind {
    /// The `codex` CLI.
    pub const CODEX: Self = Self(&known::CODEX);
    /// The `claude` CLI.
    pub const CLAUDE: Self = Self(&known::CLAUDE);
    /// The `gemini` CLI.
    pub const GEMINI: Self = Self(&known::GEMINI);
    /// The `opencode` CLI.
    pub const OPENCODE: Self = Self(&known::OPENCODE);
    /// Any program that speaks the Agent Client Protocol.
    pub const ACP: Self = Self(&known::ACP);
    /// Any program, as a plain command.
    pub const COMMAND: Self = Self(&known::COMMAND);

    /// Every one, with the plain command last.
    pub fn all() -> impl Iterator<Item = Self> {
        AGENTS.iter().map(Self)
    }

    /// Those that can be a fallback, since their name is enough to start them.
    pub fn fallbacks() -> impl Iterator<Item = Self> {
        Self::all().filter(|kind| kind.cli().is_some())
    }

    /// Those that can be made [read-only](super::AgentSpec::read_only), to observe or supervise.
    pub fn observers() -> impl Iterator<Item = Self> {
        Self::all().filter(|kind| kind.0.restricted.is_some())
    }

    /// False for a plain command.
    pub fn has_model(&self) -> bool {
        self.0.has_model
    }

    /// Its name, which is also the one in records.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// What seats knows of its CLI. `None` if the arguments name the program.
    pub fn cli(&self) -> Option<&'static CliInfo> {
        self.0.cli.as_ref()
    }

    /// The one of `choices` with this name. The error lists them, under the setting's `key`.
    pub(super) fn choose(
        key: &'static str,
        name: &str,
        choices: impl Iterator<Item = Self>,
    ) -> Result<Self, SettingError> {
        let choices: Vec<_> = choices.collect();
        choices.iter().find(|kind| kind.name() == name).cloned().ok_or_else(|| {
            let names = choices.iter().map(Self::name).collect::<Vec<_>>().join(", ");
            SettingError::new(key, format_args!("must be one of {names}; not `{name:.80}`"))
        })
    }
}

impl FromStr for AgentKind {
    type Err = SettingError;

    fn from_str(name: &str) -> Result<Self, SettingError> {
        Self::choose("agent", name, Self::all())
    }
}

impl PartialEq for AgentKind {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for AgentKind {}

impl fmt::Display for AgentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for AgentKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for AgentKind {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for AgentKind {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}
