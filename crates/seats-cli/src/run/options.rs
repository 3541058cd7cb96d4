//! The arguments of `seats run`, and what they stand for in the libraries.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use seats_adapters::{AgentKind, WorkerSpec};
use seats_core::{Grant, Task, decode_text};

use super::following::Following;
use super::reporting::Reporting;
use crate::console;
use crate::mistake::Mistake;
use crate::worker_flags::{WorkerFlags, agent_among, is_like_an_option, wrong_option};

const LONGEST_PROMPT_MIB: u64 = 64;

#[derive(Args)]
#[command(after_help = "Durations read as 500ms, 90s, 15m, 1h30m or seconds; 0 and off are off.")]
pub(crate) struct Options {
    /// Who does the work
    #[arg(value_parser = agent_among(AgentKind::all()))]
    agent: AgentKind,
    /// The task, or - to read it from stdin. For command it is optional, and is the program's stdin
    #[arg(allow_hyphen_values = true, value_parser = not_an_option)]
    prompt: Option<String>,
    /// Taken only to say what was probably meant.
    #[arg(hide = true)]
    stray_words: Vec<OsString>,
    /// For command and acp, the program and its arguments; otherwise more arguments for the CLI
    #[arg(last = true)]
    args: Vec<OsString>,

    /// The working folder
    #[arg(long, value_name = "DIR")]
    pub(super) cwd: Option<PathBuf>,
    /// The conversation to continue
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    resume: Option<String>,
    /// Approve a command by its leading words, write:GLOB or tool:NAME; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Print the record instead of the reply
    #[arg(long)]
    pub(super) json: bool,

    #[command(flatten)]
    worker: WorkerFlags,
    #[command(flatten)]
    pub(crate) following: Following,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

fn not_an_option(text: &str) -> Result<String, &'static str> {
    if is_like_an_option(text) {
        return Err("there is no such option; if this is the prompt, give it on stdin with `-`");
    }
    Ok(text.to_owned())
}

impl Options {
    /// Refuses what is missing, and what would have no effect. It does not read stdin.
    pub(crate) fn worker(&self) -> Result<WorkerSpec, Mistake> {
        let worker = self.worker.spec(self.agent.clone(), &self.args);
        worker.check(&self.bare_task()?).map_err(wrong_option)?;
        if self.json && self.following.events {
            Err("--json has no effect with --events, whose last line has the record")?;
        }
        if let Some(word) = self.stray_words.first().map(|word| word.display()) {
            Err(format!("unexpected `{word}`; quote a prompt that has several words"))?;
        }
        match &self.cwd {
            Some(cwd) if !worker.agent.remote && !cwd.is_dir() => {
                Err(format!("--cwd: `{}` is not a folder", cwd.display()))?
            }
            _ => Ok(worker),
        }
    }

    pub(super) fn is_plain_command(&self) -> bool {
        self.agent == AgentKind::COMMAND
    }

    /// It reads stdin last, so that a wrong file is found at once.
    pub(crate) async fn task(&self, worker: &WorkerSpec) -> Result<Task, Mistake> {
        let task = worker.options.apply(self.bare_task()?).await.map_err(wrong_option)?;
        let bytes = match self.prompt.as_deref() {
            Some("-") => console::read_stdin("the prompt", LONGEST_PROMPT_MIB)?,
            prompt => prompt.unwrap_or_default().into(),
        };
        let text = decode_text(&bytes).map_err(|error| format!("the prompt on stdin: {error}"))?;
        if self.is_plain_command() {
            // Its stdin is data, in which a byte-order mark stays.
            return Ok(task.with_prompt(String::from_utf8_lossy(&bytes)));
        }
        if text.trim().is_empty() {
            Err("the prompt is empty; give it after the agent's name, or `-` to read stdin")?;
        }
        Ok(task.with_prompt(text))
    }

    fn bare_task(&self) -> Result<Task, Mistake> {
        let grant = Grant::new(&self.allow).map_err(|error| format!("--allow: {error}"))?;
        let mut task = Task::default().with_grant(grant);
        if let Some(folder) = &self.cwd {
            task = task.in_folder(folder);
        }
        if let Some(conversation_id) = &self.resume {
            task = task.resuming(conversation_id);
        }
        Ok(task)
    }
}
