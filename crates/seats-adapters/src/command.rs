//! Any program as a worker.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;

use seats_core::{
    Adapter, Attempt, Capability, Event, Exit, Failure, FailureKind, Task, ToolCall, ToolKind,
    Visibility, Worker, async_trait,
};

use crate::codec::{Output, output_suffix};
use crate::process::{Protocol, free_buffer};
use crate::program::{Program, program_setters};

pub(crate) const REPLY_BYTES: usize = 8 << 20;
const CALL_ID: &str = "command";

/// Runs any program as one long tool call.
///
/// The prompt, which may be empty, is the program's stdin. The last 8 MiB of its stdout are the
/// reply, and a non-zero exit status fails the run as `exited`.
///
/// Silence does not count as a stall unless the policy sets a window for it, since many programs
/// print only when they are done.
///
/// ```
/// # use seats_adapters::Command;
/// # use seats_core::{StallPolicy, Task, supervise_run};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), seats_core::Failure> {
/// let shout = Command::new("tr").args(["a-z", "A-Z"]);
/// let record = supervise_run(&shout, Task::new("hello"), &StallPolicy::default()).await;
/// assert_eq!(record.into_result()?, "HELLO");
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Command {
    pub(crate) program: Program,
}

impl Command {
    /// A name without a slash is looked up on `PATH`. No shell is involved.
    pub fn new(bin: impl Into<OsString>) -> Self {
        Self { program: Program::new(bin) }
    }

    program_setters!(program);
}

#[async_trait]
impl Adapter for Command {
    fn name(&self) -> &str {
        "command"
    }

    fn visibility(&self) -> Visibility {
        Visibility::Output
    }

    /// The prompt is only data on its stdin.
    fn supports(&self, capability: Capability) -> bool {
        capability == Capability::LiteralPrompt
    }

    fn is_remote(&self) -> bool {
        self.program.is_remote
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.program.check(task).await
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.program.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let name = Path::new(&self.program.bin).file_name().unwrap_or_default();
        let plain = Plain {
            name: name.to_string_lossy().into_owned(),
            stdin: attempt.task.prompt().to_owned(),
            reply: VecDeque::new(),
            stdout: Utf8::default(),
            stderr: Utf8::default(),
        };
        self.program.spawn(attempt, self.program.args.clone(), Box::new(plain)).await
    }
}

struct Plain {
    name: String,
    stdin: String,
    reply: VecDeque<u8>,
    stdout: Utf8,
    stderr: Utf8,
}

impl Drop for Plain {
    fn drop(&mut self) {
        // Emptied first, so that the conversion moves no bytes.
        self.reply.clear();
        free_buffer(std::mem::take(&mut self.reply).into());
    }
}

impl Protocol for Plain {
    fn is_agent(&self) -> bool {
        false
    }

    fn open(&mut self, out: &mut Output) {
        out.send(std::mem::take(&mut self.stdin));
        out.close_input();
        out.emit(Event::TurnStarted);
        out.emit(Event::ToolStarted(ToolCall::new(CALL_ID, ToolKind::Command, &self.name)));
    }

    fn stdout(&mut self, bytes: &[u8], out: &mut Output) {
        let text = self.stdout.decode(bytes);
        self.reply.drain(..(self.reply.len() + text.len()).saturating_sub(REPLY_BYTES));
        self.reply.extend(text.as_bytes());
        out.emit(Event::ToolOutput { id: CALL_ID.to_owned(), text });
    }

    fn stderr(&mut self, bytes: &[u8], out: &mut Output) {
        out.emit(Event::Notice { text: self.stderr.decode(bytes) });
        out.emit(Event::ToolOutput { id: CALL_ID.to_owned(), text: String::new() });
    }

    fn exited(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        if exit.code != Some(0) {
            out.emit(Event::ToolFailed { id: CALL_ID.to_owned() });
        }
        out.emit(Event::ToolFinished { id: CALL_ID.to_owned(), output: exit.to_string() });
        if exit.code != Some(0) {
            let detail = format!("`{}` ended with {exit}{}", self.name, output_suffix(stderr));
            return out.fail(FailureKind::Exited, detail);
        }
        // Keeping only the end may have cut a character in two.
        let kept = Vec::from(std::mem::take(&mut self.reply));
        let start = kept.iter().position(|byte| byte & 0xc0 != 0x80).unwrap_or(0);
        let reply = String::from_utf8_lossy(&kept[start..]).into_owned();
        free_buffer(kept);
        out.emit(Event::Finished { reply: reply + &String::from_utf8_lossy(&self.stdout.pending) });
    }
}

/// Decodes text that arrives in pieces, which may split a character.
#[derive(Default)]
struct Utf8 {
    pending: Vec<u8>,
}

impl Utf8 {
    fn decode(&mut self, bytes: &[u8]) -> String {
        let mut bytes = [&self.pending, bytes].concat();
        let is_unfinished = |start: &usize| {
            str::from_utf8(&bytes[*start..])
                .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
        };
        let unfinished = (bytes.len().saturating_sub(3)..bytes.len()).find(is_unfinished);
        self.pending = bytes.split_off(unfinished.unwrap_or(bytes.len()));
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

#[test]
fn a_character_split_between_reads_stays_whole() {
    let mut utf8 = Utf8::default();
    let text: String = b"a\xf0\x9f\xa6\x80\xffb".chunks(1).map(|byte| utf8.decode(byte)).collect();
    assert_eq!(text, "a🦀\u{fffd}b");
}
