//! What an agent asks when it needs more than permission.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What an [`Approval`](crate::Approval) asks for, beyond a yes or a no.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Inquiry {
    /// The model asks the user. Answer with [`Answer::replies`](crate::Answer::replies).
    Questions {
        /// One or more.
        questions: Vec<Question>,
    },
    /// An MCP server asks the user. Answer with [`Answer::Form`](crate::Answer::Form).
    Form(Form),
    /// The model proposes a plan. Allow it to have it carried out, or
    /// [deny](crate::Answer::deny) it with what to change.
    Plan {
        /// The plan, in Markdown.
        text: String,
    },
}

/// One of the model's questions. Any text is a valid reply, whatever the choices.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Question {
    /// Pairs a reply with it.
    pub id: String,
    /// The question.
    pub text: String,
    /// A word or two to head it with.
    pub header: Option<String>,
    /// The replies that the model suggests.
    pub choices: Vec<Choice>,
    /// Whether several of them may be chosen.
    pub allows_several: bool,
}

impl Question {
    /// A question with no choices.
    pub fn new(id: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id: id.into(), text: text.into(), ..Self::default() }
    }
}

/// A suggested reply.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// The reply itself.
    pub label: String,
    /// What choosing it means.
    pub description: Option<String>,
}

impl Choice {
    /// A choice with this label.
    pub fn new(label: impl Into<String>, description: Option<String>) -> Self {
        Self { label: label.into(), description }
    }
}

/// What an MCP server wants the user to fill in, or to visit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Form {
    /// The server's name.
    pub server: String,
    /// What it says to the user.
    pub message: String,
    /// The fields, as the JSON Schema of an object.
    pub schema: Option<Value>,
    /// A page that the user should open, in place of fields. An answer with no values accepts.
    pub url: Option<String>,
}

impl Form {
    /// A form with no fields.
    pub fn new(server: impl Into<String>, message: impl Into<String>) -> Self {
        Self { server: server.into(), message: message.into(), schema: None, url: None }
    }
}
