//! What was read of one process.

use std::time::Duration;

#[derive(Debug, Clone, Default)]
pub(super) struct Process {
    pub(super) pid: i32,
    /// As a person would call it. For a script, this is the script's name.
    pub(super) name: String,
    /// The name of its executable file.
    pub(super) program: String,
    /// Without the first, which names the program.
    pub(super) arguments: Vec<String>,
    /// The signals that it has a handler for.
    pub(super) caught: Signals,
    /// Whether it has a POSIX timer. The kernel does not say if that is set.
    pub(super) has_timer: bool,
    pub(super) has_children: bool,
    /// The command's other processes that read its stdout.
    pub(super) piped_to: Vec<i32>,
    /// The main thread comes first.
    pub(super) threads: Vec<Thread>,
}

impl Process {
    pub(super) fn unread(pid: i32, name: String) -> Self {
        let thread = Thread { name: String::new(), wait: Wait::on(Source::Unknown) };
        Self { pid, name, threads: vec![thread], ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Signals(pub(super) u64);

impl Signals {
    pub(super) fn has(self, signal: i32) -> bool {
        self.0 >> (signal - 1) & 1 == 1
    }
}

#[derive(Debug, Clone)]
pub(super) struct Thread {
    pub(super) name: String,
    pub(super) wait: Wait,
}

/// It ends at the first of its sources, or at its timeout. A sleep has no source.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Wait {
    pub(super) sources: Vec<Source>,
    /// Its whole length, or what is left of it if the program gave a deadline.
    pub(super) timeout: Option<Duration>,
}

impl Wait {
    pub(super) fn on(source: Source) -> Self {
        Self { sources: vec![source], timeout: None }
    }
}

/// What can end a wait. Of several, the last in this order says most about it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    /// What only its own process can write to, as an event loop has.
    WakeUp,
    /// A futex that only the command can wake.
    Thread,
    /// A pipe or local socket that only the command can write to.
    Member,
    Child,
    /// Room in a pipe or local socket that only the command can read.
    FullPipe,
    /// It could not be read, or is none of the others.
    Unknown,
    Signal,
    /// A pipe, semaphore or process that is not the command's alone.
    Outside,
    /// The command's stdin, whose other end only the CLI or the supervisor holds.
    Stdin,
    Terminal,
    /// The far side of a terminal that the command made, as `script` and `expect` do.
    OwnTerminal,
    /// A connection that the command accepted.
    Client,
    /// Changes to watched files.
    Files,
    /// With its port, unless it is a local socket.
    Listener(Option<u16>),
    /// A connection that the command made, with the port at its other end.
    Connection(Option<u16>),
    Lock(Lock),
    /// Not a wait: the thread was suspended.
    Stopped,
    /// The same, because it read its terminal as a background job.
    StoppedForInput,
    /// Not a wait: the thread is running, or ready to.
    Running,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lock {
    /// Without its folder.
    pub(super) file: String,
    pub(super) holder: Option<i32>,
}
