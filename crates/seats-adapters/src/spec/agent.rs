//! Which agent, and how to start it.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use seats_core::account::AccountName;
use seats_core::{Account, Adapter, RunSettings, SettingError, Task};
use serde::{Deserialize, Serialize};

use super::kind::AgentKind;
use super::known::{Restricted, Setup};
use super::via::Via;
use crate::launcher::is_package_runner;

/// Without these a CLI neither starts nor finds its sign-in. A remote one keeps its own.
const ALWAYS_INHERITED: [&str; 2] = ["PATH", "HOME"];

/// Which agent does the work, and how to start it. Each key is an option of `seats run`.
///
/// ```
/// # use seats_adapters::AgentSpec;
/// let spec: AgentSpec = serde_json::from_str(r#"{"agent": "claude", "model": "sonnet"}"#)?;
/// assert_eq!(spec.adapter(None).name(), "claude");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct AgentSpec {
    /// Which agent.
    pub agent: AgentKind,
    /// Its binary, unless that is the usual name on `PATH`.
    pub bin: Option<PathBuf>,
    /// The model, unless it is the agent's own choice.
    pub model: Option<String>,
    /// For `command` and `acp`, the program and its arguments. Otherwise more for the CLI.
    #[serde(default, with = "words")]
    pub args: Vec<OsString>,
    /// Whether codex runs over `exec --json`, and not `app-server`.
    #[serde(default)]
    pub exec: bool,
    /// Whether it runs in a private tmux server.
    #[serde(default)]
    pub tmux: bool,
    /// Whether to spare what is left running after a normal exit.
    #[serde(default, alias = "keep-daemons")]
    pub keep_daemons: bool,
    /// A launcher that goes before the program.
    pub via: Option<Via>,
    /// Whether the worker's processes and files are out of sight, as under `ssh`.
    #[serde(default)]
    pub remote: bool,
    /// The [account](seats_core::account) that its runs share with every run of this name.
    pub account: Option<AccountName>,
    /// How many of that account's runs may be live at once.
    #[serde(alias = "account-limit")]
    pub account_limit: Option<NonZeroU32>,
}

impl AgentSpec {
    /// The agent with every default.
    pub fn new(agent: AgentKind) -> Self {
        Self {
            agent,
            bin: None,
            model: None,
            args: Vec::new(),
            exec: false,
            tmux: false,
            keep_daemons: false,
            via: None,
            remote: false,
            account: None,
            account_limit: None,
        }
    }

    /// Refuses what this agent, started this way, would ignore: a key of its own, a setting, or the
    /// task's grant or conversation. It also refuses `command` or `acp` with no program.
    pub fn check(&self, settings: &RunSettings, task: &Task) -> Result<(), SettingError> {
        let caps = [
            ("max_turns", settings.max_turns.is_some()),
            ("max_tokens", settings.max_tokens.is_some()),
            ("max_cost_usd", settings.max_cost_usd.is_some()),
        ];
        let exec = [("exec", self.exec)];
        let needs_replies =
            [("allow", !task.grant().is_empty()), ("nudge", settings.nudge && !self.tmux)];
        let needs_model = [
            ("bin", self.bin.is_some()),
            ("model", self.model.is_some()),
            ("resume", task.conversation_id().is_some()),
            ("model_stall", settings.model_stall.is_some()),
            ("blocked_stall", settings.blocked_stall.is_some()),
            ("startup", settings.startup.is_some()),
            ("fallback", settings.fallback.is_some()),
            ("loop_repeats", settings.loop_repeats.is_some()),
        ];
        let (is_plain, is_named_in_args) = (!self.agent.has_model(), self.agent.cli().is_none());
        let has_no_pane = [("tmux", self.tmux && !self.agent.0.has_tmux)];
        SettingError::refuse_any(&has_no_pane, &format!("is not supported for {}", self.agent))?;
        if self.tmux {
            SettingError::refuse_any(&[&exec[..], &caps].concat(), "has no effect with --tmux")?;
        }
        if is_plain {
            let ignored = [&needs_model[..], &needs_replies, &caps].concat();
            SettingError::refuse_any(&ignored, "has no effect on a plain command")?;
        }
        if self.exec {
            let ignored = [&needs_replies[..], &caps].concat();
            SettingError::refuse_any(&ignored, "has no effect with --exec")?;
        }
        let is_unseen = [("blocked_stall", settings.blocked_stall.is_some() && self.remote)];
        SettingError::refuse_any(&is_unseen, "has no effect with --remote")?;
        let limits_nothing =
            [("account_limit", self.account_limit.is_some() && self.account.is_none())];
        SettingError::refuse_any(&limits_nothing, "has no effect without --account")?;
        if !self.agent.0.has_exec {
            SettingError::refuse_any(&exec, &format!("has no effect on {}", self.agent))?;
        }
        // The fallback shares the launcher, which would run this package or fetch a stranger's.
        let fetches = [("fallback", settings.fallback.is_some() && self.fetches_a_package())];
        SettingError::refuse_any(&fetches, "cannot share a launcher that fetches a package")?;
        let has_two_programs = [("bin", is_named_in_args && self.bin.is_some())];
        SettingError::refuse_any(
            &has_two_programs,
            "has no effect; the arguments name the program",
        )?;
        let has_no_program = [("args", is_named_in_args && self.args.is_empty())];
        SettingError::refuse_any(&has_no_program, "must name the program")
    }

