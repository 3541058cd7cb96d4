//! Printing that neither panics on a closed pipe nor lets a worker's text drive the terminal.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Prints a line from seats itself on stderr.
pub(crate) fn say(message: impl Display) {
    let line = message.to_string().replace(char::is_control, " ");
    writeln!(io::stderr(), "seats: {line}").ok();
}

/// Prints the command's output. A reader that has seen enough is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}
