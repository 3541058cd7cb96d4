//! An agent's own terminal interface, or any command, in a tmux pane.

#![cfg_attr(not(feature = "claude"), allow(dead_code, reason = "only agents use all of it"))]

pub(crate) mod agent;
mod attention;
pub(crate) mod client;
mod delivery;
mod driver;
pub(crate) mod interface;
mod monitor;
pub(crate) mod pane;
mod pipe;
mod plain;
pub(crate) mod screen;
mod server;
pub(crate) mod tail;
mod tty;
mod worker;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use seats_core::{
    Adapter, Attempt, Capability, Failure, FailureKind, Task, Visibility, Worker, async_trait,
};

use self::agent::RunsInPane;
use self::client::Client;
use self::driver::Driver;
use self::interface::Interface;
use self::pane::Pane;
use self::pipe::Pipe;
use self::server::Server;
use self::worker::{InPane, Launched};
use crate::command::Command;
use crate::containment::PaneLaunch;
use crate::program::Program;

/// For a pane that is attached to. A program that is launched has its own limit.
const LONGEST_PASTE: usize = 10 << 20;

/// Runs a worker in a tmux pane, where a person can watch it, answer it and type to it.
///
/// Each attempt gets a private tmux server, and reports the command that attaches to it in an
/// [`Event::Terminal`](seats_core::Event::Terminal). The server ends with the run, unless a person
/// has opened another window on it.
///
/// ```no_run
/// # use seats_adapters::{Claude, Tmux};
/// # use seats_core::{StallPolicy, Task, supervise_run};
/// # async fn run() {
/// let claude = Tmux::claude(Claude::new().model("sonnet"));
/// let task = Task::new("fix the failing test");
/// let record = supervise_run(&claude, task, &StallPolicy::default()).await;
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Tmux {
    agent: Arc<dyn RunsInPane>,
    bin: OsString,
    /// The socket and the id of a pane that the user already has.
    existing: Option<(PathBuf, String)>,
}

impl Tmux {
    /// Runs any program. The prompt is pasted into its terminal, and its exit status decides
    /// whether the run succeeded.
    pub fn command(command: Command) -> Self {
        Self::new(command)
    }

    /// Uses a pane in which the program is already running, and starts and kills nothing.
    ///
    /// `socket` is the path of the tmux server's socket, and `pane` is an id such as `%3`. Inside a
    /// pane, `tmux display -p '#{socket_path} #{pane_id}'` prints both.
    #[must_use]
    pub fn attach(self, socket: impl Into<PathBuf>, pane: impl Into<String>) -> Self {
        Self { existing: Some((socket.into(), pane.into())), ..self }
    }

    /// Sets tmux's own binary. A name without a slash is looked up on `PATH`.
    #[must_use]
    pub fn bin(self, bin: impl Into<OsString>) -> Self {
        Self { bin: bin.into(), ..self }
    }

    pub(crate) fn new(agent: impl RunsInPane + 'static) -> Self {
        Self { agent: Arc::new(agent), bin: "tmux".into(), existing: None }
    }

    /// Whether the program is a plain command, with no signals of its own beyond its output.
    fn is_plain(&self) -> bool {
        self.agent.visibility() == Visibility::Output
    }

    fn existing_pane(&self) -> Result<Option<Pane>, Failure> {
        let Some((socket, id)) = &self.existing else { return Ok(None) };
        let pane = Pane::new(Client { bin: self.bin.clone(), socket: socket.clone() }, id);
        let detail = || format!("`{id}` is not a pane's id, such as %3");
        pane.map(Some).ok_or_else(|| Failure::new(FailureKind::Setup, detail()))
    }

    async fn launch(
        &self,
        attempt: &Attempt,
        mut interface: Box<dyn Interface>,
    ) -> Result<(Pane, Pipe, Box<dyn Interface>, Launched), Failure> {
        let (program, grace) = (self.agent.program(&attempt.task).await?, attempt.grace);
        let explain = |error| program.explain(error, &attempt.task);

        let (bin, users) = (self.bin.clone(), program.args.clone());
        let (server, pipe, args, interface) = unblock("cannot prepare a pane", move || {
            let (server, scratch) = Server::prepare(bin, grace)?;
            let pipe = Pipe::open(scratch.join("output"))?;
            Ok((server, pipe, interface.launch(&users, &scratch)?, interface))
        })
        .await?;

        let waiting =
            PaneLaunch::prepare(program.launch(attempt, args.clone())).await.map_err(explain)?;
        let (command, copier) = (waiting.command(), pipe.command());
        let open = move || Ok((server.open(command, &copier)?, server));
        let (pane, server) = unblock("cannot start tmux", open).await?;
        let tree = waiting.connect().await.map_err(explain)?;
        Ok((
            pane,
            pipe,
            interface,
            Launched { tree, server, args, grace, keep_daemons: program.keep_daemons },
        ))
    }
}

