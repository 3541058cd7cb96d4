//! A worker's request that waits for a person.

use serde::{Deserialize, Serialize};

/// A request that the grant does not allow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// The same for the same request, so that an answer never goes to another.
    pub id: String,
    /// What the worker wants to do.
    pub request: String,
}

impl Question {
    pub(super) fn as_reason(&self) -> String {
        format!("the worker asks for what the grant does not name: {}", self.request)
    }
}
