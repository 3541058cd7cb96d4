//! The values of a task's options, which mean the same to any agent.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

/// How hard the model reasons. It displays, parses and serialises as `low`, `xhigh` and so on.
///
/// An agent that has no such level fails the run as `unsupported`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the levels are in rising order, and mean no more than that")]
pub enum Effort {
    Minimal,
    Low,
    Medium,
    High,
    XHigh,
    Max,
}

/// What the agent may do without asking. It displays, parses and serialises as `read-only`,
/// `workspace` or `full`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Access {
    /// Read, and change nothing.
    #[serde(alias = "read_only")]
    ReadOnly,
    /// Change the files in the task's folder.
    Workspace,
    /// Anything that the user could do.
    Full,
}

/// A word is none of an option's values. It displays with those that there are.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error(transparent)]
pub struct ParseOptionError(serde::de::value::Error);

macro_rules! as_words {
    ($($option:ty),+) => {$(
        impl fmt::Display for $option {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }

        impl FromStr for $option {
            type Err = ParseOptionError;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                Self::deserialize(word.into_deserializer()).map_err(ParseOptionError)
            }
        }
    )+};
}

as_words!(Effort, Access);

/// An MCP server, as one entry of the usual `mcpServers` JSON has it. It has a `command` or a `url`.
///
/// Any value in it that is named like a credential is [concealed](crate::Secrets).
///
/// ```
/// # use seats_core::{McpServerSpec, Task};
/// let docs = McpServerSpec::command("npx", ["docs-server"]).with_env("DOCS_ROOT", "/srv/docs");
/// let task = Task::new("look it up").with_mcp_server("docs", docs);
/// ```
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct McpServerSpec {
    /// `stdio`, `http` or `sse`. Unset, a command means `stdio` and a URL means `http`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub transport: Option<String>,
    /// The program that the agent starts, and speaks to on its standard streams.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// That program's arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// That program's variables.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Where a server that runs already listens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The headers of each request to it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

impl McpServerSpec {
    /// A server that the agent starts.
    pub fn command(
        program: impl Into<String>,
        args: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { command: Some(program.into()), args, ..Self::default() }
    }

    /// A server that speaks streamable HTTP.
    pub fn http(url: impl Into<String>) -> Self {
        Self { url: Some(url.into()), ..Self::default() }
    }

    /// Sets a variable of the server's program.
    #[must_use]
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Each value that has a name: variables, headers, a URL's password and query, and options.
    pub(crate) fn named_values(&self) -> impl Iterator<Item = (&str, &str)> {
        let url = self.url.as_deref().unwrap_or_default();
        let password = url.split_once('@').and_then(|(before, _)| before.rsplit_once(':'));
        let settings = url.split(['?', '&']).skip(1).chain(self.args.iter().map(String::as_str));
        let options = self.args.iter().zip(self.args.iter().skip(1));
        let pairs = options.filter(|(name, _)| name.starts_with('-')).chain(&self.env);
        (pairs.chain(&self.headers).map(|(name, value)| (name.as_str(), value.as_str())))
            .chain(settings.filter_map(|setting| setting.split_once('=')))
            .chain(password.map(|(_, password)| ("password", password)))
    }

    /// What is wrong with it, if anything.
    pub(crate) fn problem(&self) -> Option<&'static str> {
        match (self.transport.as_deref(), &self.command, &self.url) {
            (None | Some("stdio"), Some(_), None)
            | (None | Some("http" | "sse"), None, Some(_)) => None,
            (_, Some(_), Some(_)) | (_, None, None) => Some("needs either a `command` or a `url`"),
            _ => Some("needs the `type` `stdio` for a command, or `http` or `sse` for a URL"),
        }
    }
}

/// Leaves out all that may hold a credential.
impl fmt::Debug for McpServerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServerSpec").field("command", &self.command).finish_non_exhaustive()
    }
}
