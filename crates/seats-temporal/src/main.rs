//! The `seats-temporal` command.

use std::error::Error;
use std::io::Write;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser};
use seats_adapters::AgentKind;
use seats_core::account::AccountName;
use seats_core::live_runs::Listing;
use seats_core::{Account, FailureKind, Window, state_folder};
use seats_temporal::Host;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection, Url};
use temporalio_sdk::Runtime;
use tokio::signal::unix::{SignalKind, signal};

/// Supervised agent runs and pipelines on Temporal.
#[derive(Parser)]
#[command(name = "seats-temporal", version)]
enum Command {
    /// Serve the workflows seats_run and seats_pipeline
    ///
    /// SIGINT and SIGTERM shut it down, and a second one exits at once. TLS and credentials come
    /// from Temporal's own configuration file and variables. The exit code is 0, 2 for a wrong
    /// argument, or 1 if the server cannot be used.
    Worker(Options),
}

#[derive(Args)]
struct Options {
    /// The Temporal server
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    address: String,
    /// The task queue to serve
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    task_queue: String,
    /// The namespace [default: Temporal's configuration, or default]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    namespace: Option<String>,
    /// An agent that may be started; repeatable. With command or acp, an input can start any program
    #[arg(long, value_name = "NAME", default_values = ["codex", "claude"], value_parser = agent())]
    agent: Vec<AgentKind>,
    /// Put an agent's runs on a named account, which other processes share and `seats account`
    /// can clear; repeatable [default: one in memory for each agent and model]
    #[arg(long, value_name = "AGENT=NAME", value_parser = account)]
    account: Vec<(AgentKind, AccountName)>,
    /// A shell command that a pipeline may use as a gate; repeatable
    #[arg(long, value_name = "CMD")]
    gate: Vec<String>,
    /// How many runs at once, apart from pipelines [default: 4]
    #[arg(long, value_name = "N")]
    max_runs: Option<NonZeroU16>,
    /// How many pipelines at once [default: 1]
    #[arg(long, value_name = "N")]
    max_pipelines: Option<NonZeroU16>,
    /// This machine's name in the fleet [default: its host name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    host: Option<String>,
    /// Where pipelines' journals are kept [default: the user's state folder]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// How long runs may go on after a signal [default: 0]
    #[arg(long, value_name = "D", allow_hyphen_values = true)]
    drain: Option<Window>,
}

fn agent() -> impl TypedValueParser<Value = AgentKind> {
    PossibleValuesParser::new(AgentKind::all().map(|kind| kind.name())).try_map(|name| name.parse())
}

fn account(text: &str) -> Result<(AgentKind, AccountName), Box<dyn Error + Send + Sync>> {
    let (agent, name) =
        text.split_once('=').ok_or("write an agent and a name, such as codex=team")?;
    Ok((agent.parse()?, name.parse()?))
}

fn address(text: &str) -> Result<String, &'static str> {
    let has_port = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_valid = has_port && !text.contains('/') && Url::parse(&format!("http://{text}")).is_ok();
    is_valid.then(|| text.to_owned()).ok_or("write a host and a port, such as localhost:7233")
}

impl Options {
    fn host(&self) -> Host {
        let own_name = || gethostname::gethostname().to_string_lossy().into_owned();
        let mut host = Host::new(self.host.clone().unwrap_or_else(own_name));
        // The server makes the retry, so a lost run has no command.
        host = host.listed(Listing::new("temporal"));
        host = self.agent.iter().cloned().fold(host, Host::known_agent);
        host = self.gate.iter().fold(host, Host::gate);
        for (agent, name) in &self.account {
            host = host.account(agent.name(), Account::named(name));
        }
        if let Some(most) = self.max_runs {
            host = host.max_runs(most);
        }
        if let Some(most) = self.max_pipelines {
            host = host.max_pipelines(most);
        }
        if let Some(drain) = self.drain.and_then(Window::get) {
            host = host.drain(drain);
        }
        if let Some(folder) = self.state.clone().or_else(state_folder) {
            host = host.state_folder(folder);
        }
        host
    }

    async fn connect(&self) -> Result<Client, Box<dyn Error>> {
        let profile = LoadClientConfigProfileOptions::default();
        let (mut connection, mut client) = ClientOptions::load_from_config(profile)?;
        let scheme = if connection.tls_options.is_some() { "https" } else { "http" };
        connection.target = Url::parse(&format!("{scheme}://{}", self.address))?;
        client.namespace = self.namespace.clone().unwrap_or(client.namespace);
        let connection = Connection::connect(connection).await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn Error), |why| (*why).source());
            format!(
                "cannot reach Temporal at {}: {}",
                self.address,
                causes.last().unwrap_or(&error)
            )
        })?;
        Ok(Client::new(connection, client)?)
    }
}

/// Completes at the first signal, and has the second end the process. Keepers then stop the runs.
fn first_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let (tell, first) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        tell.send(()).ok();
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        std::process::exit(FailureKind::Cancelled.exit_code().into());
    });
    Ok(async { first.await.unwrap_or_default() })
}

async fn work(options: Options) -> Result<(), Box<dyn Error>> {
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let (client, host) = (options.connect().await?, options.host());
    let shutdown = first_signal()?;
    tracing::info!(task_queue = options.task_queue, ?host, "serving");
    Ok(host.serve(&runtime, client, &options.task_queue, shutdown).await?)
}

#[tokio::main]
async fn main() -> ExitCode {
    let Command::Worker(options) = Command::parse();
    // A full pipe must not hold up a heartbeat, so lines are dropped before they would block.
    let (stderr, flush) = tracing_appender::non_blocking(std::io::stderr());
    tracing_subscriber::fmt().with_writer(stderr).with_ansi(false).with_target(false).init();
    let worked = work(options).await;
    drop(flush);
    let Err(error) = worked else { return ExitCode::SUCCESS };
    writeln!(std::io::stderr(), "seats-temporal: {error}").ok();
    ExitCode::FAILURE
}
