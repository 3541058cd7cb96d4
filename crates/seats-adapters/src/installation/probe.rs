//! Asking a CLI a question about itself, under supervision.

use std::ffi::OsString;
use std::time::Duration;

use seats_core::{
    Adapter, Attempt, Event, Exit, Failure, FailureKind, StallPolicy, Task, Window, Worker,
    async_trait, supervise_run,
};
use serde::{Deserialize, Serialize};

use crate::codec::{Codec, Output, output_suffix};
use crate::program::Program;

const TIME_LIMIT: Duration = Duration::from_secs(30);
const LONGEST_ANSWER_BYTES: usize = 64 << 10;

/// What the CLI printed. It may hold part of a credential, so it is read and never shown.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) is_success: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

/// Runs the program with `args` in place of its own. An exit code outside `codes` is no answer.
pub(crate) async fn ask(
    program: &Program,
    args: &'static [&'static str],
    codes: &'static [i32],
) -> Result<Answer, Failure> {
    ask_in(Task::new(""), program, args, codes).await
}

/// The same, in a task's folder.
pub(crate) async fn ask_in(
    task: Task,
    program: &Program,
    args: &'static [&'static str],
    codes: &'static [i32],
) -> Result<Answer, Failure> {
    let command = format!("{} {}", program.bin.display(), args.join(" "));
    let program = Program { args: args.iter().map(OsString::from).collect(), ..program.clone() };
    let listener = AnswerCodec { codes, answer: Answer::default() };
    let probe = Probe { program: program.keep_daemons(false), listener };
    let policy = StallPolicy::default().timeout(TIME_LIMIT).grace(Window::OFF);
    let record = supervise_run(&probe, task, &policy).await;
    let reply = record.into_result().map_err(|failure| match failure.kind() {
        FailureKind::NotInstalled => failure,
        FailureKind::Timeout => {
            let detail = format!("`{command}` did not end within {TIME_LIMIT:?}");
            Failure::new(FailureKind::Setup, detail)
        }
        _ => {
            let detail = format!("`{command}` failed: {}", failure.detail());
            Failure::new(FailureKind::Setup, detail).with_source(failure)
        }
    })?;
    Ok(serde_json::from_str(&reply).unwrap_or_default())
}

struct Probe {
    program: Program,
    listener: AnswerCodec,
}

#[async_trait]
impl Adapter for Probe {
    fn name(&self) -> &str {
        "probe"
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        self.program.check(task).await
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.program.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        self.program.start(attempt, Box::new(self.listener.clone())).await
    }
}

/// Its reply is the [`Answer`], as JSON.
#[derive(Clone)]
struct AnswerCodec {
    codes: &'static [i32],
    answer: Answer,
}

impl Codec for AnswerCodec {
    fn open(&mut self, out: &mut Output) {
        out.close_input();
        out.emit(Event::TurnStarted);
    }

    fn line(&mut self, line: &str, _: &mut Output) {
        if self.answer.stdout.len() + line.len() < LONGEST_ANSWER_BYTES {
            self.answer.stdout.extend([line, "\n"]);
        }
    }

    fn exited_early(&mut self, exit: Exit, stderr: &str, out: &mut Output) {
        if !exit.code.is_some_and(|code| self.codes.contains(&code)) {
            let detail = format!("it ended with {exit}{}", output_suffix(stderr));
            return out.fail(FailureKind::Exited, detail);
        }
        self.answer.is_success = exit.code == Some(0);
        self.answer.stderr = stderr.to_owned();
        out.emit(Event::Finished {
            reply: serde_json::to_string(&self.answer).unwrap_or_default(),
        });
    }
}
