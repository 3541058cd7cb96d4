//! The standard streams. Every command uses them through this module.
//!
//! Nothing that is printed can drive a terminal, and stderr shows no known credential. A closed
//! pipe causes no panic, and a non-blocking one loses no text.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Write};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use seats_core::Secrets;

use crate::waiting::Waiting;

const NO_WRAP: &str = "\x1b[?7l";
const WRAP: &str = "\x1b[?7h";
const ERASE_REST: &str = "\x1b[K";

/// Workers and actions inherit this process's environment, and so may print what is in it.
static SECRETS: LazyLock<Mutex<Secrets>> = LazyLock::new(|| Secrets::in_environment().into());

fn secrets() -> MutexGuard<'static, Secrets> {
    SECRETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Conceals this value on stderr too, though its variable is not named like a credential.
pub(crate) fn conceal(value: &str) {
    secrets().insert(value);
}

/// The text with a space for whatever could move the cursor, begin an escape sequence or reorder
/// what is shown. Line ends and tabs stay.
pub(crate) fn inert(text: &str) -> String {
    let is_active = |c: char| match c {
        '\n' | '\t' => false,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            true
        }
        _ => c.is_control(),
    };
    text.replace("\r\n", "\n").replace(is_active, " ")
}

/// What stderr may show of a text. Even a file or a pipe there is a log that a person will read.
fn for_stderr(text: &str) -> String {
    inert(&secrets().conceal(text))
}

/// The same, on one line.
pub(crate) fn inert_line(text: &str) -> String {
    for_stderr(text).replace(['\n', '\t'], " ")
}

/// The same, as its last lines behind a bar.
pub(crate) fn quoted(text: &str, most_lines: usize) -> String {
    let text = for_stderr(text);
    let lines = text.lines().skip(text.lines().count().saturating_sub(most_lines));
    lines.flat_map(|line| ["| ", line, "\n"]).collect()
}

fn write_stderr(text: &str) {
    Waiting(io::stderr().lock()).write_all(text.as_bytes()).ok();
}

/// Prints a line from seats itself on stderr.
pub(crate) fn say(message: impl Display) {
    show(&format!("seats: {message}"));
}

/// Prints a line about the worker on stderr.
pub(crate) fn show(line: &str) {
    write_stderr(&format!("{}\n", inert_line(line)));
}

/// Prints an error that has a layout of its own on stderr.
pub(crate) fn complain(text: &str) {
    write_stderr(&for_stderr(text));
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
    write_stderr(&quoted(text, most_lines));
}

/// Prints the command's output. A reader that has seen enough is no error.
pub(crate) fn print(text: &str) -> io::Result<()> {
    unless_reader_left(deliver(text))
}

/// Prints it, and fails unless all of it was taken. A pipe or a file gets the exact bytes.
pub(crate) fn deliver(text: &str) -> io::Result<()> {
    let mut stdout = Waiting(io::stdout().lock());
    let text = if stdout.0.is_terminal() { &inert(text) } else { text };
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// The same, for a piece of a stream, which may end within a character.
pub(crate) fn deliver_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = Waiting(io::stdout().lock());
    if stdout.0.is_terminal() {
        return deliver(&String::from_utf8_lossy(bytes));
    }
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}

/// [Delivers](deliver) each write, which must be whole text.
pub(crate) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        deliver(&String::from_utf8_lossy(text)).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn unless_reader_left(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Stdin, for one reader.
pub(crate) fn stdin() -> impl BufRead {
    BufReader::new(unbuffered_stdin())
}

/// The same, for a reader that takes one piece and lets go.
pub(crate) fn unbuffered_stdin() -> impl Read {
    Waiting(io::stdin().lock())
}

/// All of stdin, which holds `what` and may have this many MiB.
pub(crate) fn read_stdin(what: &str, most_mib: u64) -> Result<Vec<u8>, String> {
    let (mut bytes, most) = (Vec::new(), most_mib << 20);
    match stdin().take(most + 1).read_to_end(&mut bytes) {
        Ok(length) if length as u64 > most => {
            Err(format!("{what} on stdin is larger than {most_mib} MiB"))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err(format!("cannot read {what}: {error}")),
    }
}

/// The whole of the terminal on stdout, which is drawn over and over.
pub(crate) struct Screen;

impl Screen {
    pub(crate) fn is_available() -> bool {
        io::stdout().is_terminal() && !is_dumb()
    }

    /// Its rows, if the terminal says.
    pub(crate) fn height() -> Option<usize> {
        let rows = rustix::termios::tcgetwinsize(io::stdout()).ok()?.ws_row;
        (rows > 0).then_some(rows.into())
    }

    /// Puts aside what the terminal shows, until [`leave`](Self::leave).
    pub(crate) fn enter() -> io::Result<()> {
        Self::write("\x1b[?1049h")
    }

    pub(crate) fn leave() -> io::Result<()> {
        Self::write("\x1b[?1049l")
    }

    /// Lines that are too long are cut.
    pub(crate) fn draw(text: &str) -> io::Result<()> {
        const TOP: &str = "\x1b[H";
        const ERASE_BELOW: &str = "\x1b[J";
        // A terminal would put a long line's last character in its last column.
        let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| size.ws_col);
        let cut = |line: &str| match usize::from(columns) {
            width @ 1.. if line.chars().count() > width => {
                line.chars().take(width - 1).chain(['…']).collect()
            }
            _ => line.to_owned(),
        };
        let lines: String =
            inert(text).lines().map(|line| [ERASE_REST, &cut(line), "\r\n"].concat()).collect();
        Self::write(&format!("{TOP}{NO_WRAP}{lines}{ERASE_BELOW}{WRAP}"))
    }

    fn write(text: &str) -> io::Result<()> {
        let mut stdout = Waiting(io::stdout().lock());
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }
}

fn is_dumb() -> bool {
    std::env::var_os("TERM").is_some_and(|term| term == "dumb")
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
        Self { is_visible: io::stderr().is_terminal() && !is_dumb() }
    }

    pub(crate) fn hidden() -> Self {
        Self { is_visible: false }
    }

    pub(crate) fn is_visible(&self) -> bool {
        self.is_visible
    }

    pub(crate) fn show(&self, text: &str) {
        if self.is_visible {
            // One write, so that a kill cannot leave wrapping off.
            write_stderr(&format!("\r{NO_WRAP}{}{ERASE_REST}{WRAP}", for_stderr(text)));
        }
    }

    pub(crate) fn clear(&self) {
        self.show("");
    }
}
