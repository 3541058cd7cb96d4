//! The options that describe a worker, which `run`, `acp`, `pair` and `supervise` share.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use seats_adapters::{AgentKind, AgentSpec, SchemaSource, TaskOptions, Via, WorkerSpec};
use seats_core::account::AccountName;
use seats_core::{Access, Effort, RunSettings, SettingError, Window};

use crate::mistake::Mistake;

pub(crate) const TASK_HEADING: &str = "Task";

/// An option for each key of a [`WorkerSpec`], but for `agent` and `args`, which are not options.
#[derive(Args)]
pub(crate) struct WorkerFlags {
    /// The agent's binary [default: found on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// The model
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    model: Option<String>,
    /// Run codex over `exec --json`, not `app-server`
    #[arg(long)]
    exec: bool,
    /// Run it in a private tmux server, and say how to attach
    #[arg(long)]
    tmux: bool,
    /// Spare what the run leaves behind after a normal exit
    #[arg(long)]
    keep_daemons: bool,
    /// The prompt is untrusted text: no slash command runs and no @path is attached
    #[arg(long)]
    literal_prompt: bool,
    /// A launcher before the program and the fallback's, such as 'prlimit --data=4000000000'
    #[arg(long, value_name = "WORDS")]
    via: Option<Via>,
    /// The worker's processes and files are out of sight, as under ssh or docker exec
    #[arg(long)]
    remote: bool,
    #[command(flatten)]
    task: TaskFlags,
    #[command(flatten)]
    windows: Windows,
    #[command(flatten)]
    recovery: Recovery,
}

#[derive(Args)]
#[command(next_help_heading = TASK_HEADING)]
struct TaskFlags {
    /// Add this to the agent's system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = not_an_option)]
    instructions: Option<String>,
    /// How hard the model reasons: minimal, low, medium, high, xhigh or max
    #[arg(long, value_name = "LEVEL")]
    effort: Option<Effort>,
    /// Attach a PNG, JPEG, GIF or WebP image; repeatable
    #[arg(long, value_name = "FILE")]
    image: Vec<PathBuf>,
    /// Add the MCP servers in this file, which has the usual mcpServers JSON
    #[arg(long, value_name = "FILE")]
    mcp: Option<PathBuf>,
    /// Ask for JSON that fits this JSON Schema; any other answer is bad_output, exit code 30
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// The CLI's nearest sandbox or permission mode: read-only, workspace or full
    #[arg(long, value_name = "LEVEL")]
    access: Option<Access>,
    /// Branch the resumed conversation, and leave that one as it is
    #[arg(long)]
    fork: bool,
    /// Have the agent propose a plan first, which you accept or send back with --ask
    #[arg(long)]
    plan: bool,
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
    /// The shorter window for a command that is plainly blocked for good [default: 1m]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    blocked_stall: Option<Window>,
    /// How long the turn may take to start [default: 2m]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    startup: Option<Window>,
    /// From the polite stop to the kill; 0 kills at once [default: 15s]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    grace: Option<Window>,
    /// The wall clock, over all attempts [default: 2h]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    timeout: Option<Window>,
    /// Stop the wall clock while an approval waits for a person
    #[arg(long)]
    approvals_pause_timeout: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Recovery and caps")]
struct Recovery {
    /// Stop a stalled command and tell the agent why, so that its turn goes on; three times at most
    #[arg(long)]
    stop_tools: bool,
    /// At the first stall, interrupt the agent and ask it to carry on; also tell it if it repeats itself
    #[arg(long)]
    nudge: bool,
    /// Try up to N more times after stuck, exited, provider_unavailable or rate_limited
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    retries: Option<u32>,
    /// Hand the task to this agent, once, after a provider failure
    #[arg(long, value_name = "AGENT", value_parser = agent_among(AgentKind::fallbacks()))]
    fallback: Option<AgentKind>,
    /// Share what is known of a provider's outage or limit with every run of this name
    #[arg(long, value_name = "NAME")]
    account: Option<AccountName>,
    /// Let at most N of that account's runs be live at once; the others wait
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = places)]
    account_limit: Option<NonZeroU32>,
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