#[async_trait]
impl Adapter for Tmux {
    fn name(&self) -> &str {
        self.agent.name()
    }

    fn visibility(&self) -> Visibility {
        if self.is_plain() { Visibility::Output } else { Visibility::Items }
    }

    fn supports(&self, capability: Capability) -> bool {
        use Capability::{Approvals, AsksInPerson, Interrupt, Nudge, ProbeOwnWork, Resume};
        match capability {
            Nudge | Interrupt => true,
            Approvals | AsksInPerson | ProbeOwnWork => !self.is_plain(),
            Resume | Capability::StopTools => !self.is_plain() && self.existing.is_none(),
            // A program that is already running cannot be given the settings for it.
            Capability::LiteralPrompt => self.existing.is_none(),
            // A pane ends with its turn.
            Capability::StayWarm => false,
            // Its own files tell as much of a program that is already running.
            Capability::Transcript => self.agent.supports_in_pane(capability),
            _ => self.existing.is_none() && self.agent.supports_in_pane(capability),
        }
    }

    async fn check(&self, task: &Task) -> Result<(), Failure> {
        if self.agent.is_remote() {
            let detail = "a remote worker cannot run in tmux; run it headless";
            return Err(Failure::new(FailureKind::Unsupported, detail));
        }
        Program::new(&self.bin).check(&Task::new("")).await?;
        if self.existing_pane()?.is_none() {
            return self.agent.check_in_pane(task).await;
        }
        if task.prompt().len() > LONGEST_PASTE {
            let detail = "the prompt is over 10 MiB, too much to paste; put the bulk in a file";
            return Err(Failure::new(FailureKind::Setup, detail));
        }
        if task.env().next().is_some() || task.lease().is_some() {
            let detail = "a program that is already running cannot be given variables or a lease";
            return Err(Failure::new(FailureKind::Unsupported, detail));
        }
        if !self.is_plain() && task.prompt().trim().is_empty() {
            return Err(Failure::new(FailureKind::Setup, "the prompt is empty"));
        }
        Ok(())
    }

    async fn check_version(&self) -> Result<(), Failure> {
        self.agent.check_version().await
    }

    #[cfg(feature = "_agent")]
    async fn check_output(&self, task: &Task, output: &serde_json::Value) -> Result<(), Failure> {
        self.agent.check_output(task, output).await
    }

    fn environment(&self, task: &Task) -> Vec<(OsString, OsString)> {
        self.agent.environment(task)
    }

    async fn start(&self, attempt: &Attempt) -> Result<Box<dyn Worker>, Failure> {
        let interface = self.agent.interface(attempt);
        let (pane, pipe, interface, launched) = match self.existing_pane()? {
            Some(pane) => (pane, None, interface, None),
            None => {
                let (pane, pipe, interface, launched) = self.launch(attempt, interface).await?;
                (pane, Some(pipe), interface, Some(launched))
            }
        };
        let (prompt, is_agent) = (attempt.task.prompt().to_owned(), !self.is_plain());
        let start = move || {
            let driver = Driver::new(pane, pipe, interface, &prompt)?;
            InPane::start(driver, launched, is_agent)
        };
        let worker = Box::new(unblock("cannot use the pane", start).await?);
        Ok(if self.existing.is_none() { self.agent.watch(worker, &attempt.task) } else { worker })
    }
}

/// Runs a step that blocks, whose failure is one of `setup`.
async fn unblock<T: Send + 'static>(
    context: &str,
    step: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Failure> {
    seats_core::unblock(step).await.flatten().map_err(|error| {
        Failure::new(FailureKind::Setup, format!("{context}: {error}")).with_source(error)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_prompt_too_long_to_paste_is_refused() {
        let pane = Tmux::command(Command::new("sh")).bin("true").attach("unused", "%0");
        let task = |bytes| Task::new("x".repeat(bytes));
        pane.check(&task(LONGEST_PASTE)).await.unwrap();
        assert!(
            pane.check(&task(LONGEST_PASTE + 1)).await.unwrap_err().detail().contains("10 MiB")
        );
    }
}
