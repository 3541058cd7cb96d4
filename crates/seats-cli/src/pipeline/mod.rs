//! `seats pipeline`.

mod pin;
mod show;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use clap::{Args, Subcommand};
use seats_adapters::{PipelineFile, TomlFile, detach};
use seats_core::pipeline::{Pipeline, PipelineError, Report};
use seats_core::turns::Seat;
use seats_core::{Decision, FailureKind, Journal, JournalError, State, unblock};

use self::pin::Pin;
use crate::mistake::Mistake;
use crate::run::Signals;
use crate::turn_log::turn_log;
use crate::{console, diagnosis, listing};

const STOPPED_SHORT: u8 = 3;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Tick until the pipeline is done or needs a person
    Run {
        #[command(flatten)]
        target: Reported,
        /// Keep the worker waiting for `approve` or `deny`, in place of stopping it and exiting 3
        #[arg(long)]
        wait_for_approvals: bool,
    },
    /// Do one cycle and return, leaving the worker with a detached runner
    Tick(Reported),
    /// Show each phase, and why the pipeline stopped
    Status(Reported),
    /// Show what ticks decided, and what gates printed
    Log(Target),
    /// Allow a request that the grant does not allow
    Approve(Answer),
    /// Refuse such a request
    Deny(Answer),
    /// Let a stopped pipeline go on from its phase, or accept an edit of its file
    Resume(Target),
    /// Stop the worker; the next tick starts its phase again
    Halt(Target),
    /// The detached runner
    #[command(hide = true)]
    Serve(Target),
}

#[derive(Args)]
pub(crate) struct Target {
    /// The pipeline's TOML file
    file: PathBuf,
}

#[derive(Args)]
pub(crate) struct Reported {
    /// The pipeline's TOML file
    file: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(crate) struct Answer {
    /// The pipeline's TOML file
    file: PathBuf,
    /// The request's id, from `status`; needed if several are waiting
    id: Option<String>,
}

/// A pipeline, and what the commands need from its file.
struct Loaded {
    pipeline: Pipeline,
    interval: Duration,
    file: PathBuf,
    state: PathBuf,
    /// The file's text, if the worker can reach the file.
    to_pin: Option<String>,
}

impl Loaded {
    /// For before a worker starts.
    fn pin(&self) -> std::io::Result<Pin> {
        let pin = Pin::of(&self.file);
        self.to_pin.as_ref().map(|text| pin.set(text)).transpose()?;
        Ok(pin)
    }
}

enum Problem {
    Mistake(Mistake),
    /// The machine's fault, and not the caller's.
    Trouble(String),
}

impl From<Mistake> for Problem {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::Trouble(error.to_string())
    }
}

impl From<PipelineError> for Problem {
    fn from(error: PipelineError) -> Self {
        match error {
            PipelineError::Journal(JournalError::NewerFormat(_) | JournalError::NotAJournal) => {
                Self::Mistake(error.into())
            }
            PipelineError::Journal(_)
            | PipelineError::Workspace(_)
            | PipelineError::Runner(_)
            | PipelineError::NotStopped(_)
            | PipelineError::Busy => Self::Trouble(error.to_string()),
            _ => Self::Mistake(error.into()),
        }
    }
}

pub(crate) async fn run(command: Command) -> Result<u8, Mistake> {
    match dispatch(command).await {
        Ok(exit_code) => Ok(exit_code),
        Err(Problem::Mistake(mistake)) => Err(mistake),
        Err(Problem::Trouble(trouble)) => {
            console::say(trouble);
            Ok(1)
        }
    }
}

async fn load(path: &Path) -> Result<Loaded, Problem> {
    let toml = Pin::of(path).read_unedited().await?;
    let read = PipelineFile::parse(&toml).await.map_err(Mistake::from)?;
    let (file, state) = (read.path().to_owned(), read.state_folder().to_owned());
    let (interval, to_pin) = (read.interval(), read.is_in_work_tree().then(|| toml.text().into()));
    let listing = listing::of_pipeline(read.packet(), &file);
    Ok(Loaded { pipeline: open(read).await?.listed(listing), interval, file, state, to_pin })
}

/// For a command that starts no worker.
async fn inspect(toml: &TomlFile) -> Result<Pipeline, Problem> {
    Ok(open(PipelineFile::parse_to_inspect(toml).await.map_err(Mistake::from)?).await?)
}

async fn open(read: PipelineFile) -> Result<Pipeline, PipelineError> {
    let seat = Seat::new(read.packet()).triggered_by("pipeline");
    let journal = Journal::open(read.state_folder()).await?;
    let mut pipeline = read.into_pipeline(journal)?;
    if let Some(log) = turn_log(None) {
        pipeline = pipeline.log_turns(log, seat);
    }
    Ok(pipeline)
}

async fn dispatch(command: Command) -> Result<u8, Problem> {
    match command {
        Command::Run { target, wait_for_approvals } => {
            let loaded = load(&target.file).await?;
            let pin = loaded.pin()?;
            let report = run_to_the_end(&loaded, wait_for_approvals).await?;
            pin.release().await?;
            let Some(report) = report else {
                console::say("cancelled: the next run or tick starts this phase again");
                return Ok(FailureKind::Cancelled.exit_code());
            };
            return finish(&report, target.json, show::in_full);
        }
        Command::Tick(target) => {
            let report = tick(load(&target.file).await?).await?;
            return finish(&report, target.json, |report| {
                show::line(report) + &show::advice(report)
            });
        }
        Command::Status(target) => {
            let pipeline = inspect(&Pin::of(&target.file).read_unedited().await?).await?;
            let report = pipeline.status().await?;
            return finish(&report, target.json, show::in_full);
        }
        Command::Log(target) => {
            let pipeline = inspect(&Pin::of(&target.file).read_as_pinned().await?).await?;
            let history = pipeline.history().await?;
            console::print(&show::history(&history))?;
        }
        Command::Approve(target) => answer(target, Decision::Allow).await?,
        Command::Deny(target) => answer(target, Decision::Deny).await?,
        Command::Resume(target) => resume(&target.file).await?,
        Command::Halt(target) => halt(&target.file).await?,
        Command::Serve(target) => load(&target.file).await?.pipeline.serve().await?,
    }
    Ok(0)
}

