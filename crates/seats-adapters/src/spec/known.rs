//! The agents that seats knows by name. A row of [`AGENTS`] makes one available to `seats run`,
//! pairs, profiles, pipeline files, `seats doctor` and Temporal.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::pin::Pin;

use seats_core::{Adapter, Failure};

use crate::claude::Claude;
use crate::codex::Codex;
use crate::command::Command;
use crate::installation::{Installation, Version};
#[cfg(feature = "mcp")]
use crate::mcp::AgentObserver;
use crate::program::Program;
use crate::tmux::Tmux;

pub(super) const AGENTS: &[Definition] = &[CODEX, CLAUDE, COMMAND];

pub(super) const CODEX: Definition = Definition {
    name: "codex",
    has_exec: true,
    adapter: |setup| setup.place(codex(setup), Tmux::codex),
    cli: Some(CliInfo {
        package: "@openai/codex",
        tested: Codex::TESTED_VERSION,
        floor: Codex::FLOOR_VERSION,
        how_to_sign_in: "run `codex login`, or set CODEX_API_KEY; codex reads OPENAI_API_KEY only \
                         for a provider of your own, which may need no sign-in",
        inspect: || Box::pin(async { Codex::new().inspect().await }),
        read_only: |setup| setup.place(codex(setup).read_only(), Tmux::codex),
        #[cfg(feature = "mcp")]
        observer: |setup| AgentObserver::codex(codex(setup)),
    }),
};

pub(super) const CLAUDE: Definition = Definition {
    name: "claude",
    has_exec: false,
    adapter: |setup| setup.place(claude(setup), Tmux::claude),
    cli: Some(CliInfo {
        package: "@anthropic-ai/claude-code",
        tested: Claude::TESTED_VERSION,
        floor: Claude::FLOOR_VERSION,
        how_to_sign_in: "run `claude auth login`, or set ANTHROPIC_API_KEY",
        inspect: || Box::pin(async { Claude::new().inspect().await }),
        read_only: |setup| setup.place(claude(setup).read_only(), Tmux::claude),
        #[cfg(feature = "mcp")]
        observer: |setup| AgentObserver::claude(claude(setup)),
    }),
};

pub(super) const COMMAND: Definition = Definition {
    name: "command",
    has_exec: false,
    adapter: |setup| setup.place(command(setup), Tmux::command),
    cli: None,
};

fn codex(setup: &Setup<'_>) -> Codex {
    let mut codex = if setup.exec { Codex::exec() } else { Codex::new() };
    codex.model = setup.model.map(str::to_owned);
    codex.program = setup.configure(codex.program);
    codex
}

fn claude(setup: &Setup<'_>) -> Claude {
    let mut claude = Claude::new();
    claude.model = setup.model.map(str::to_owned);
    claude.program = setup.configure(claude.program);
    claude
}

fn command(setup: &Setup<'_>) -> Command {
    let mut words = setup.args.iter();
    let program = words.next().cloned().unwrap_or_default();
    let program = match setup.folder {
        // So that `./script` runs what `cd FOLDER && ./script` would.
        Some(folder) if program.as_encoded_bytes().contains(&b'/') && !setup.remote => {
            folder.join(program).into()
        }
        _ => program,
    };
    let command = Command::new(program).args(words).keep_daemons(setup.keep_daemons);
    command.via(setup.via).remote(setup.remote)
}

pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) has_exec: bool,
    pub(super) adapter: fn(&Setup<'_>) -> Box<dyn Adapter>,
    /// `None` for a plain command.
    pub(super) cli: Option<CliInfo>,
}

type Inspection = Pin<Box<dyn Future<Output = Result<Installation, Failure>> + Send>>;

/// What seats knows of an agent's CLI.
#[derive(Debug)]
pub struct CliInfo {
    /// The npm package that installs it.
    pub package: &'static str,
    /// The version that seats is tested with.
    pub tested: Version,
    /// The oldest version that passes the conformance suite.
    pub floor: Version,
    /// What to tell a person who is not signed in.
    pub how_to_sign_in: &'static str,
    inspect: fn() -> Inspection,
    pub(super) read_only: fn(&Setup<'_>) -> Box<dyn Adapter>,
    #[cfg(feature = "mcp")]
    pub(super) observer: fn(&Setup<'_>) -> AgentObserver,
}

impl CliInfo {
    /// Finds the CLI on `PATH`, and asks for its version and sign-in. No model is asked.
    pub async fn inspect(&self) -> Result<Installation, Failure> {
        (self.inspect)().await
    }
}

/// What an adapter is built from.
pub(super) struct Setup<'a> {
    pub(super) bin: Option<&'a Path>,
    pub(super) model: Option<&'a str>,
    pub(super) args: &'a [OsString],
    pub(super) exec: bool,
    pub(super) tmux: bool,
    pub(super) keep_daemons: bool,
    pub(super) via: &'a [String],
    pub(super) remote: bool,
    pub(super) folder: Option<&'a Path>,
    /// The host's variables that even a read-only agent gets.
    pub(super) inherited: Vec<&'a OsStr>,
}

impl Setup<'_> {
    fn configure(&self, mut program: Program) -> Program {
        if let Some(bin) = self.bin {
            program = program.bin(bin);
        }
        for name in &self.inherited {
            program = program.inherit_env(name);
        }
        program.args(self.args).keep_daemons(self.keep_daemons).via(self.via).remote(self.remote)
    }

    fn place<A: Adapter + 'static>(&self, agent: A, in_tmux: fn(A) -> Tmux) -> Box<dyn Adapter> {
        if self.tmux { Box::new(in_tmux(agent)) } else { Box::new(agent) }
    }
}
