//! A task queue of one's own, worker processes on it, and a link to the server that can be cut.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use seats_core::Record;
use seats_temporal::{Host, RunWorkflow};
use serde_json::{Value, json};
use tempfile::TempDir;
use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowHandle, WorkflowStartOptions,
};
use temporalio_common::{HasWorkflowDefinition, WorkflowDefinition};
use temporalio_sdk::Runtime;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::sync::watch;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_seats-temporal");
const JOB: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/temporal/job.sh");

/// For what should happen within seconds, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Rig {
    pub(crate) client: Client,
    pub(crate) queue: String,
    folder: TempDir,
    workflows: AtomicU32,
}

fn server() -> String {
    std::env::var("SEATS_TEST_TEMPORAL").expect("run this through scripts/test")
}

impl Rig {
    pub(crate) async fn new() -> Self {
        let url = Url::parse(&format!("http://{}", server())).unwrap();
        let connection = Connection::connect(ConnectionOptions::new(url).build()).await.unwrap();
        let client = Client::new(connection, ClientOptions::new("default").build()).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let queue = folder.path().file_name().unwrap().to_str().unwrap().to_owned();
        Self { client, queue, folder, workflows: AtomicU32::new(0) }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The worker binary, with a throwaway home. Its jobs know its name as `HOST`.
    pub(crate) fn worker_via(&self, address: &str, host: &str, options: &str) -> Command {
        let mut worker = Command::new(BINARY);
        worker.args(["worker", "--address", address, "--task-queue", &self.queue, "--host", host]);
        worker.args(options.split_whitespace()).current_dir(self.folder.path());
        worker.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        worker.env("HOST", host).env("HOME", self.path(host));
        worker.stdin(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        worker
    }

    pub(crate) fn worker_command(&self, host: &str, options: &str) -> Command {
        self.worker_via(&server(), host, options)
    }

    pub(crate) fn worker(&self, host: &str, options: &str) -> Child {
        self.worker_command(host, options).spawn().unwrap()
    }

    /// Serves a host in this process for as long as the test takes.
    pub(crate) async fn serving<T>(&self, host: Host, test: impl Future<Output = T>) -> T {
        let runtime = Runtime::from_current_tokio(Default::default()).unwrap();
        let mut result = None;
        let until_tested = async { result = Some(test.await) };
        host.serve(&runtime, self.client.clone(), &self.queue, until_tested).await.unwrap();
        result.unwrap()
    }

    pub(crate) async fn start<W>(
        &self,
        workflow: W,
        input: impl Into<W::Input>,
    ) -> WorkflowHandle<Client, W>
    where
        W: HasWorkflowDefinition + WorkflowDefinition<Input: Send>,
    {
        let id = format!("{}-{}", self.queue, self.workflows.fetch_add(1, Ordering::Relaxed));
        let options = WorkflowStartOptions::new(&self.queue, id).build();
        self.client.start_workflow(workflow, input.into(), options).await.unwrap()
    }

    pub(crate) async fn run(&self, input: Value) -> Record {
        result(&self.start(RunWorkflow::run, input).await).await
    }

    /// What jobs have written, a line each.
    pub(crate) fn ledger(&self) -> Vec<String> {
        let ledger = std::fs::read_to_string(self.path("ledger")).unwrap_or_default();
        ledger.lines().map(str::to_owned).collect()
    }

    pub(crate) fn count(&self, ending: &str) -> usize {
        self.ledger().iter().filter(|line| line.ends_with(ending)).count()
    }

    pub(crate) fn touch(&self, name: &str) {
        File::create(self.path(name)).unwrap();
    }

    /// Whether any process of this job is alive, by the lock that they all inherit.
    pub(crate) fn is_alive(&self, job: &str) -> bool {
        File::open(self.path(&format!("lock-{job}"))).unwrap().try_lock_shared().is_err()
    }
}

/// A run of `job.sh`, which hangs on a host `H` once the file `hold-H` exists.
pub(crate) fn job(id: &str, heartbeat: &str, retries: u32) -> Value {
    json!({"agent": "command", "args": ["sh", JOB, id], "heartbeat": heartbeat, "retries": retries})
}

pub(crate) async fn result<W: HasWorkflowDefinition>(run: &WorkflowHandle<Client, W>) -> W::Output {
    soon(run.get_result(Default::default())).await.unwrap()
}

pub(crate) fn signal(process: &Child, name: &str) {
    let kill = format!("kill -{name} {}", process.id().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it should have happened by now")
}

pub(crate) async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}

/// Relays to the server. While it is cut, connections stay open and nothing gets through.
pub(crate) struct Proxy {
    pub(crate) address: String,
    pub(crate) is_cut: watch::Sender<bool>,
}

impl Proxy {
    pub(crate) async fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, is_cut) = (listener.local_addr().unwrap(), watch::Sender::new(false));
        let watched = is_cut.subscribe();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(relay(near, watched.clone()));
            }
        });
        Self { address: address.to_string(), is_cut }
    }
}

async fn relay(mut near: TcpStream, mut is_cut: watch::Receiver<bool>) {
    let mut far = TcpStream::connect(server()).await.unwrap();
    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut near, &mut far));
    while is_cut.wait_for(|is_cut| !is_cut).await.is_ok() {
        tokio::select! {
            biased;
            _ = is_cut.changed() => {}
            _ = &mut copy => return,
        }
    }
}
