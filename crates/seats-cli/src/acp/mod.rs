//! `seats acp`.

mod stdio;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use clap::Args;
use seats_adapters::{AcpServer, AgentKind};
use seats_core::transcript::JsonLines;
use seats_core::{FailureKind, Grant, SettingError, Task, unblock};
use tokio::sync::Notify;

use crate::mistake::Mistake;
use crate::run::{Reporting, Signals};
use crate::worker_flags::{WorkerFlags, agent_among, wrong_option};
use crate::{console, listing};

/// More lines than this are dropped, since a client may never read stderr.
const MOST_UNSHOWN: usize = 256;
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(after_help = "Durations read as 500ms, 90s, 15m, 1h30m or seconds; 0 and off are off.")]
#[command(mut_arg("image", |it| it.hide(true)), mut_arg("fork", |it| it.hide(true)))]
#[command(mut_arg("plan", |it| it.help("Have the agent propose a plan first, in each turn")))]
pub(crate) struct Options {
    /// Who does the work
    #[arg(value_parser = agent_among(AgentKind::all()))]
    agent: AgentKind,
    /// For command and acp, the program and its arguments; otherwise more arguments for the CLI
    #[arg(last = true)]
    args: Vec<OsString>,

    /// Approve a command by its leading words, write:GLOB or tool:NAME, and do not ask; repeatable
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Append the transcript of every turn to this file
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Put the lines of the agent's own protocol in the transcript too
    #[arg(long, requires = "transcript")]
    raw: bool,
    /// Store no conversation, and offer neither load nor resume
    #[arg(long)]
    no_store: bool,

    #[command(flatten)]
    worker: WorkerFlags,
    #[command(flatten)]
    reporting: Reporting,
}

impl Options {
    async fn server(&self, log: mpsc::SyncSender<String>) -> Result<AcpServer, Mistake> {
        let worker = self.worker.spec(self.agent.clone(), &self.args);
        let of_one_turn =
            [("image", !worker.options.image.is_empty()), ("fork", worker.options.fork)];
        SettingError::refuse_any(&of_one_turn, "is for one turn, and here the client begins each")
            .map_err(wrong_option)?;
        let grant = Grant::new(&self.allow).map_err(|error| format!("--allow: {error}"))?;
        let task = Task::default().with_grant(grant);
        worker.check(&task).map_err(wrong_option)?;
        let task = worker.options.apply(task).await.map_err(wrong_option)?;

        let adapter = worker.agent.adapter(None);
        let seat = self.reporting.seat(adapter.name());
        let listing = listing::of_turns::<Self>(self.reporting.seat_name(adapter.name()));
        let listener = move |trouble: &str| drop(log.try_send(trouble.to_owned()));
        let mut server = AcpServer::new(adapter)
            .policy(worker.settings.policy())
            .task(task)
            .listed(listing)
            .reporting(self.reporting.runner()?.on_trouble(listener.clone()), seat)
            .on_trouble(listener);
        if let Some(fallback) = worker.fallback()? {
            server = server.fallback(fallback.adapter(None));
        }
        if let Some(file) = &self.transcript {
            let unusable = |why| format!("--transcript cannot use `{}`: {why}", file.display());
            server = server.sink(JsonLines::append(file).await.map_err(unusable)?);
        }
        if self.raw {
            server = server.with_raw_lines();
        }
        Ok(if self.no_store { server.store(None) } else { server })
    }
}

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let (log, lines) = mpsc::sync_channel(MOST_UNSHOWN);
    let server = options.server(log.clone()).await?;
    let shown = unblock(move || lines.into_iter().for_each(console::say));
    let (mut signals, stop) = (Signals::new()?, Notify::new());
    let (reader, writer) = (stdio::Stdin::default(), stdio::Stdout::default());

    let mut exit_code = 0;
    let signalled_twice = async {
        signals.next().await;
        exit_code = FailureKind::Cancelled.exit_code();
        stop.notify_one();
        signals.next().await;
    };
    let failure = tokio::select! {
        served = server.serve_until(reader, writer, stop.notified()) => served.err(),
        () = signalled_twice => None,
    };
    if let Some(error) = failure {
        log.try_send(format!("the connection failed: {error}")).ok();
        exit_code = 1;
    }
    drop((server, log));
    tokio::time::timeout(LAST_WORDS, shown).await.ok();
    Ok(exit_code)
}
