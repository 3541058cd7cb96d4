//! What a worker reports, in terms that fit any agent.

use std::time::Duration;

use serde_json::Value;

use crate::contract::approval::{Approval, Request};
use crate::contract::ending::Containment;
use crate::contract::failure::Failure;
use crate::contract::transcript::Item;
use crate::contract::usage::Usage;
use crate::contract::warning::Warning;
use crate::support::text::json_size;

/// One thing that a worker did or said.
///
/// Events tell the supervisor what the worker is waiting for, and so which window applies. Only
/// those marked *progress* restart a window.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The id under which this conversation can be resumed. This is only a handshake, so the
    /// start-up window keeps running.
    Conversation {
        /// The agent's own id.
        id: String,
    },
    /// The worker runs in a terminal, where a person can look in.
    Terminal {
        /// The shell command that attaches to it.
        attach: String,
    },
    /// A nudge or an interrupt's message could not be confirmed as delivered. It is not sent again.
    Undelivered {
        /// What stood in the way, such as an open dialog.
        reason: String,
    },
    /// A turn began, and the worker now waits for the model. *Progress.*
    TurnStarted,
    /// A piece of the model's response. *Progress*, unless a retry merely replays it.
    Delta {
        /// Which part of the response it belongs to.
        kind: DeltaKind,
        /// The new text.
        text: String,
    },
    /// A finished message from the model. *Progress*, unless a retry merely replays it.
    Message {
        /// The whole message.
        text: String,
    },
    /// Work that no other event describes, such as a finished reasoning step. *Progress.*
    Progress,
    /// The worker now waits for a tool. *Progress.*
    ToolStarted(ToolCall),
    /// A tool printed, or a subagent spoke. *Progress* while the worker waits for that call.
    ToolOutput {
        /// The call's id.
        id: String,
        /// The new output; may be empty where the worker cannot see it.
        text: String,
    },
    /// The worker stopped waiting for a tool, which runs on in the background.
    ToolYielded {
        /// The call's id.
        id: String,
    },
    /// The worker waits again for a tool that had yielded. The tool's window continues from where
    /// it paused.
    ToolPolled {
        /// The call's id.
        id: String,
    },
    /// A call failed, as a command does with a status other than 0. Its
    /// [`ToolFinished`](Self::ToolFinished) follows.
    ToolFailed {
        /// The call's id.
        id: String,
    },
    /// A tool ended. *Progress* if the worker was waiting for it.
    ToolFinished {
        /// The call's id.
        id: String,
        /// The result. Loops are found by comparing it, so leave out timings and generated ids.
        output: String,
    },
    /// The worker waits for [`Control::Answer`](crate::Control::Answer); no window runs meanwhile.
    ApprovalRequested(Approval),
    /// The worker no longer needs that answer.
    ApprovalWithdrawn {
        /// The approval's id.
        id: String,
    },
    /// The agent's own configuration refused a request, without asking.
    Denied(Request),
    /// What was consumed since the last such event.
    Usage(Usage),
    /// The provider is keeping the stream open. Extends the model window, to at most twice its
    /// length.
    Ping,
    /// The agent is about to send its request to the provider again.
    Retry {
        /// Why the last try failed.
        cause: RetryCause,
        /// How long the agent says that it will wait first.
        delay: Duration,
    },
    /// A status line, a warning, stderr, or anything else that is not protocol.
    Notice {
        /// What was printed.
        text: String,
    },
    /// Something that the run's record must mention, even if the turn succeeds.
    Warning {
        /// The word for the record.
        warning: Warning,
        /// What happened, for a person to read.
        detail: String,
    },
    /// A protocol message of a type that the adapter does not know. The run warns of
    /// [`ProtocolDrift`](Warning::ProtocolDrift).
    Unknown {
        /// The type's name.
        kind: String,
        /// The message as it arrived.
        raw: String,
    },
    /// A successful result while a background task or a queued turn is still live.
    ///
    /// The supervisor waits for the final result. If a tool window passes with no work, this reply
    /// becomes the run's result.
    Interim {
        /// The reply so far.
        reply: String,
    },
    /// The turn succeeded, and the worker should now end. New work before it ends reopens the turn.
    Finished {
        /// The agent's last message.
        reply: String,
    },
    /// The turn failed.
    Failed(Failure),
    /// Something for the run's [transcript](crate::transcript), which is where it goes. It moves no
    /// window, so the same fact is reported as one of the other events too.
    Item(Box<Item>),
    /// The agent called one of the [host's tools](crate::Task::with_tool), and waits for
    /// [`Control::HostToolReturned`](crate::Control::HostToolReturned). Report the call as
    /// [`ToolStarted`](Self::ToolStarted) too, so that it has the tool window.
    /// [`ApprovalWithdrawn`](Self::ApprovalWithdrawn) with this id stops the tool.
    HostToolCalled {
        /// Pairs the result with the call; unique within an attempt.
        id: String,
        /// The tool's name, as the host gave it.
        name: String,
        /// The arguments.
        input: Value,
    },
    /// The turn is over, and a worker that [stays warm](crate::Attempt::stays_warm) can take
    /// another. It comes after the final event, in place of the worker's end.
    Ready {
        /// Which of its processes are being tracked.
        containment: Containment,
    },
}

