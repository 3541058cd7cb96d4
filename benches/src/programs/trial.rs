//! One program, as a tool call of one CLI, under seats.

use std::future::pending;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use seats_adapters::Command;
use seats_core::{
    Diagnosis, Event, Handle, Record, Run, RunEvent, StallPolicy, ToolKind, Window, supervise_run,
};
use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};
use tokio::time::{sleep, timeout};

use super::program::{BLOCKED_STALL, Program, TOOL_STALL, WAIT, WORK};
use crate::cost::agents;

/// For how long a hang is watched, from the start of its call. Its start-up is part of that.
pub(super) const HORIZON: Duration = Duration::from_secs(50);

/// For whatever should be quick, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(120);

const GRACE: Duration = Duration::from_secs(2);

/// A healthy program prints this if it succeeds. The command itself must not hold the word.
const SUCCESS: (&str, &str) = ("echo succeeded-$((6 * 7))", "succeeded-42");

pub(super) struct Trial<'a> {
    pub(super) program: &'a Program,
    pub(super) agent: &'static str,
    pub(super) record: Record,
    /// From the start of the call until it was stopped, or else until the turn ended.
    pub(super) took: Duration,
    /// What the run's handle said of a call that was still running at the horizon.
    pub(super) at_horizon: Option<Diagnosis>,
    /// Whether the model heard of the first stopped tool, and of its cause.
    pub(super) was_told: bool,
    pub(super) has_succeeded: bool,
    /// The last result of a call, to explain a surprise.
    pub(super) output: String,
}

pub(super) async fn run<'a>(
    program: &'a Program,
    agent: &'static str,
    peer: SocketAddr,
    starts: &Semaphore,
) -> io::Result<Trial<'a>> {
    let provider = provider(program, peer).await?;
    let home = home(program, agent, provider.url(), peer)?;
    let (began, has_begun) = oneshot::channel();
    let turn = async {
        if program.neighbour.is_some() {
            until_ready(&home).await?;
        }
        let start_slot = starts.acquire().await.ok();
        let policy = StallPolicy::one_window(PATIENCE).grace(GRACE).stop_tools(true);
        let policy = policy.blocked_stall(BLOCKED_STALL).tool_stall(TOOL_STALL);
        let run = Run::new(agents::adapter(agent, &home), agents::task(&home)).policy(policy);
        let horizon = if program.length().is_some() { PATIENCE } else { HORIZON };
        let watching = watch(run.handle(), horizon, start_slot, began);
        io::Result::Ok(tokio::join!(biased; watching, run.supervise()))
    };
    let ((took, at_horizon), record) = tokio::select! {
        ended = turn => ended?,
        error = run_neighbour(program, &home, has_begun) => return Err(error),
    };

    let requests = provider.requests();
    let mentions = |text: &str| requests.iter().any(|request| request.mentions(text));
    let was_told =
        record.stopped_tools.first().is_some_and(|it| mentions(&format!("cause: {}", it.cause)));
    let has_succeeded = mentions(SUCCESS.1);
    let output = requests.iter().rev().find_map(|it| it.tool_results().pop()).unwrap_or_default();
    Ok(Trial { program, agent, record, took, at_horizon, was_told, has_succeeded, output })
}

fn filled_in(text: &str, peer: SocketAddr) -> String {
    text.replace("@WAIT@", &WAIT.as_secs().to_string())
        .replace("@WORK@", &WORK.as_secs().to_string())
        .replace("@PEER@", &peer.to_string())
}

/// A model that makes the call, waits for it however long it takes, and then replies.
async fn provider(program: &Program, peer: SocketAddr) -> io::Result<FakeProvider> {
    let mut command = filled_in(program.command, peer);
    if program.length().is_some() {
        command = format!("{command} && {}", SUCCESS.0);
    }
    let call = match program.needs_terminal {
        true => Response::new().tool("exec_command", json!({"cmd": command, "tty": true})),
        false => Response::new().shell(command),
    };
    FakeProvider::start(move |request| match request.running_session() {
        Some(session) => Response::new().poll(session),
        None if request.number() == 0 => call.clone(),
        None => Response::reply("Done."),
    })
    .await
}

fn home(program: &Program, agent: &str, url: &str, peer: SocketAddr) -> io::Result<AgentHome> {
    let home = agents::home(agent, url)?.with_env("SHELL", "/bin/bash");
    // A login shell would otherwise get the system's PATH, which has no cargo.
    let path = env::var("PATH").unwrap_or_default();
    fs::write(home.home_dir().join(".profile"), format!("export PATH='{path}'\n"))?;
    for (name, text) in &program.files {
        let file = home.work_dir().join(name);
        fs::create_dir_all(file.parent().unwrap_or(home.work_dir()))?;
        fs::write(file, filled_in(text, peer))?;
    }
    Ok(home)
}

/// Returns only if the neighbour ends by itself, which spoils the trial.
async fn run_neighbour(
    program: &Program,
    home: &AgentHome,
    has_begun: oneshot::Receiver<()>,
) -> io::Error {
    let Some(script) = program.neighbour else { return pending().await };
    let neighbour = Command::new("sh").args(["-c", script]).env_clear().envs(home.env());
    let policy = StallPolicy::default().grace(Window::OFF);
    let time_is_up = async {
        match (has_begun.await, program.length()) {
            (Ok(()), Some(length)) => sleep(length).await,
            _ => pending().await,
        }
    };
    tokio::select! {
        record = supervise_run(&neighbour, agents::task(home), &policy) => {
            return io::Error::other(format!("the neighbour of {:?} ended: {record:?}", program.name));
        }
        () = time_is_up => {}
    }
    pending().await
}

async fn until_ready(home: &AgentHome) -> io::Result<()> {
    let appears = async {
        while !home.work_dir().join("ready").exists() {
            sleep(Duration::from_millis(50)).await;
        }
    };
    Ok(timeout(PATIENCE, appears).await?)
}

/// Times the call. One that outlasts the horizon is diagnosed, and its run killed.
async fn watch(
    handle: Handle,
    horizon: Duration,
    start_slot: Option<SemaphorePermit<'_>>,
    began: oneshot::Sender<()>,
) -> (Duration, Option<Diagnosis>) {
    let mut events = handle.events();
    while let Some(event) = events.recv().await {
        if matches!(event, RunEvent::Worker(Event::ToolStarted(it)) if it.kind == ToolKind::Command)
        {
            break;
        }
    }
    drop(start_slot);
    began.send(()).ok();
    let since = Instant::now();
    let is_stopped_or_over =
        async { while !matches!(events.recv().await, None | Some(RunEvent::ToolStopped(_))) {} };
    if timeout(horizon, is_stopped_or_over).await.is_ok() {
        return (since.elapsed(), None);
    }
    let diagnosis = handle.diagnose().await;
    handle.kill();
    (horizon, diagnosis)
}
