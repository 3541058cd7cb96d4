//! The arguments of `seats run`, and what they stand for in the libraries.

use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use seats_adapters::{Claude, Codex, Command, Tmux};
use seats_core::{Adapter, Grant, StallPolicy, Task, Window};

use super::account::Account;
use crate::mistake::Mistake;

const LONGEST_STDIN: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Agent {
    Codex,
    Claude,
    Command,
}

#[derive(Clone, Copy, ValueEnum)]
enum Fallback {
    Codex,
    Claude,
}

#[derive(Args)]
#[command(after_help = "Durations read as 500ms, 90s, 15m, 1h30m or seconds; 0 and off are off.")]
pub(crate) struct Options {
    /// Who does the work
    pub(super) agent: Agent,
    /// The task, or - to read it from stdin. For command it is optional, and is the program's stdin
    #[arg(allow_hyphen_values = true, value_parser = not_an_option)]
    prompt: Option<String>,
    /// Taken only to say what was probably meant.
    #[arg(hide = true)]
    stray_words: Vec<OsString>,
    /// For command, the program and its arguments; otherwise more arguments for the CLI
    #[arg(last = true)]
    args: Vec<OsString>,

    /// The working folder
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The agent's binary [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// The model
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// The conversation to continue
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    resume: Option<String>,
    /// Run codex over `exec --json`, not `app-server`
    #[arg(long)]
    exec: bool,
    /// Run it in a private tmux server, and say how to attach
    #[arg(long)]
    tmux: bool,
    /// Approve a command by its leading words, write:GLOB or tool:NAME; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Spare what the run leaves behind after a normal exit
    #[arg(long)]
    keep_daemons: bool,
    /// Print the record instead of the reply
    #[arg(long)]
    pub(super) json: bool,

    #[command(flatten)]
    windows: Windows,
    #[command(flatten)]
    recovery: Recovery,
    #[command(flatten)]
    pub(super) account: Account,
}

#[derive(Args)]
#[command(next_help_heading = "Windows")]
struct Windows {
    /// The model and tool windows together
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    stall: Option<Window>,
    /// How long the model may show no progress [default: 6m]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    model_stall: Option<Window>,
    /// How long a tool may show no progress [default: 15m; off for command]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    tool_stall: Option<Window>,
    /// How long the turn may take to start [default: 2m]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    startup: Option<Window>,
    /// From the polite stop to the kill; 0 kills at once [default: 15s]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    grace: Option<Window>,
    /// The wall clock, over all attempts [default: 2h]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    timeout: Option<Window>,
}

#[derive(Args)]
#[command(next_help_heading = "Recovery and caps")]
struct Recovery {
    /// At the first stall, interrupt the agent and ask it to carry on
    #[arg(long)]
    nudge: bool,
    /// Try up to N more times after stuck, exited, provider_unavailable or rate_limited
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    retries: Option<u32>,
    /// Hand the task to this agent, once, after a provider failure
    #[arg(long, value_name = "AGENT")]
    fallback: Option<Fallback>,
    /// Call it a loop when tool calls repeat N times with the same results; 0 never [default: 8]
    #[arg(long, value_name = "N")]
    loop_repeats: Option<u32>,
    /// Cap the model's responses
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_turns: Option<u64>,
    /// Cap input and output tokens together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Cap the cost, in US dollars (claude only)
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost_usd: Option<f64>,
}

/// A prompt may begin with a list's dash or front matter, but `--stal` is a slip.
fn not_an_option(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or_default();
    if name.starts_with(char::is_alphabetic) {
        return Err("there is no such option; if this is the prompt, give it on stdin with `-`");
    }
    Ok(text.to_owned())
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or("write an amount above zero, such as 2.50")
}

/// Applies a builder's setter, if there is a value for it.
pub(crate) fn maybe<B, V>(builder: B, set: fn(B, V) -> B, value: Option<V>) -> B {
    value.into_iter().fold(builder, set)
}

impl Options {
    /// Refuses what is missing, and what would have no effect.
    pub(crate) fn check(&self) -> Result<(), Mistake> {
        let (windows, recovery) = (&self.windows, &self.recovery);
        let is_command = self.agent == Agent::Command;
        let needs_dialogue = [
            ("--allow", !self.allow.is_empty()),
            ("--nudge", recovery.nudge && !self.tmux),
            ("--max-turns", recovery.max_turns.is_some()),
            ("--max-tokens", recovery.max_tokens.is_some()),
            ("--max-cost-usd", recovery.max_cost_usd.is_some()),
        ];
        let needs_agent = [
            ("--bin", self.bin.is_some()),
            ("--model", self.model.is_some()),
            ("--resume", self.resume.is_some()),
            ("--model-stall", windows.model_stall.is_some()),
            ("--startup", windows.startup.is_some()),
            ("--fallback", recovery.fallback.is_some()),
            ("--loop-repeats", recovery.loop_repeats.is_some()),
        ];
        let needs_pipes = [
            ("--exec", self.exec),
            ("--max-turns", recovery.max_turns.is_some()),
            ("--max-tokens", recovery.max_tokens.is_some()),
            ("--max-cost-usd", recovery.max_cost_usd.is_some()),
        ];
        let is_overridden =
            windows.tool_stall.is_some() && (is_command || windows.model_stall.is_some());
        let pointless: [(&[_], _, _); 6] = [
            (&needs_pipes, self.tmux, "with --tmux"),
            (&needs_agent, is_command, "on a plain command"),
            (&needs_dialogue, is_command, "on a plain command"),
            (&needs_dialogue, self.exec, "with --exec"),
            (&[("--exec", self.exec)], self.agent != Agent::Codex, "except on codex"),
            (&[("--stall", windows.stall.is_some())], is_overridden, "once each window is set"),
        ];
        for (options, _, when) in pointless.into_iter().filter(|(_, applies, _)| *applies) {
            if let Some((name, _)) = options.iter().find(|(_, is_given)| *is_given) {
                Err(format!("{name} has no effect {when}"))?;
            }
        }
        if recovery.loop_repeats == Some(1) {
            Err("--loop-repeats must be 2 or more, or 0 to turn the check off")?;
        }
        if is_command && self.args.is_empty() {
            Err("name the program after `--`, as in: seats run command -- make test")?;
        }
        if let Some(word) = self.stray_words.first().map(|word| word.display()) {
            Err(format!("unexpected `{word}`; quote a prompt that has several words"))?;
        }
        match &self.cwd {
            Some(cwd) if !cwd.is_dir() => {
                Err(format!("--cwd: `{}` is not a folder", cwd.display()))?
            }
            _ => Ok(()),
        }
    }

