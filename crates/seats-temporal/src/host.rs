//! What one machine is willing to run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use seats_adapters::{AgentKind, SchemaSource};
use seats_core::live_runs::Listing;
use seats_core::{Access, Account, Adapter, Failure, SettingError};

use crate::accounts::Accounts;
use crate::builtin::Builtin;
use crate::refusal::{bad_setting, setup};
use crate::request::RunRequest;

type Factory = dyn Fn(&RunRequest) -> Result<Box<dyn Adapter>, Failure> + Send + Sync;

#[derive(Clone)]
enum Agent {
    Known(AgentKind),
    Own(Arc<Factory>),
}

/// A machine's agents and limits. It starts only what its operator lists here.
///
/// [`serve`](Self::serve) it, or add its activity `seats_run` to a worker of your own:
///
/// ```
/// # use seats_temporal::{Builtin, Host};
/// # use temporalio_sdk::WorkerOptions;
/// let host = Host::new("build-1").builtin(Builtin::Claude);
/// let options = WorkerOptions::new("agents").register_activities(host).build();
/// ```
///
/// That activity, `Host::run`, makes one attempt at a [`RunRequest`], and needs a heartbeat timeout.
/// Its result is the record. Its failure has the failure's name as its type, and the record as its
/// details, and is retryable while the request's `retries` last. [`supervise`](crate::supervise)
/// sets the options, and reads either back.
#[derive(Clone)]
pub struct Host {
    pub(crate) name: String,
    agents: BTreeMap<String, Agent>,
    accounts: Accounts,
    gates: BTreeSet<String>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) listing: Option<Listing>,
    pub(crate) max_runs: NonZeroU16,
    pub(crate) max_pipelines: NonZeroU16,
    pub(crate) drain: Duration,
}

