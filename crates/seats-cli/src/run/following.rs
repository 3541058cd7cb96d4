//! The options of `seats run` for following a run: its transcript, and questions on the terminal.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use seats_adapters::AgentSpec;
use seats_core::transcript::{Item, JsonLines, Line, Sink};
use seats_core::{Run, async_trait};

use super::ask::Terminal;
use crate::console;
use crate::mistake::Mistake;

pub(crate) const HEADING: &str = "Transcript and questions";

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = HEADING)]
pub(crate) struct Following {
    /// Print the transcript as JSON lines, in place of the reply. Its last line has the record
    #[arg(long)]
    pub(super) events: bool,
    /// Append the transcript to this file; a failed write is the warning transcript_incomplete
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Put the lines of the agent's own protocol in the transcript too
    #[arg(long)]
    raw: bool,
    /// Ask on the terminal: requests that no rule allows, questions, forms and plans
    #[arg(long)]
    ask: bool,
}

impl Following {
    /// Refuses what would have no effect, and opens the terminal if there is to be asking.
    pub(super) fn terminal(&self, agent: &AgentSpec) -> Result<Option<Terminal>, Mistake> {
        if self.raw && !self.events && self.transcript.is_none() {
            Err("--raw has no effect without --events or --transcript")?;
        }
        match agent {
            _ if !self.ask => Ok(None),
            AgentSpec { exec: true, .. } => Err("--ask has no effect with --exec")?,
            _ if !agent.agent.has_model() => Err("--ask has no effect on a plain command")?,
            _ => Ok(Some(Terminal::open().map_err(|error| {
                format!("--ask needs a terminal, and /dev/tty cannot be opened: {error}")
            })?)),
        }
    }

    /// Whether the transcript is itself on the screen, where other lines would cut into it.
    pub(super) fn fills_the_screen(&self) -> bool {
        self.events && io::stdout().is_terminal()
    }

    /// Gives the run its sinks, and returns the one on stdout.
    pub(super) async fn attach<'a>(
        &self,
        mut run: Run<'a>,
    ) -> Result<(Run<'a>, Option<Arc<PrintedEvents>>), Mistake> {
        if let Some(file) = &self.transcript {
            let unusable = |why| format!("--transcript cannot use `{}`: {why}", file.display());
            run = run.sink(JsonLines::append(file).await.map_err(unusable)?);
        }
        if self.raw {
            run = run.with_raw_lines();
        }
        let events = self.events.then(|| Arc::new(PrintedEvents::new()));
        if let Some(events) = &events {
            run = run.sink(Arc::clone(events));
        }
        Ok((run, events))
    }
}

/// The transcript on stdout. It stands for the reply, so the exit code depends on how it ended.
pub(super) struct PrintedEvents {
    lines: JsonLines,
    has_record: AtomicBool,
    ending: Mutex<Option<io::Result<()>>>,
}

impl PrintedEvents {
    fn new() -> Self {
        let (has_record, ending) = Default::default();
        Self { lines: JsonLines::new(console::Stdout), has_record, ending }
    }

    /// Whether every line was printed, once the run has ended.
    pub(super) fn ending(&self) -> io::Result<()> {
        let ending = self.ending.lock().unwrap_or_else(PoisonError::into_inner).take();
        ending.unwrap_or_else(|| Err(io::Error::other("its reader stopped taking lines")))
    }

    fn end(&self, ending: io::Result<()>) {
        *self.ending.lock().unwrap_or_else(PoisonError::into_inner) = Some(ending);
    }
}

#[async_trait]
impl Sink for PrintedEvents {
    async fn write(&self, line: Line) -> io::Result<()> {
        self.has_record.store(matches!(line.item, Item::Record { .. }), Relaxed);
        self.lines.write(line).await
    }

    async fn flush(&self) -> io::Result<()> {
        let written = self.lines.flush().await;
        match &written {
            Err(error) => self.end(Err(io::Error::new(error.kind(), error.to_string()))),
            Ok(()) if self.has_record.load(Relaxed) => self.end(Ok(())),
            Ok(()) => {}
        }
        written
    }
}
