//! What the driver asks of whatever speaks to a process.

use seats_core::{Control, Ending, Exit, Failure};

use crate::codec::Output;

pub(super) const UNKNOWN_EXIT: Exit = Exit { code: None, signal: None };

/// Makes events of a worker's bytes.
pub(crate) trait Protocol: Send {
    /// False for a plain command, whose own process is the work and not a go-between.
    fn is_agent(&self) -> bool;

    fn open(&mut self, out: &mut Output);
    fn stdout(&mut self, bytes: &[u8], out: &mut Output);
    fn stderr(&mut self, bytes: &[u8], out: &mut Output);
    fn exited(&mut self, exit: Exit, stderr: &str, out: &mut Output);

    fn reports_hooks(&self) -> bool {
        false
    }

    /// `None` unless the processes in sight are only a launcher's.
    fn remote_state(&self) -> Option<RemoteState> {
        None
    }

    fn control(&mut self, _control: Control, _out: &mut Output) {}

    fn wind_down(&mut self, _out: &mut Output) -> bool {
        false
    }
}

/// What is known of a remote program.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RemoteState {
    NotStarted,
    Started,
    Exited(Exit),
}

impl RemoteState {
    pub(super) fn ending(self) -> Ending {
        let exit = match self {
            Self::NotStarted => return Ending::default(),
            Self::Started => return Ending::lost(),
            Self::Exited(exit) => exit,
        };
        // A program that was killed had no time to end its own processes. And 255 is how a program
        // that is itself a wrapper of `ssh` reports a lost connection.
        let is_lost = signal_in(exit).is_some() || exit.code == Some(255);
        let mut ending = if is_lost { Ending::lost() } else { Ending::default() };
        ending.exit = Some(exit);
        ending
    }
}

/// The signal that a shell, or a launcher that waits as one does, reports with this status.
pub(super) fn signal_in(exit: Exit) -> Option<i32> {
    exit.code.map(|code| code - 128).filter(|signal| (1..=64).contains(signal))
}

/// Adds a remark to the failure that was just reported.
pub(super) fn add_to_failure(remark: &str, out: &mut Output) {
    if let Some(failure) = out.last_failure() {
        *failure = Failure::new(failure.kind(), format!("{}; {remark}", failure.detail()));
    }
}
