//! Runs a program through a shell that is out of sight.
//!
//! The launcher is asked to run only `sh`, which means the same to `ssh`, which hands its words to
//! a shell, and to `docker exec`, which does not. The folder, variables and arguments follow on
//! stdin. The shell says when the program is about to start and how it ended, since a launcher's
//! own status cannot tell a lost connection from an exit.

mod marks;
mod script;

use seats_core::{Control, Exit, FailureKind};

use self::marks::{Marks, Piece};
pub(crate) use self::script::Script;
use self::script::{LISTENING, PREPARED};
use super::protocol::{Protocol, RemoteState, UNKNOWN_EXIT, add_to_failure};
use crate::codec::{Output, output_suffix};

/// How much is kept of what a launcher prints before the program starts.
const BANNER_BYTES: usize = 4096;

/// The protocol of a program that a remote shell runs.
pub(crate) struct Remote {
    inner: Box<dyn Protocol>,
    greeting: Vec<u8>,
    /// Sent only once a shell has answered, so that no other program gets the credentials.
    body: Vec<u8>,
    marks: Marks,
    state: RemoteState,
    banner: Vec<u8>,
}

impl Remote {
    pub(crate) fn new(inner: Box<dyn Protocol>, Script { mark, greeting, body }: Script) -> Self {
        let (marks, state) = (Marks::new(mark), RemoteState::NotStarted);
        Self { inner, greeting, body, marks, state, banner: Vec::new() }
    }

    fn fail_to_start(&self, exit: Exit, stderr: &str, out: &mut Output) {
        let (kind, advice) = match exit.code {
            Some(126 | 127) => (FailureKind::NotInstalled, ""),
            Some(0) => (FailureKind::Setup, "; it must pass stdin on, as `docker exec -i` does"),
            _ => (FailureKind::Setup, ""),
        };
        let said = output_suffix(&format!("{}\n{stderr}", String::from_utf8_lossy(&self.banner)));
        out.fail(
            kind,
            format!("the launcher ended with {exit} before the program began{said}{advice}"),
        );
    }
}

impl Protocol for Remote {
    fn is_agent(&self) -> bool {
        self.inner.is_agent()
    }

    fn remote_state(&self) -> Option<RemoteState> {
        Some(self.state)
    }

    fn open(&mut self, out: &mut Output) {
        out.send(&self.greeting);
    }

    fn stdout(&mut self, bytes: &[u8], out: &mut Output) {
        self.marks.push(bytes, |piece| match (self.state, piece) {
            (_, Piece::Output([])) => {}
            (RemoteState::NotStarted, Piece::Output(bytes)) => {
                self.banner.extend(bytes);
                self.banner.drain(..self.banner.len().saturating_sub(BANNER_BYTES));
            }
            (_, Piece::Output(bytes)) => self.inner.stdout(bytes, out),
            (RemoteState::NotStarted, Piece::Mark(LISTENING)) => {
                out.send(std::mem::take(&mut self.body));
            }
            (RemoteState::NotStarted, Piece::Mark(PREPARED)) if !out.is_input_closed() => {
                self.state = RemoteState::Started;
                out.send("\n");
                self.inner.open(out);
            }
            (RemoteState::Started, Piece::Mark(status)) => {
                if let Ok(code) = String::from_utf8_lossy(status).parse() {
                    self.state = RemoteState::Exited(Exit { code: Some(code), signal: None });
                }
            }
            (_, Piece::Mark(_)) => {}
        });
    }

    fn stderr(&mut self, bytes: &[u8], out: &mut Output) {
        match self.state {
            RemoteState::NotStarted => out.notice(String::from_utf8_lossy(bytes).trim_end()),
            _ => self.inner.stderr(bytes, out),
        }
    }

    fn control(&mut self, control: Control, out: &mut Output) {
        if self.state != RemoteState::NotStarted {
            self.inner.control(control, out);
        }
    }

    /// No signal reaches the program, so it is worth waiting for whatever may end it.
    fn wind_down(&mut self, out: &mut Output) -> bool {
        let was_listening = !out.is_input_closed();
        let is_running = self.state == RemoteState::Started;
        let is_asked = is_running && self.inner.wind_down(out);
        out.close_input();
        is_asked || is_running && was_listening
    }

    fn exited(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        match self.state {
            RemoteState::NotStarted => self.fail_to_start(exit, stderr, out),
            RemoteState::Exited(exit) => self.inner.exited(exit, stderr, out),
            RemoteState::Started => {
                let had_result = out.has_final_event();
                self.inner.exited(UNKNOWN_EXIT, stderr, out);
                if !had_result {
                    add_to_failure(&format!("the launcher ended first, with {exit}"), out);
                }
            }
        }
    }
}