    /// The agent, as a worker. `folder` is the task's, where a command's relative path starts.
    pub fn adapter(&self, folder: Option<&Path>) -> Box<dyn Adapter> {
        self.on_its_account((self.agent.0.adapter)(&Setup { folder, ..self.setup() }))
    }

    /// The agent made [read-only](crate::Codex::read_only), as a supervising agent should be. Of
    /// the host's variables it gets only `PATH`, `HOME` and those that are named here.
    pub fn read_only(&self, variables: &[String]) -> Result<Box<dyn Adapter>, SettingError> {
        Ok(self.on_its_account((self.restricted()?.read_only)(&self.setup_inheriting(variables))))
    }

    /// The agent as an observer, with the same variables as [`read_only`](Self::read_only) gives.
    #[cfg(feature = "mcp")]
    pub fn observer(&self, variables: &[String]) -> Result<crate::AgentObserver, SettingError> {
        // An observer lasts as long as its worker, so it could hold the place that its worker needs.
        let ignored = [("tmux", self.tmux), ("account", self.account.is_some())];
        SettingError::refuse_any(&ignored, "has no effect on an observer")?;
        Ok((self.restricted()?.observer)(&self.setup_inheriting(variables)))
    }

    fn on_its_account(&self, agent: Box<dyn Adapter>) -> Box<dyn Adapter> {
        match (self.account.as_ref().map(Account::named), self.account_limit) {
            (Some(account), Some(limit)) => Box::new(agent.on_account(&account.limit(limit))),
            (Some(account), None) => Box::new(agent.on_account(&account)),
            (None, _) => agent,
        }
    }

    fn fetches_a_package(&self) -> bool {
        let words = self.via.as_ref().map_or(&[][..], Via::words);
        let names_one = words.last().is_some_and(|word| word.starts_with('@'));
        names_one || self.bin_is_a_package() || words.iter().any(is_package_runner)
    }

    /// As with `npx` and `@openai/codex`.
    pub(crate) fn bin_is_a_package(&self) -> bool {
        let is_scoped = |bin: &PathBuf| bin.as_os_str().as_encoded_bytes().starts_with(b"@");
        self.via.is_some() && self.bin.as_ref().is_some_and(is_scoped)
    }

    fn restricted(&self) -> Result<&'static Restricted, SettingError> {
        let problem =
            format!("must be codex or claude, since {} cannot be made read-only", self.agent);
        self.agent.0.restricted.as_ref().ok_or_else(|| SettingError::new("agent", problem))
    }

    fn setup(&self) -> Setup<'_> {
        let Self { bin, model, args, exec, tmux, keep_daemons, via, remote, .. } = self;
        Setup {
            bin: bin.as_deref(),
            model: model.as_deref(),
            args,
            exec: *exec,
            tmux: *tmux,
            keep_daemons: *keep_daemons,
            via: via.as_ref().map_or(&[], Via::words),
            remote: *remote,
            folder: None,
            inherited: Vec::new(),
        }
    }

    fn setup_inheriting<'a>(&'a self, variables: &'a [String]) -> Setup<'a> {
        let always = ALWAYS_INHERITED.into_iter().filter(|_| !self.remote);
        let names = always.chain(variables.iter().map(String::as_str));
        Setup { inherited: names.map(OsStr::new).collect(), ..self.setup() }
    }
}

/// Arguments as strings. serde's own form of an `OsString` is a list of numbers.
mod words {
    use std::ffi::OsString;
    use std::path::Path;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(words: &[OsString], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(words.iter().map(Path::new))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<OsString>, D::Error> {
        Ok(Vec::<String>::deserialize(from)?.into_iter().map(OsString::from).collect())
    }
}
