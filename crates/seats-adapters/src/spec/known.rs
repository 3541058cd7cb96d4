//! The agents that seats knows by name. A row of [`AGENTS`] makes one available to `seats run`,
//! `seats acp`, pairs, pipeline files, `seats doctor` and Temporal.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::pin::Pin;

use seats_core::{Adapter, Failure};

use crate::acp::Acp;
use crate::claude::Claude;
use crate::codex::Codex;
use crate::command::Command;
use crate::installation::{Installation, Version};
#[cfg(feature = "mcp")]
use crate::mcp::AgentObserver;
use crate::program::Program;
use crate::tmux::Tmux;

pub(super) const AGENTS: &[Definition] = &[CODEX, CLAUDE, GEMINI, OPENCODE, ACP, COMMAND];

pub(super) const CODEX: Definition = Definition {
    name: "codex",
    has_model: true,
    has_exec: true,
    has_tmux: true,
    adapter: |setup| setup.place(codex(setup), Tmux::codex),
    cli: Some(CliInfo {
        package: "@openai/codex",
        tested: Codex::TESTED_VERSION,
        floor: Codex::FLOOR_VERSION,
        how_to_sign_in: "run `codex login`, or set CODEX_API_KEY; codex reads OPENAI_API_KEY only \
                         for a provider of your own, which may need no sign-in",
        inspect: || Box::pin(async { Codex::new().inspect().await }),
    }),
    restricted: Some(Restricted {
        read_only: |setup| setup.place(codex(setup).read_only(), Tmux::codex),
        #[cfg(feature = "mcp")]
        observer: |setup| AgentObserver::codex(codex(setup)),
    }),
};

pub(super) const CLAUDE: Definition = Definition {
    name: "claude",
    has_model: true,
    has_exec: false,
    has_tmux: true,
    adapter: |setup| setup.place(claude(setup), Tmux::claude),
    cli: Some(CliInfo {
        package: "@anthropic-ai/claude-code",
        tested: Claude::TESTED_VERSION,
        floor: Claude::FLOOR_VERSION,
        how_to_sign_in: "run `claude auth login`, or set ANTHROPIC_API_KEY",
        inspect: || Box::pin(async { Claude::new().inspect().await }),
    }),
    restricted: Some(Restricted {
        read_only: |setup| setup.place(claude(setup).read_only(), Tmux::claude),
        #[cfg(feature = "mcp")]
        observer: |setup| AgentObserver::claude(claude(setup)),
    }),
};

pub(super) const GEMINI: Definition = Definition {
    name: "gemini",
    adapter: |setup| acp(Acp::gemini(), setup),
    cli: Some(CliInfo {
        package: "@google/gemini-cli",
        tested: Acp::TESTED_GEMINI,
        floor: Acp::TESTED_GEMINI,
        how_to_sign_in: "run `gemini` and sign in, or set GEMINI_API_KEY",
        inspect: || Box::pin(async { Acp::gemini().inspect().await }),
    }),
    ..ACP
};

pub(super) const OPENCODE: Definition = Definition {
    name: "opencode",
    adapter: |setup| acp(Acp::opencode(), setup),
    cli: Some(CliInfo {
        package: "opencode-ai",
        tested: Acp::TESTED_OPENCODE,
        floor: Acp::TESTED_OPENCODE,
        how_to_sign_in: "run `opencode auth login`",
        inspect: || Box::pin(async { Acp::opencode().inspect().await }),
    }),
    ..ACP
};

pub(super) const ACP: Definition = Definition {
    name: "acp",
    has_model: true,
    has_exec: false,
    has_tmux: false,
    adapter: |setup| {
        let (program, args) = setup.named_program();
        acp(Acp::new(program), &Setup { args, ..setup.clone() })
    },
    cli: None,
    restricted: None,
};

pub(super) const COMMAND: Definition = Definition {
    name: "command",
    has_model: false,
    has_exec: false,
    has_tmux: true,
    adapter: |setup| setup.place(command(setup), Tmux::command),
    cli: None,
    restricted: None,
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

fn acp(mut agent: Acp, setup: &Setup<'_>) -> Box<dyn Adapter> {
    agent.model = setup.model.map(str::to_owned);
    agent.program = setup.configure(agent.program);
    Box::new(agent)
}

fn command(setup: &Setup<'_>) -> Command {
    let (program, args) = setup.named_program();
    let command = Command::new(program).args(args).keep_daemons(setup.keep_daemons);
    command.via(setup.via).remote(setup.remote)
}

pub(super) struct Definition {
    pub(super) name: &'static str,
    pub(super) has_model: bool,
    pub(super) has_exec: bool,
    pub(super) has_tmux: bool,
    pub(super) adapter: fn(&Setup<'_>) -> Box<dyn Adapter>,
    /// `None` if the arguments name the program.
    pub(super) cli: Option<CliInfo>,
    /// `None` if it can neither observe nor supervise.
    pub(super) restricted: Option<Restricted>,
}

/// The agent with no tool that changes anything, and none of the folder's own settings.
pub(super) struct Restricted {
    pub(super) read_only: fn(&Setup<'_>) -> Box<dyn Adapter>,
    #[cfg(feature = "mcp")]
    pub(super) observer: fn(&Setup<'_>) -> AgentObserver,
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
}

impl CliInfo {
    /// Finds the CLI on `PATH`, and asks for its version and sign-in. No model is asked.
    pub async fn inspect(&self) -> Result<Installation, Failure> {
        (self.inspect)().await
    }
}

/// What an adapter is built from.
#[derive(Clone)]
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
    /// The program that the first argument names, and the other arguments.
    fn named_program(&self) -> (OsString, &[OsString]) {
        let Some((program, args)) = self.args.split_first() else { return Default::default() };
        match self.folder {
            // So that `./script` runs what `cd FOLDER && ./script` would.
            Some(folder) if program.as_encoded_bytes().contains(&b'/') && !self.remote => {
                (folder.join(program).into(), args)
            }
            _ => (program.clone(), args),
        }
    }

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