impl Event {
    /// Roughly the bytes that this event keeps on the heap.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Conversation { id }
            | Self::ToolYielded { id }
            | Self::ToolPolled { id }
            | Self::ToolFailed { id }
            | Self::ApprovalWithdrawn { id } => id.len(),
            Self::Delta { text, .. } | Self::Message { text } | Self::Notice { text } => text.len(),
            Self::Terminal { attach: text } | Self::Undelivered { reason: text } => text.len(),
            Self::Warning { detail, .. } => detail.len(),
            Self::Interim { reply } | Self::Finished { reply } => reply.len(),
            Self::ToolOutput { id, text } | Self::ToolFinished { id, output: text } => {
                id.len() + text.len()
            }
            Self::ToolStarted(call) => call.size(),
            Self::ApprovalRequested(approval) => approval.size(),
            Self::Denied(request) => request.size(),
            Self::Unknown { kind, raw } => kind.len() + raw.len(),
            Self::TurnStarted | Self::Progress | Self::Usage(_) | Self::Ping => 0,
            Self::HostToolCalled { input, .. } => json_size(input),
            Self::Item(item) => json_size(item),
            Self::Retry { .. } | Self::Failed(_) | Self::Ready { .. } => 0,
        }
    }
}

/// The part of a response that a delta belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeltaKind {
    /// The message.
    Text,
    /// The model's reasoning.
    Reasoning,
    /// A tool call's arguments.
    ToolInput,
}

/// A call that the worker waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs later events with this call.
    pub id: String,
    /// Decides what counts as evidence of work.
    pub kind: ToolKind,
    /// The name under which the agent knows the tool.
    pub name: String,
    /// The arguments, usually as JSON.
    pub input: String,
    /// What loops are found by, where [`input`](Self::input) will not do: the arguments without any
    /// caption, and with the folder.
    pub comparable_input: Option<String>,
    /// The subagent that made the call. Each agent's calls are searched for loops apart.
    pub subagent: Option<String>,
    /// Shared by the calls that the model made before it saw any of their results, such as those of
    /// one response. Equal calls in a batch count once towards a loop. If it is not set, calls that
    /// overlap are a batch.
    pub batch: Option<String>,
    /// How long the tool says that it will be silent, as a timer does. Its window starts after that.
    pub stated_time: Option<Duration>,
}

impl ToolCall {
    /// A call with no arguments.
    pub fn new(id: impl Into<String>, kind: ToolKind, name: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            kind,
            name: name.into(),
            input: String::new(),
            comparable_input: None,
            subagent: None,
            batch: None,
            stated_time: None,
        }
    }

    /// Sets the arguments.
    #[must_use]
    pub fn with_input(self, input: impl Into<String>) -> Self {
        Self { input: input.into(), ..self }
    }

    fn size(&self) -> usize {
        let optional = [&self.comparable_input, &self.subagent, &self.batch].into_iter().flatten();
        [&self.id, &self.name, &self.input].into_iter().chain(optional).map(String::len).sum()
    }
}

/// What kind of thing a [`ToolCall`] waits for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolKind {
    /// A shell command. Its own processes show whether it is working. A process that shares both
    /// the agent's session and the agent's stdout is taken for part of the agent, and does not
    /// count.
    Command,
    /// Another agent. Its messages are this call's output, and its tools are calls of their own.
    Subagent,
    /// The agent is summarising its context.
    Compaction,
    /// Any other tool, which a helper process such as an MCP server may serve.
    Other,
    /// A hook, or other work that the CLI starts for itself and not for the model. It may run at
    /// any point, even before the turn or after it. It has the tool window, and the wait that it
    /// interrupts carries on afterwards.
    Hook,
}

/// Why an agent retries a request.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum RetryCause {
    /// An HTTP status or a connection error. If the window runs out, the run fails with this error.
    Error(Failure),
    /// The provider said nothing for too long.
    Silence,
    /// The agent does not say. This counts as [`Silence`](Self::Silence) if the try lasted a while,
    /// and as a provider outage if it failed quickly.
    Unstated,
}