async fn resume(path: &Path) -> Result<(), Problem> {
    let toml = TomlFile::read(path).await.map_err(Mistake::from)?;
    let pipeline = inspect(&toml).await?;
    match (Pin::of(path).accept(toml.text())?, pipeline.resume().await) {
        (true, Err(PipelineError::NothingToDo(_))) => Ok(()),
        (_, resumed) => Ok(resumed?),
    }
}

/// It must work whatever the worker has done to its file or its repository.
async fn halt(path: &Path) -> Result<(), Problem> {
    let pin = Pin::of(path);
    let read = PipelineFile::parse_to_halt(&pin.read_as_pinned().await?).await;
    open(read.map_err(Mistake::from)?).await?.halt().await?;
    Ok(pin.release().await?)
}

fn finish(report: &Report, json: bool, as_text: fn(&Report) -> String) -> Result<u8, Problem> {
    let as_json = || serde_json::to_string(report).unwrap_or_default() + "\n";
    console::print(&if json { as_json() } else { as_text(report) })?;
    Ok(if report.has_stopped_short() { STOPPED_SHORT } else { 0 })
}

/// `None` if a signal ended it. Either way, no worker is left.
async fn run_to_the_end(loaded: &Loaded, waits: bool) -> Result<Option<Report>, Problem> {
    let Loaded { pipeline, interval, .. } = loaded;
    let mut signals = Signals::new()?;
    let (mut watch, printer) = progress_printer();
    let ticking = async {
        match waits {
            true => pipeline.run_through_approvals(*interval, &mut watch).await,
            false => pipeline.run(*interval, &mut watch).await,
        }
    };
    let report = tokio::select! {
        report = ticking => Some(report?),
        () = signals.next() => None,
    };
    drop(watch);
    let tidy = async {
        let halted = pipeline.halt().await;
        printer.await.ok();
        halted
    };
    match signals.or_exit(tidy).await {
        Ok(()) | Err(PipelineError::NothingToDo(_)) => {}
        Err(error) => Err(error)?,
    }
    Ok(report.map(|mut report| {
        report.attach = None;
        report
    }))
}

/// Prints each change on stderr, from a thread, since a paused terminal must not hold up a tick.
fn progress_printer() -> (impl FnMut(&Report) + Send, impl Future<Output = std::io::Result<()>>) {
    let (sender, lines) = mpsc::sync_channel::<String>(1000);
    let mut last = [const { String::new() }; 6];
    let watch = move |report: &Report| {
        let attach = report.attach.iter().map(|how| format!("to look in: {how}")).collect();
        let asked = report.questions.iter().map(|q| format!("asks [{}] {} ", q.id, q.request));
        let (waits, warned) = (show::wait(report), show::warnings(&report.warnings));
        let why = report.diagnosis.iter().map(diagnosis::sentence).collect();
        let lines = [show::line(report), why, attach, asked.collect(), waits, warned];
        for (last, line) in last.iter_mut().zip(lines) {
            if std::mem::replace(last, line) != *last && !last.is_empty() {
                sender.try_send(last.trim_end().to_owned()).ok();
            }
        }
    };
    (watch, unblock(move || lines.into_iter().for_each(console::say)))
}

async fn tick(loaded: Loaded) -> Result<Report, Problem> {
    let pin = loaded.pin()?;
    let Loaded { pipeline, file, state, .. } = loaded;
    let log = state.join("runner.log");
    let report =
        detached(pipeline, file, log.clone()).tick().await.map_err(|error| match error {
            PipelineError::Runner(_) => Problem::Trouble(format!("{error}; see {}", log.display())),
            error => error.into(),
        })?;
    // A worker that waits for an approval is still there.
    if report.state == State::Done || report.has_stopped_short() && report.questions.is_empty() {
        pin.release().await?;
    }
    Ok(report)
}

fn detached(pipeline: Pipeline, file: PathBuf, log: PathBuf) -> Pipeline {
    pipeline.detach_with(move || {
        let log = File::options().append(true).create(true).open(&log)?;
        let mut runner = std::process::Command::new(std::env::current_exe()?);
        detach(&mut runner).args(["pipeline", "serve"]).arg(&file);
        // It holds none of the caller's pipes, for whose end cron would wait.
        runner.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().map(drop)
    })
}

async fn answer(target: Answer, decision: Decision) -> Result<(), Problem> {
    let pipeline = inspect(&Pin::of(&target.file).read_unedited().await?).await?;
    let questions = pipeline.status().await?.questions;
    let chosen = |id: &String| target.id.as_ref().is_none_or(|wanted| wanted == id);
    let question = match questions.iter().filter(|asked| chosen(&asked.id)).collect::<Vec<_>>()[..]
    {
        [] => Err(Mistake::from("no such request is waiting for an answer"))?,
        [first, _, ..] if target.id.is_some() => first,
        [only] => only,
        _ => Err(Mistake::from("several requests are waiting; give the id that `status` shows"))?,
    };
    pipeline.answer(&question.id, decision).await?;
    let verb = if decision == Decision::Allow { "approved" } else { "denied" };
    console::say(format_args!("{verb}: {}", question.request));
    Ok(())
}
