//! Where each known agent departs from a plain reading of the protocol.

use super::asides::{self, Aside};
use crate::acp::wire::Update;

#[derive(Clone, Copy)]
pub(super) struct Quirks {
    /// Finds what the agent itself says, in an update that looks like the model's work.
    pub(super) aside: fn(&Update) -> Option<Aside>,
    pub(super) tool_name: NameIn,
    /// The tool whose title is its literal command. Only a preset is believed in this.
    pub(super) command_in_title_of: Option<&'static str>,
    /// It announces a call with no arguments, while the model is still writing them.
    pub(super) announces_early: bool,
    /// A denial ends its turn, even if the rest of the model's response is still to come.
    pub(super) ends_at_denial: bool,
    /// It asks nothing about a shell line with no program in it, such as `> file`.
    pub(super) redirects_unasked: bool,
    /// A request to run a command lacks the folder, and may overtake the update that has it.
    pub(super) asks_before_describing: bool,
    /// A cancel that finds it waiting for its model erases the prompt, and all the work since.
    pub(super) forgets_when_cancelled: bool,
    /// It goes on waiting for a shell that a signal has ended.
    pub(super) misses_stopped_commands: bool,
    /// The tools that run another agent, whose work is not shown.
    pub(super) subagent_tools: &'static [&'static str],
    pub(super) counting: Counting,
    /// The output at which it cuts a response short, and still says `end_turn`.
    pub(super) most_output_tokens: Option<u64>,
    /// It may leave the model's provider to a CLI that it has started.
    pub(super) may_be_a_bridge: bool,
    /// It is `seats acp`, which takes whole answers and ends its own commands.
    pub(super) is_seats: bool,
}

/// Where a tool's name is, if a call has no `name`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NameIn {
    Nowhere,
    /// Before the id's first `__`.
    Id,
    FirstTitle,
    /// In `_meta.toolName`.
    Meta,
}

/// How tokens and responses are counted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    /// A prompt's response has that prompt's tokens.
    Prompts,
    /// The same, with reasoning apart from output. A `usage_update` ends each model response.
    PromptsAndResponses,
    /// A prompt's response has the tokens of only the last model response.
    LastResponse,
    /// Each model response's tokens are in an update's `_meta`.
    Meta,
}

pub(super) const PLAIN: Quirks = Quirks {
    aside: |_| None,
    tool_name: NameIn::Nowhere,
    command_in_title_of: None,
    announces_early: false,
    ends_at_denial: false,
    redirects_unasked: false,
    asks_before_describing: false,
    forgets_when_cancelled: false,
    misses_stopped_commands: false,
    subagent_tools: &[],
    counting: Counting::Prompts,
    most_output_tokens: None,
    may_be_a_bridge: true,
    is_seats: false,
};

pub(super) const GEMINI: Quirks = Quirks {
    aside: asides::of_gemini,
    tool_name: NameIn::Id,
    command_in_title_of: Some("run_shell_command"),
    forgets_when_cancelled: true,
    subagent_tools: &["invoke_agent", "codebase_investigator", "generalist", "cli_help"],
    counting: Counting::PromptsAndResponses,
    may_be_a_bridge: false,
    ..PLAIN
};

pub(super) const OPENCODE: Quirks = Quirks {
    tool_name: NameIn::FirstTitle,
    announces_early: true,
    ends_at_denial: true,
    redirects_unasked: true,
    misses_stopped_commands: true,
    asks_before_describing: true,
    subagent_tools: &["task"],
    counting: Counting::LastResponse,
    most_output_tokens: Some(32_000),
    may_be_a_bridge: false,
    ..PLAIN
};

/// The quirks of an agent with no preset, by the name that it gives.
pub(super) fn of(name: &str) -> Quirks {
    match name {
        "gemini-cli" => Quirks { command_in_title_of: None, ..GEMINI },
        "OpenCode" => OPENCODE,
        "qwen-code" => Quirks {
            tool_name: NameIn::Meta,
            announces_early: true,
            subagent_tools: &["agent", "task"],
            counting: Counting::Meta,
            may_be_a_bridge: false,
            ..PLAIN
        },
        "@agentclientprotocol/claude-agent-acp" => {
            Quirks { announces_early: true, subagent_tools: &["Agent", "Task"], ..PLAIN }
        }
        "@agentclientprotocol/codex-acp" => {
            Quirks { aside: asides::of_codex, ends_at_denial: true, ..PLAIN }
        }
        "seats" => Quirks { counting: Counting::Meta, is_seats: true, ..PLAIN },
        _ => PLAIN,
    }
}

impl Default for Quirks {
    fn default() -> Self {
        PLAIN
    }
}
