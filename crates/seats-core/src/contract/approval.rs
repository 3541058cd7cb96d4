//! What a worker asks of the host, and the answer.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::contract::change::FileChange;
use crate::contract::inquiry::Inquiry;
use crate::support::text::json_size;

/// A question that the worker waits on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    /// Pairs the answer with the question; unique within an attempt.
    pub id: String,
    /// What the worker wants to do.
    pub request: Request,
    /// Whether the worker says that a person must answer. No grant then does.
    #[serde(default)]
    pub needs_a_person: bool,
    /// The id of the [call](crate::transcript::ToolStarted) that waits for the answer.
    pub call: Option<String>,
    /// Why the agent, or its CLI, asks.
    pub reason: Option<String>,
    /// What a write would change, where the agent says.
    #[serde(default)]
    pub changes: Vec<FileChange>,
    /// The call's arguments, in the tool's own shape. A shell command has the key `command`.
    pub input: Option<Value>,
    /// What is asked, if it is more than permission.
    pub inquiry: Option<Inquiry>,
}

impl Approval {
    /// A question with the id that its answer will carry.
    pub fn new(id: impl Into<String>, request: Request) -> Self {
        Self {
            id: id.into(),
            request,
            needs_a_person: false,
            call: None,
            reason: None,
            changes: Vec::new(),
            input: None,
            inquiry: None,
        }
    }

    /// Sets [`needs_a_person`](Self::needs_a_person).
    #[must_use]
    pub fn needing_a_person(self, needs_a_person: bool) -> Self {
        Self { needs_a_person, ..self }
    }

    /// Sets the [`inquiry`](Self::inquiry), which needs a person.
    #[must_use]
    pub fn with_inquiry(self, inquiry: Inquiry) -> Self {
        Self { inquiry: Some(inquiry), needs_a_person: true, ..self }
    }

    /// Whether it asks for information, which a yes or a no does not give.
    pub(crate) fn is_question(&self) -> bool {
        matches!(self.inquiry, Some(Inquiry::Questions { .. } | Inquiry::Form(_)))
    }

    pub(crate) fn size(&self) -> usize {
        json_size(self)
    }
}

/// What a worker asks permission for. It displays in the form of a [`Grant`](crate::Grant) rule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Request {
    /// Run a shell command.
    Command {
        /// The command line, as the shell will read it.
        line: String,
        /// Where it will run, if the worker says.
        cwd: Option<PathBuf>,
    },
    /// Create, change or delete files.
    Write {
        /// Every path affected; a relative one starts at the task's folder.
        paths: Vec<PathBuf>,
    },
    /// Call any other tool.
    Tool {
        /// The name under which the agent knows it.
        name: String,
        /// Its arguments, usually as JSON.
        input: String,
    },
    /// Something that no rule can allow, such as wider permissions. Only the host can approve it.
    Other {
        /// The request, for a person to read.
        description: String,
    },
}

impl Request {
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Command { line: text, .. } | Self::Other { description: text } => text.len(),
            Self::Write { paths } => paths.iter().map(|path| path.as_os_str().len()).sum(),
            Self::Tool { name, input } => name.len() + input.len(),
        }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { line: text, .. } | Self::Other { description: text } => {
                f.write_str(text)
            }
            Self::Write { paths } => {
                let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                write!(f, "write:{}", paths.join(", "))
            }
            Self::Tool { name, .. } => write!(f, "tool:{name}"),
        }
    }
}

/// A yes or a no to an [`Approval`]. An [`Answer`] can say more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Allow this one request.
    Allow,
    /// Refuse it; the turn goes on.
    Deny,
}

/// The whole answer to an [`Approval`].
///
/// An answer that does not fit its request, such as replies to a command, refuses it.
///
/// ```
/// # use seats_core::{Answer, Approval, Inquiry};
/// fn decide(approval: &Approval) -> Answer {
///     match &approval.inquiry {
///         Some(Inquiry::Questions { questions }) => {
///             Answer::replies(questions.iter().map(|question| (&question.id, "whichever is safer")))
///         }
///         Some(Inquiry::Plan { text }) if text.contains("test") => Answer::Allow,
///         Some(Inquiry::Plan { .. }) => Answer::deny("Say how you will test it."),
///         _ => Answer::deny("Nothing may be changed today."),
///     }
/// }
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Allow this one request, or accept a plan.
    Allow,
    /// Allow it, and its like for the rest of the [`Conversation`](crate::Conversation), or of the
    /// run if that stands alone: the same command line in the same folder, a write to the same
    /// files, or any call of the same tool. A request that needs a person is allowed only once.
    AllowForConversation,
    /// Allow the call with other arguments. An agent that cannot change a call is refused this
    /// one, and told to make it again with them.
    AllowWithInput {
        /// These keys replace those of [`Approval::input`].
        input: Map<String, Value>,
    },
    /// Refuse it, or send a plan back. The turn goes on.
    Deny {
        /// What the agent is told.
        reason: Option<String>,
    },
    /// Answer [`Inquiry::Questions`].
    Replies {
        /// The chosen labels, or any other text, by each question's id.
        replies: BTreeMap<String, Vec<String>>,
    },
    /// Fill in an [`Inquiry::Form`].
    Form {
        /// A value for each field.
        values: Map<String, Value>,
    },
    /// Nobody is there to answer a question. The agent is told so, and goes on.
    NoOneToAsk,
}

impl Answer {
    /// What an agent is told for [`NoOneToAsk`](Self::NoOneToAsk).
    pub const NO_ONE_TO_ASK: &str = "No one is available to answer. Use your own judgement, \
        and say in your reply what you assumed.";

    /// Refuses, and tells the agent why.
    pub fn deny(reason: impl Into<String>) -> Self {
        Self::Deny { reason: Some(reason.into()) }
    }

    /// Allows a shell command, with this command line in place of the agent's.
    pub fn allow_command(line: impl Into<String>) -> Self {
        Self::AllowWithInput { input: Map::from_iter([("command".into(), line.into().into())]) }
    }

    /// Answers questions, from pairs of an id and a reply. An id may come more than once.
    pub fn replies<I: Into<String>, R: Into<String>>(
        pairs: impl IntoIterator<Item = (I, R)>,
    ) -> Self {
        let mut replies = BTreeMap::<_, Vec<_>>::new();
        for (id, reply) in pairs {
            replies.entry(id.into()).or_default().push(reply.into());
        }
        Self::Replies { replies }
    }

    /// The nearest yes or no. A changed input is a no, since the call as it stands is not allowed.
    pub fn decision(&self) -> Decision {
        match self {
            Self::Allow | Self::AllowForConversation => Decision::Allow,
            _ => Decision::Deny,
        }
    }

    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::Deny { .. } | Self::NoOneToAsk)
    }

    /// This answer if it fits the request, and otherwise a refusal.
    pub(crate) fn fitted_to(self, approval: &Approval) -> Self {
        match (&self, &approval.inquiry) {
            (Self::Replies { .. }, Some(Inquiry::Questions { .. }))
            | (Self::Form { .. }, Some(Inquiry::Form(_)))
            | (Self::AllowWithInput { .. }, None) => self,
            (Self::Deny { reason: Some(reason) }, _) if !reason.trim().is_empty() => self,
            _ if approval.is_question() => Self::NoOneToAsk,
            (Self::Allow | Self::AllowForConversation, _) => self,
            _ => Decision::Deny.into(),
        }
    }
}

impl From<Decision> for Answer {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => Self::Allow,
            Decision::Deny => Self::Deny { reason: None },
        }
    }
}
