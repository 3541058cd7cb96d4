//! What a worker sees of its own processes and connections, while it reports no events.

use crate::contract::diagnosis::Diagnosis;

/// What happened since the last [look](crate::Worker::activity).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Activity {
    /// Whether the processes of the silent calls did any work.
    pub is_working: bool,
    /// What the model's provider sent.
    pub traffic: Traffic,
}

impl Activity {
    /// For a worker that sees its processes, and not its connections.
    pub fn of_processes(is_working: bool) -> Self {
        Self { is_working, ..Self::default() }
    }
}

/// What arrives on an agent's connections to its model's provider.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Traffic {
    /// The connections cannot be seen.
    #[default]
    Unknown,
    /// There is no such connection.
    NoConnection,
    /// Nothing.
    Silent,
    /// No more than keep-alives would bring. It counts as a [ping](crate::Event::Ping).
    Trickle,
    /// A response is being streamed. It is progress while the worker waits for the model, a
    /// subagent or compaction, unless the worker's own events show what the stream holds.
    Stream,
}

/// What a worker's processes and connections are [waiting for](crate::Worker::inspect).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspection {
    /// The commands that the calls are running, oldest first, and then any other processes of theirs.
    pub commands: Vec<QuietCommand>,
    /// What the model's provider has been sending.
    pub traffic: Traffic,
}

/// The processes of one command, and why they are quiet.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuietCommand {
    /// The supervisor fills in the call and its output from the worker's events, where it can. It
    /// also conceals credentials and applies the limits.
    pub diagnosis: Diagnosis,
    /// The command line of its first process, by which the supervisor tells which call it is.
    /// Empty for processes that are not one command's.
    pub command_line: String,
    /// Whether nothing that it waits for will ever make it finish: input that nobody can give, a
    /// deadlock, or an idle server or watcher. In any doubt this is false, since such a command
    /// gets only the [shorter window](crate::StallPolicy::blocked_stall).
    pub is_blocked: bool,
    /// What names it in [`Control::StopCommand`](crate::Control::StopCommand). `None` unless the
    /// worker can stop it, and is certain that it belongs to an awaited call.
    pub stop_id: Option<u64>,
}