impl WorkerFlags {
    pub(crate) fn spec(&self, kind: AgentKind, args: &[OsString]) -> WorkerSpec {
        let Self { task, windows, recovery, .. } = self;
        let mut agent = AgentSpec::new(kind);
        agent.bin = self.bin.clone();
        agent.model = self.model.clone();
        agent.args = args.to_vec();
        agent.exec = self.exec;
        agent.tmux = self.tmux;
        agent.keep_daemons = self.keep_daemons;
        agent.via = self.via.clone();
        agent.remote = self.remote;
        agent.account = recovery.account.clone();
        agent.account_limit = recovery.account_limit;

        let mut settings = RunSettings::default();
        settings.stall = windows.stall;
        settings.model_stall = windows.model_stall;
        settings.tool_stall = windows.tool_stall;
        settings.blocked_stall = windows.blocked_stall;
        settings.startup = windows.startup;
        settings.grace = windows.grace;
        settings.timeout = windows.timeout;
        settings.approvals_pause_timeout = windows.approvals_pause_timeout;
        settings.stop_tools = recovery.stop_tools;
        settings.nudge = recovery.nudge;
        settings.retries = recovery.retries.unwrap_or(0);
        settings.fallback = recovery.fallback.as_ref().map(AgentKind::to_string);
        settings.loop_repeats = recovery.loop_repeats;
        settings.max_turns = recovery.max_turns;
        settings.max_tokens = recovery.max_tokens;
        settings.max_cost_usd = recovery.max_cost_usd;
        settings.literal_prompt = self.literal_prompt;

        let mut worker = WorkerSpec::new(agent, settings);
        worker.options = task.options();
        worker
    }
}

impl TaskFlags {
    fn options(&self) -> TaskOptions {
        let mut options = TaskOptions::default();
        options.instructions = self.instructions.clone();
        options.effort = self.effort.clone();
        options.image = self.image.clone();
        options.mcp = self.mcp.clone();
        options.schema = self.schema.clone().map(SchemaSource::File);
        options.access = self.access.clone();
        options.fork = self.fork;
        options.plan = self.plan;
        options
    }
}

/// A text may begin with a list's dash or front matter, but `--stal` is a slip.
pub(crate) fn is_like_an_option(text: &str) -> bool {
    let name = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or_default();
    name.starts_with(char::is_alphabetic)
}

fn not_an_option(text: &str) -> Result<String, &'static str> {
    (!is_like_an_option(text))
        .then(|| text.to_owned())
        .ok_or("give the text before the next option")
}

/// Reads the name of one of these agents, and lists them in the help.
pub(crate) fn agent_among(
    kinds: impl Iterator<Item = AgentKind>,
) -> impl TypedValueParser<Value = AgentKind> {
    PossibleValuesParser::new(kinds.map(|kind| kind.name())).try_map(|name| name.parse())
}

/// The library's refusal, with the option's name in place of the key.
pub(crate) fn wrong_option(error: SettingError) -> Mistake {
    match error.key() {
        "args" => "name the program after `--`, as in: seats run command -- make test".into(),
        key => format!("--{} {}", key.replace('_', "-"), error.problem()).into(),
    }
}

fn places(text: &str) -> Result<NonZeroU32, &'static str> {
    text.parse().or(Err("write a whole number above zero"))
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or("write an amount above zero, such as 2.50")
}

#[test]
fn every_key_of_a_worker_has_an_option_that_sets_it() {
    use clap::FromArgMatches;

    let parser = WorkerFlags::augment_args(clap::Command::new("seats").no_binary_name(true));
    let keys_after = |words: &[&str]| {
        let flags =
            WorkerFlags::from_arg_matches(&parser.clone().try_get_matches_from(words).ok()?);
        serde_json::to_value(flags.ok()?.spec(AgentKind::CODEX, &[])).ok()
    };
    let unset = keys_after(&[]).unwrap();
    let unset = unset.as_object().unwrap();
    for key in unset.keys().filter(|key| !["agent", "args"].contains(&key.as_str())) {
        let option = format!("--{}", key.replace('_', "-"));
        let with = |value| keys_after(&[&option, value]);
        let values = ["7", "claude", "low", "full"];
        let set = keys_after(&[&option]).or(values.into_iter().find_map(with)).expect(&option);
        let changed: Vec<_> = unset.keys().filter(|other| set[other] != unset[*other]).collect();
        assert_eq!(changed, [key]);
    }
}
