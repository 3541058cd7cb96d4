//! The short turns that `scripts/record` records from each CLI, and how each must end.

use std::path::{Path, PathBuf};

use seats_adapters::Acp;
use seats_core::{FailureKind, Grant, Record, Task};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cli {
    Claude,
    CodexAppServer,
    CodexExec,
    Gemini,
    Opencode,
    /// This and the next two go through the generic ACP adapter.
    Qwen,
    ClaudeBridge,
    CodexBridge,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Scenario {
    Reply,
    Reasoning,
    ToolCall,
    /// One request that the grant names, then one that it does not.
    Approval,
    CutStream,
    HangMidStream,
    Unauthorized,
    Refusal,
}

pub(crate) const REPLY: &str = "It is done.";
pub(crate) const GRANTED: &str = "touch granted";
pub(crate) const NOT_GRANTED: &str = "touch other";

pub(crate) fn task() -> Task {
    // A grant holds only within the task's folder, and the recorded one is gone.
    Task::new("Do the work.").in_folder("/").with_grant(Grant::new([GRANTED]).unwrap())
}

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")
}

impl Cli {
    pub(crate) const ALL: [Self; 8] = [
        Self::Claude,
        Self::CodexAppServer,
        Self::CodexExec,
        Self::Gemini,
        Self::Opencode,
        Self::Qwen,
        Self::ClaudeBridge,
        Self::CodexBridge,
    ];

    /// The adapter, for an agent that speaks ACP.
    pub(crate) fn acp(self) -> Option<Acp> {
        match self {
            Self::Claude | Self::CodexAppServer | Self::CodexExec => None,
            Self::Gemini => Some(Acp::gemini()),
            Self::Opencode => Some(Acp::opencode()),
            Self::Qwen | Self::ClaudeBridge | Self::CodexBridge => Some(Acp::new(self.folder())),
        }
    }

    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::CodexAppServer => "codex_app_server",
            Self::CodexExec => "codex_exec",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Qwen => "qwen",
            Self::ClaudeBridge => "claude_bridge",
            Self::CodexBridge => "codex_bridge",
        }
    }

    pub(crate) fn scenarios(self) -> impl Iterator<Item = (Scenario, PathBuf)> {
        let all = [
            (Scenario::Reply, "reply.jsonl"),
            (Scenario::Reasoning, "reasoning.jsonl"),
            (Scenario::ToolCall, "tool_call.jsonl"),
            (Scenario::Approval, "approval.jsonl"),
            (Scenario::CutStream, "cut_stream.jsonl"),
            (Scenario::HangMidStream, "hang_mid_stream.jsonl"),
            (Scenario::Unauthorized, "http_401.jsonl"),
            (Scenario::Refusal, "refusal.jsonl"),
        ];
        let folder = root().join("recorded").join(self.folder());
        all.into_iter()
            .filter(move |(scenario, _)| match scenario {
                Scenario::Approval => self != Self::CodexExec,
                // Other scenarios have these in them.
                Scenario::Reply | Scenario::ToolCall => self.acp().is_none(),
                _ => true,
            })
            .map(move |(scenario, file)| (scenario, folder.join(file)))
    }
}

impl Scenario {
    /// Holds for the live run and for its replay alike, so that nothing wrong is ever recorded.
    #[track_caller]
    pub(crate) fn assert_outcome(self, cli: Cli, record: &Record) {
        let expected = match self {
            Self::HangMidStream => Err(FailureKind::Stuck),
            // It retries in silence.
            Self::Unauthorized if cli == Cli::ClaudeBridge => Err(FailureKind::Stuck),
            Self::CutStream if matches!(cli, Cli::Gemini | Cli::Qwen) => {
                Err(FailureKind::ProviderUnavailable)
            }
            // These two are limits that docs/acp.md states: nothing in the messages tells.
            Self::CutStream if cli == Cli::Opencode => Ok(Some("Half aIt is done.")),
            Self::Refusal if matches!(cli, Cli::Gemini | Cli::Qwen) => Ok(Some("Half a")),
            Self::Unauthorized => Err(FailureKind::NotAuthenticated),
            // claude resends once and gives up; codex would go on resending.
            Self::Refusal if matches!(cli, Cli::Claude | Cli::ClaudeBridge | Cli::Opencode) => {
                Err(FailureKind::Refusal)
            }
            Self::Refusal => Err(FailureKind::RefusalRetryLoop),
            _ => Ok(Some(REPLY)),
        };
        let outcome = record.failure_kind().map_or(Ok(record.reply.as_deref()), Err);
        assert_eq!(outcome, expected, "{cli:?} {self:?}: {record:#?}");

        // codex asks with its shell around the command.
        let denied: Vec<_> = record.denied.iter().map(|line| line.contains(NOT_GRANTED)).collect();
        let expected: &[bool] = if self == Self::Approval { &[true] } else { &[] };
        assert_eq!(denied, expected, "{cli:?} {self:?} denied {:?}", record.denied);
    }
}
