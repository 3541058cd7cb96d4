//! The workers of `seats-adapters`, by the names of `seats run`.

use seats_adapters::AgentKind;

/// An agent that `seats run` knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Builtin {
    /// The `codex` on `PATH`.
    Codex,
    /// The `claude` on `PATH`.
    Claude,
    /// Any program that the input names. A host that lists this also accepts any gate, and for the
    /// other two `bin`, `args`, `keep_daemons`, `via`, `remote`, `mcp`, full `access` and the paths
    /// of files: each lets an input choose what runs, or what is read.
    Command,
}

impl From<Builtin> for AgentKind {
    fn from(agent: Builtin) -> Self {
        match agent {
            Builtin::Codex => Self::CODEX,
            Builtin::Claude => Self::CLAUDE,
            Builtin::Command => Self::COMMAND,
        }
    }
}
