//! seats as an ACP agent, in front of any agent that it can run.
//!
//! One task reads the client's messages, one writes to it, and each conversation has a task that
//! takes its requests in order.

mod asking;
mod calls;
mod client;
mod connection;
mod hunks;
mod input;
mod questions;
mod session;
mod settings;
mod store;
mod tasks;
mod turn;
mod updates;

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use seats_core::live_runs::Listing;
use seats_core::transcript::Sink;
use seats_core::turns::{Seat, TurnRunner};
use seats_core::{Adapter, StallPolicy, Task, state_folder};
use tokio::io::{AsyncRead, AsyncWrite};

use self::settings::Settings;

/// Serves the Agent Client Protocol, version 1, with a supervised agent behind it.
///
/// Each of the protocol's sessions is a [`Conversation`](seats_core::Conversation), and each prompt
/// is one of its turns. A turn that fails is a JSON-RPC error whose `data.seats` is the record.
///
/// ```no_run
/// use seats_adapters::{AcpServer, Codex};
/// use seats_core::StallPolicy;
///
/// # async fn run(socket: tokio::net::UnixStream) -> std::io::Result<()> {
/// let (reader, writer) = socket.into_split();
/// let server = AcpServer::new(Codex::new()).policy(StallPolicy::default().retries(1));
/// server.serve(reader, writer).await
/// # }
/// ```
///
/// A client chooses the folder and can name MCP servers, which are programs. So serve only a client
/// that may run anything as this user.
#[derive(Clone)]
#[must_use]
pub struct AcpServer(Settings);

impl AcpServer {
    /// A server with the default policy, which keeps its conversations in `acp/` under the
    /// [state folder](state_folder).
    pub fn new(adapter: impl Adapter + 'static) -> Self {
        Self(Settings {
            seat: Seat::new(adapter.name()),
            adapter: Arc::new(adapter),
            fallback: None,
            policy: StallPolicy::default(),
            task: Task::default(),
            store: state_folder().map(|folder| folder.join("acp")),
            runner: TurnRunner::new(true),
            listing: None,
            sinks: Vec::new(),
            wants_raw_lines: false,
            listener: None,
        })
    }

    /// Sets the windows, caps and recovery of each turn.
    pub fn policy(self, policy: StallPolicy) -> Self {
        Self(Settings { policy, ..self.0 })
    }

    /// Sets the agent that [takes over](seats_core::Conversation::fallback) a conversation after a
    /// provider failure.
    pub fn fallback(self, adapter: impl Adapter + 'static) -> Self {
        Self(Settings { fallback: Some(Arc::new(adapter)), ..self.0 })
    }

    /// Sets the pattern for every turn: its grant, access level and other options. The client gives
    /// the folder and the prompt, and adds to the instructions and MCP servers.
    pub fn task(self, task: Task) -> Self {
        Self(Settings { task, ..self.0 })
    }

    /// Sets the folder from which conversations are loaded and resumed. With `None`, nothing is
    /// stored, and neither is offered.
    pub fn store(self, folder: Option<PathBuf>) -> Self {
        Self(Settings { store: folder, ..self.0 })
    }

    /// Has this runner log, record and announce each turn.
    pub fn reporting(self, runner: TurnRunner, seat: impl Into<Seat>) -> Self {
        Self(Settings { runner, seat: seat.into(), ..self.0 })
    }

    /// Puts each turn on a [list of live runs](seats_core::live_runs).
    pub fn listed(self, listing: Listing) -> Self {
        Self(Settings { listing: Some(listing), ..self.0 })
    }

    /// Adds a sink, which gets the transcript of every turn.
    pub fn sink(mut self, sink: impl Sink + 'static) -> Self {
        self.0.sinks.push(Arc::new(sink));
        self
    }

    /// Gives the sinks [the agent's own lines](seats_core::Run::with_raw_lines) too.
    pub fn with_raw_lines(self) -> Self {
        Self(Settings { wants_raw_lines: true, ..self.0 })
    }

    /// Sets a function that is told of each failed turn, warning, bad line and failed write to the
    /// store, and of how to attach to an agent in tmux. They are otherwise only `tracing` warnings.
    /// It must not block.
    pub fn on_trouble(self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Settings { listener: Some(Arc::new(listener)), ..self.0 })
    }

    /// Serves one client until it closes either stream. Then it cancels the turns, and returns once
    /// nothing that they started is left. An error is that of a stream.
    ///
    /// Dropping the future ends the workers without waiting for them.
    pub async fn serve(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        self.serve_until(reader, writer, pending()).await
    }

    /// Like [`serve`](Self::serve), but it also ends in that way once `stop` completes.
    pub async fn serve_until(
        &self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
        stop: impl Future<Output = ()>,
    ) -> io::Result<()> {
        connection::serve(Arc::new(self.0.clone()), reader, writer, stop).await
    }
}

impl fmt::Debug for AcpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpServer")
            .field("agent", &self.0.adapter.name())
            .field("store", &self.0.store)
            .finish_non_exhaustive()
    }
}
