//! Picks the one wait that says most about a process.

use std::time::Duration;

use seats_core::Cause;

use super::super::process::{Lock, Process, Source, Wait};
use super::programs;

pub(super) const UNKNOWN: &str = "unknown";

/// A sleep up to this long is taken for one round of a loop.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The command's cause is that of the process whose reason comes last in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// The first three wait only for the command itself. If nothing else does more, it is deadlocked.
    Child,
    Member,
    FullPipe,
    /// It may wake, but is not what the command is waiting for.
    Doubt,
    Pause,
    Client,
    Watch,
    Server,
    /// All the threads of one process wait for each other, whatever other processes do.
    Deadlock,
    Unknown,
    Sleep,
    Network,
    Input,
    Lock,
    Stopped,
    StoppedForInput,
    Running,
}

impl Reason {
    pub(super) fn cause(self) -> Cause {
        match self {
            Self::Child | Self::Member | Self::FullPipe | Self::Deadlock => Cause::Deadlock,
            Self::Doubt | Self::Unknown | Self::Running => Cause::Unknown,
            Self::Pause | Self::Sleep => Cause::Sleep,
            Self::Client | Self::Network => Cause::Network,
            Self::Watch => Cause::Watch,
            Self::Server => Cause::Server,
            Self::Input => Cause::Input,
            Self::Lock => Cause::Lock,
            Self::Stopped | Self::StoppedForInput => Cause::Stopped,
        }
    }
}

pub(super) struct Finding {
    pub(super) reason: Reason,
    pub(super) waits_for: String,
}

impl Finding {
    pub(super) fn of(process: &Process) -> Self {
        let waits = || programs::own_waits(process);
        if waits().next().is_some() && waits().all(|wait| *wait == Wait::on(Source::Thread)) {
            return Self { reason: Reason::Deadlock, waits_for: phrase(&Source::Thread) };
        }
        let findings = waits().enumerate().map(|(at, wait)| {
            let finding = Self::of_thread(wait, process, at == 0);
            // A program does its own work on its main thread, unless that has handed it on.
            let is_decisive =
                finding.reason == Reason::Running || at == 0 && finding.reason > Reason::Pause;
            (is_decisive, finding)
        });
        let strongest = findings.max_by_key(|(is_decisive, it)| (*is_decisive, it.reason));
        strongest.map_or_else(|| Self::new(Reason::Unknown, UNKNOWN), |(_, finding)| finding)
    }

    fn of_thread(wait: &Wait, process: &Process, is_main: bool) -> Self {
        let at_the_keyboard = programs::is_editor(process).then_some(&Source::Terminal);
        let at_the_keyboard = at_the_keyboard.filter(|source| wait.sources.contains(source));
        let source = at_the_keyboard.or(wait.sources.iter().max());
        let Some(source) = source.filter(|it| **it != Source::WakeUp || wait.timeout.is_none())
        else {
            return Self::of_sleep(wait, process, is_main);
        };
        let reason = match (source, wait.timeout) {
            (Source::Signal, None) if process.name == "sleep" => {
                return Self::new(Reason::Sleep, "time to pass, without end");
            }
            (Source::Thread, Some(time)) if is_main && time > LONGEST_PAUSE => Reason::Unknown,
            (Source::Child, None) => Reason::Child,
            (Source::WakeUp | Source::Member, None) if process.has_children => Reason::Child,
            (Source::WakeUp | Source::Thread | Source::Member, None) => Reason::Member,
            (Source::FullPipe, None) => Reason::FullPipe,
            (Source::WakeUp | Source::Thread | Source::Member, Some(_))
            | (Source::Child | Source::FullPipe, Some(_))
            | (Source::OwnTerminal, _) => Reason::Doubt,
            (Source::Unknown | Source::Signal | Source::Outside, _) if is_main => Reason::Unknown,
            (Source::Unknown | Source::Signal | Source::Outside, _) => Reason::Doubt,
            (Source::Stdin | Source::Terminal, _) => Reason::Input,
            (Source::Client, _) => Reason::Client,
            (Source::Files, _) => Reason::Watch,
            (Source::Listener(_), _) => Reason::Server,
            (Source::Connection(_), _) => Reason::Network,
            (Source::Lock(_), _) => Reason::Lock,
            (Source::Stopped, _) => Reason::Stopped,
            (Source::StoppedForInput, _) => Reason::StoppedForInput,
            (Source::Running, _) => Reason::Running,
        };
        let mut waits_for = phrase(if reason == Reason::Child { &Source::Child } else { source });
        if wait.timeout.is_some_and(|time| time > LONGEST_PAUSE) && *source < Source::Unknown {
            waits_for += ", with a timeout";
        }
        Self { reason, waits_for }
    }

    /// A plain sleep, or an event loop that has only timers.
    fn of_sleep(wait: &Wait, process: &Process, is_main: bool) -> Self {
        let Some(time) = wait.timeout else { return Self::new(Reason::Unknown, UNKNOWN) };
        let (is_long, is_event_loop) = (time > LONGEST_PAUSE, !wait.sources.is_empty());
        let reason = match (is_long, is_event_loop) {
            // It may only be limiting, or polling, the wait for a child or another thread.
            (false, _) | (_, true) if process.has_children => Reason::Doubt,
            (false, _) | (_, false) if !is_main => Reason::Doubt,
            (true, _) => Reason::Sleep,
            (false, _) => Reason::Pause,
        };
        Self::new(reason, format!("up to {} s to pass", time.as_secs_f64().ceil()))
    }

    fn new(reason: Reason, waits_for: impl Into<String>) -> Self {
        Self { reason, waits_for: waits_for.into() }
    }
}

fn phrase(source: &Source) -> String {
    match source {
        Source::WakeUp => "an event that only it can cause".into(),
        Source::Thread => "another thread, or a lock in memory".into(),
        Source::Member => "data from another process of the command".into(),
        Source::Child => "a child process".into(),
        Source::FullPipe => "room in a full pipe".into(),
        Source::Unknown | Source::Running => UNKNOWN.into(),
        Source::Signal | Source::Stopped => "a signal".into(),
        Source::Outside => "a process that may be outside the command".into(),
        Source::Stdin => "input on its stdin".into(),
        Source::Terminal | Source::StoppedForInput => "input on its terminal".into(),
        Source::OwnTerminal => "output on a terminal that it made".into(),
        Source::Client => "a client that is connected to it".into(),
        Source::Files => "changes to the files that it watches".into(),
        Source::Listener(Some(port)) => format!("connections on port {port}"),
        Source::Listener(None) => "connections on a local socket".into(),
        Source::Connection(Some(port)) => format!("the other end of a connection to port {port}"),
        Source::Connection(None) => "the other end of a connection".into(),
        Source::Lock(Lock { file, holder: None }) => format!("the lock on `{file}`"),
        Source::Lock(Lock { file, holder: Some(pid) }) => {
            format!("the lock on `{file}`, held by pid {pid}")
        }
    }
}