    /// Whether any option for the log, the record or notices was given.
    pub(crate) fn is_accounted_for(&self) -> bool {
        self.account != Account::default()
    }

    pub(crate) fn task(&self) -> Result<Task, Mistake> {
        let grant = Grant::new(&self.allow).map_err(|error| format!("--allow: {error}"))?;
        let prompt = match self.prompt.as_deref() {
            Some("-") => read_stdin()?,
            prompt => prompt.unwrap_or_default().to_owned(),
        };
        let prompt = match (self.agent, prompt.trim_start_matches('\u{feff}')) {
            (Agent::Command, _) => &prompt,
            (_, blank) if blank.trim().is_empty() => {
                Err("the prompt is empty; give it after the agent's name, or `-` to read stdin")?
            }
            (_, text) => text,
        };
        let task = maybe(Task::new(prompt), Task::in_folder, self.cwd.as_ref());
        Ok(maybe(task, Task::resuming, self.resume.as_ref()).with_grant(grant))
    }

    pub(crate) fn adapter(&self) -> Box<dyn Adapter> {
        let (bin, model, keep) = (self.bin.as_ref(), self.model.as_ref(), self.keep_daemons);
        match self.agent {
            Agent::Codex => {
                let codex = if self.exec { Codex::exec() } else { Codex::new() };
                let codex = maybe(maybe(codex, Codex::bin, bin), Codex::model, model);
                self.place(codex.args(&self.args).keep_daemons(keep), Tmux::codex)
            }
            Agent::Claude => {
                let claude = maybe(maybe(Claude::new(), Claude::bin, bin), Claude::model, model);
                self.place(claude.args(&self.args).keep_daemons(keep), Tmux::claude)
            }
            Agent::Command => {
                let mut words = self.args.iter();
                let program = self.program_in_folder(words.next().cloned().unwrap_or_default());
                self.place(Command::new(program).args(words).keep_daemons(keep), Tmux::command)
            }
        }
    }

    fn place<A: Adapter + 'static>(&self, agent: A, in_tmux: fn(A) -> Tmux) -> Box<dyn Adapter> {
        if self.tmux { Box::new(in_tmux(agent)) } else { Box::new(agent) }
    }

    /// `--cwd DIR -- ./script` runs what `cd DIR && ./script` would.
    fn program_in_folder(&self, program: OsString) -> OsString {
        match &self.cwd {
            Some(cwd) if program.as_encoded_bytes().contains(&b'/') => cwd.join(program).into(),
            _ => program,
        }
    }

    pub(crate) fn fallback(&self) -> Option<Box<dyn Adapter>> {
        Some(match self.recovery.fallback? {
            Fallback::Codex => {
                self.place(Codex::new().keep_daemons(self.keep_daemons), Tmux::codex)
            }
            Fallback::Claude => {
                self.place(Claude::new().keep_daemons(self.keep_daemons), Tmux::claude)
            }
        })
    }

    pub(crate) fn policy(&self) -> StallPolicy {
        let (windows, recovery) = (&self.windows, &self.recovery);
        let policy = StallPolicy::default().nudge(recovery.nudge);
        let policy = maybe(policy, StallPolicy::stall, windows.stall);
        let policy = maybe(policy, StallPolicy::model_stall, windows.model_stall);
        let policy = maybe(policy, StallPolicy::tool_stall, windows.tool_stall);
        let policy = maybe(policy, StallPolicy::startup, windows.startup);
        let policy = maybe(policy, StallPolicy::grace, windows.grace);
        let policy = maybe(policy, StallPolicy::timeout, windows.timeout);
        let policy = maybe(policy, StallPolicy::retries, recovery.retries);
        let policy = maybe(policy, StallPolicy::loop_repeats, recovery.loop_repeats);
        let policy = maybe(policy, StallPolicy::max_turns, recovery.max_turns);
        let policy = maybe(policy, StallPolicy::max_tokens, recovery.max_tokens);
        maybe(policy, StallPolicy::max_cost_usd, recovery.max_cost_usd)
    }
}

fn read_stdin() -> Result<String, Mistake> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().take(LONGEST_STDIN + 1).read_to_end(&mut bytes);
    if read.map_err(|error| format!("cannot read the prompt: {error}"))? as u64 > LONGEST_STDIN {
        Err("the prompt on stdin is larger than 64 MiB")?;
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        format!("the prompt on stdin is not UTF-8 (at byte {at}); save it as UTF-8").into()
    })
}