impl Host {
    /// A host that runs nothing yet. Hosts with one name must share their files, since a retry
    /// resumes a conversation, and a pipeline its work tree, on any of them.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            agents: BTreeMap::new(),
            accounts: Accounts::default(),
            gates: BTreeSet::new(),
            state: None,
            listing: None,
            max_runs: NonZeroU16::MIN.saturating_add(3),
            max_pipelines: NonZeroU16::MIN,
            drain: Duration::ZERO,
        }
    }

    /// Lists an agent of your own. `adapter` is called for each attempt, and its failure is final.
    ///
    /// The keys of the request's [`agent_spec`](RunRequest::agent_spec), such as `args`, `model`
    /// and `account`, mean only what `adapter` makes of them. They come from whoever started the
    /// workflow. The host applies the request's [options](RunRequest::options) itself.
    #[must_use]
    pub fn agent(
        mut self,
        name: impl Into<String>,
        adapter: impl Fn(&RunRequest) -> Result<Box<dyn Adapter>, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.agents.insert(name.into(), Agent::Own(Arc::new(adapter)));
        self
    }

    /// Lists any of the agents that `seats run` knows. Listing the plain command or `acp` lets an
    /// input choose what runs, as [`Builtin::Command`] explains.
    #[must_use]
    pub fn known_agent(mut self, kind: AgentKind) -> Self {
        self.agents.insert(kind.name().to_owned(), Agent::Known(kind));
        self
    }

    /// Sets the [account](seats_core::account) that this agent's runs share, unless the input or
    /// the adapter has its own. Default: one in memory for each agent and model, except for
    /// `command` and `acp`.
    #[must_use]
    pub fn account(mut self, agent: impl Into<String>, account: Account) -> Self {
        self.accounts.set(agent.into(), account);
        self
    }

    /// Lists codex, claude or the plain command, as [`known_agent`](Self::known_agent) does.
    #[must_use]
    pub fn builtin(self, agent: Builtin) -> Self {
        self.known_agent(agent.into())
    }

    /// Lets pipelines use exactly this shell command as a gate.
    #[must_use]
    pub fn gate(mut self, command: impl Into<String>) -> Self {
        self.gates.insert(command.into());
        self
    }

    /// Has [`serve`](Self::serve) take pipelines too, and keep their journals in this folder.
    #[must_use]
    pub fn state_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { state: Some(folder.into()), ..self }
    }

    /// Puts its runs and its pipelines' on a [list of live runs](seats_core::live_runs).
    #[must_use]
    pub fn listed(self, listing: Listing) -> Self {
        Self { listing: Some(listing), ..self }
    }

    /// How many runs [`serve`](Self::serve) takes at once, apart from pipelines. Default: 4.
    #[must_use]
    pub fn max_runs(self, max_runs: NonZeroU16) -> Self {
        Self { max_runs, ..self }
    }

    /// How many pipelines [`serve`](Self::serve) moves at once. Default: 1.
    #[must_use]
    pub fn max_pipelines(self, max_pipelines: NonZeroU16) -> Self {
        Self { max_pipelines, ..self }
    }

    /// How long work may go on once [`serve`](Self::serve) is shutting down. Default: not at all.
    #[must_use]
    pub fn drain(self, drain: Duration) -> Self {
        Self { drain, ..self }
    }

    pub(crate) fn adapter(&self, request: &RunRequest) -> Result<Box<dyn Adapter>, Failure> {
        let adapter = self.listed_adapter(request)?;
        let account = match self.agents.get(&request.agent) {
            _ if adapter.account().is_some() => None,
            // Each input names its own program, so one's provider is not another's.
            Some(Agent::Known(kind)) if kind.cli().is_none() => self.accounts.chosen_for(request),
            _ => self.accounts.chosen_for(request).or_else(|| self.accounts.default_for(request)),
        };
        Ok(match account {
            Some(account) => Box::new(adapter.on_account(&account)),
            None => adapter,
        })
    }

    fn listed_adapter(&self, request: &RunRequest) -> Result<Box<dyn Adapter>, Failure> {
        // These start a program, leave the sandbox, or have the host read a file for the model.
        self.unless_any_program_runs(&[
            ("via", request.via.is_some()),
            ("remote", request.remote),
            ("mcp", request.mcp.is_some()),
            ("access: full", request.access == Some(Access::Full)),
            ("image", !request.image.is_empty()),
            ("schema: FILE", matches!(request.schema, Some(SchemaSource::File(_)))),
        ])?;
        match self.agents.get(&request.agent) {
            Some(Agent::Own(adapter)) => adapter(request),
            Some(Agent::Known(kind)) => {
                // A CLI's arguments can name hooks and servers, and those are programs too.
                self.unless_any_program_runs(&[
                    ("bin", request.bin.is_some()),
                    ("args", !request.args.is_empty()),
                    ("keep_daemons", request.keep_daemons),
                ])?;
                request.adapter(kind)
            }
            None => {
                let listed: Vec<_> = self.agents.keys().map(String::as_str).collect();
                let (host, agent, listed) = (&self.name, &request.agent, listed.join(", "));
                Err(setup(format!("{host} does not run the agent `{agent}`; it lists {listed}")))
            }
        }
    }

    /// Refuses the first of these keys that is set.
    fn unless_any_program_runs(&self, keys: &[(&'static str, bool)]) -> Result<(), Failure> {
        if self.runs_any_program() {
            return Ok(());
        }
        let problem = "is refused, since this host does not list `command` or `acp`";
        SettingError::refuse_any(keys, problem).map_err(bad_setting)
    }

    fn runs_any_program(&self) -> bool {
        self.agents
            .values()
            .any(|agent| matches!(agent, Agent::Known(kind) if kind.cli().is_none()))
    }

    pub(crate) fn check_gate(&self, command: &str) -> Result<(), Failure> {
        if self.runs_any_program() || self.gates.contains(command) {
            return Ok(());
        }
        Err(setup(format!("{} does not list the gate `{command}`", self.name)))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host")
            .field("name", &self.name)
            .field("agents", &self.agents.keys())
            .field("gates", &self.gates)
            .finish_non_exhaustive()
    }
}
