//! Printing that neither panics on a closed pipe nor lets a worker's text drive the terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

/// Prints a line from seats itself on stderr.
pub(crate) fn say(message: impl Display) {
    let line = message.to_string().replace(char::is_control, " ");
    writeln!(io::stderr(), "seats: {line}").ok();
}

/// Runs a future that prints on a thread of its own, starting now. A paused terminal or a full pipe
/// blocks whoever prints, and that must not be the supervisor.
pub(crate) fn in_background<F>(printing: F) -> impl Future<Output = io::Result<F::Output>>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    seats_core::unblock(|| tokio::runtime::Handle::current().block_on(printing))
}

/// Prints the last lines of a worker's output on stderr.
pub(crate) fn quote(text: &str, most_lines: usize) {
    for line in text.lines().skip(text.lines().count().saturating_sub(most_lines)) {
        writeln!(io::stderr(), "| {}", line.replace(char::is_control, " ")).ok();
    }
}

/// Prints the command's output. A reader that has seen enough is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    unless_reader_left(deliver(text))
}

/// Prints it, and fails unless all of it was taken.
pub(crate) fn deliver(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

pub(crate) fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A line on stderr that is drawn over and over, if that is a terminal.
///
/// It is never padded or wrapped, so that neither an echoed `^C` nor a narrow window leaves an old
/// copy behind.
pub(crate) struct LiveLine {
    is_visible: bool,
}

impl LiveLine {
    pub(crate) fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { is_visible: io::stderr().is_terminal() && !is_dumb }
    }

    pub(crate) fn is_visible(&self) -> bool {
        self.is_visible
    }

    pub(crate) fn show(&self, text: &str) {
        const NO_WRAP: &str = "\x1b[?7l";
        const WRAP: &str = "\x1b[?7h";
        const ERASE_REST: &str = "\x1b[K";
        if self.is_visible {
            // One write, so that a kill cannot leave wrapping off.
            let frame = format!("\r{NO_WRAP}{text}{ERASE_REST}{WRAP}");
            io::stderr().write_all(frame.as_bytes()).ok();
        }
    }

    pub(crate) fn clear(&self) {
        self.show("");
    }
}
