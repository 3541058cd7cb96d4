//! A CLI in a throwaway home, with a provider that answers as the test says.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seats_adapters::{Acp, Claude, Codex};
use seats_core::{Adapter, Event, FailureKind, Record, Run, RunEvent, StallPolicy, Task, Warning};
use seats_testkit::escape::Escape;
use seats_testkit::{AgentHome, FakeProvider, ProviderRequest, Response};

pub(crate) const PROMPT: &str = "Do the work.";
pub(crate) const DONE: &str = "Done.";

/// Only a broken test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cli {
    Codex,
    CodexExec,
    Claude,
    Gemini,
    Opencode,
}

impl Cli {
    pub(crate) fn home(self, url: &str) -> io::Result<AgentHome> {
        let home = match self {
            Self::Codex | Self::CodexExec => AgentHome::codex(url),
            Self::Claude => AgentHome::claude(url),
            Self::Gemini => AgentHome::gemini(url),
            Self::Opencode => AgentHome::opencode(url),
        };
        home?.without_retries()
    }

    pub(crate) fn adapter(self, home: &AgentHome, options: &Options) -> Box<dyn Adapter> {
        // The adapters have the same setters, but no trait for them.
        macro_rules! set_up {
            (restrictable $agent:expr) => {
                set_up!(if options.is_read_only { $agent.read_only() } else { $agent })
            };
            ($agent:expr) => {{
                let mut agent =
                    $agent.bin(home.bin()).args(&options.args).env_clear().envs(home.env());
                if let Some(name) = options.model {
                    agent = agent.model(name);
                }
                Box::new(options.withheld.iter().fold(agent, |agent, name| agent.env_remove(name)))
            }};
        }
        match self {
            Self::Codex => set_up!(restrictable Codex::new()),
            Self::CodexExec => set_up!(restrictable Codex::exec()),
            Self::Claude => set_up!(restrictable Claude::new()),
            Self::Gemini => set_up!(Acp::gemini()),
            Self::Opencode => set_up!(Acp::opencode()),
        }
    }
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) model: Option<&'static str>,
    pub(crate) args: Vec<&'static str>,
    pub(crate) withheld: Vec<&'static str>,
    pub(crate) is_read_only: bool,
}

pub(crate) struct Rig {
    pub(crate) cli: Cli,
    pub(crate) provider: FakeProvider,
    pub(crate) home: AgentHome,
    pub(crate) options: Options,
    pub(crate) policy: StallPolicy,
}

impl Rig {
    /// The provider gives `responses` in order, and then repeats the last.
    pub(crate) async fn new(cli: Cli, responses: impl IntoIterator<Item = Response>) -> Self {
        Self::with(cli, FakeProvider::sequence(responses).await.unwrap())
    }

    /// The provider answers each prompt with `calls`, and their results with [`DONE`].
    pub(crate) async fn calling(cli: Cli, calls: Response) -> Self {
        let script = move |request: &ProviderRequest| match request.tool_results().is_empty() {
            true => calls.clone(),
            false => Response::reply(DONE),
        };
        Self::scripted(cli, script).await
    }

    pub(crate) async fn scripted(
        cli: Cli,
        script: impl Fn(&ProviderRequest) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self::with(cli, FakeProvider::start(script).await.unwrap())
    }

    fn with(cli: Cli, provider: FakeProvider) -> Self {
        let home = cli.home(provider.url()).unwrap();
        let policy = StallPolicy::default().timeout(PATIENCE);
        Self { cli, provider, home, options: Options::default(), policy }
    }

    pub(crate) fn with_home(self, change: impl FnOnce(AgentHome) -> io::Result<AgentHome>) -> Self {
        Self { home: change(self.home).unwrap(), ..self }
    }

    pub(crate) fn with_policy(self, change: impl FnOnce(StallPolicy) -> StallPolicy) -> Self {
        Self { policy: change(self.policy), ..self }
    }

    pub(crate) fn task(&self, prompt: &str) -> Task {
        Task::new(prompt).in_folder(self.home.work_dir())
    }

    /// A run that has yet to start, for a test that needs its handle or an approver.
    pub(crate) fn prepare(&self, task: Task) -> Run<'static> {
        Run::new(self.cli.adapter(&self.home, &self.options), task).policy(self.policy.clone())
    }

    pub(crate) async fn run(&self) -> Ran {
        self.run_task(self.task(PROMPT)).await
    }

    pub(crate) async fn run_task(&self, task: Task) -> Ran {
        Ran::of(self.prepare(task)).await
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.work_dir().join(name)
    }

    #[track_caller]
    pub(crate) fn last_request(&self) -> ProviderRequest {
        self.provider.requests().pop().expect("the provider should have been asked")
    }
}

/// A finished run, and what its worker reported.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) record: Record,
    pub(crate) events: Vec<Event>,
}

impl Ran {
    /// Whatever the outcome, the run must leave nothing behind and understand every message.
    pub(crate) async fn of(run: Run<'_>) -> Self {
        let (mut feed, mut events) = (run.handle().events(), Vec::new());
        let collect = async {
            while let Some(event) = feed.recv().await {
                if let RunEvent::Worker(event) = event {
                    events.push(event);
                }
            }
        };
        let (record, ()) = tokio::join!(run.supervise(), collect);
        let ran = Self { record, events };
        assert!(!ran.record.warnings.contains(&Warning::ProtocolDrift), "{ran:#?}");
        assert_eq!(ran.record.survivors.unwrap_or(0), 0, "{ran:#?}");
        ran
    }

    #[track_caller]
    pub(crate) fn assert_reply(&self, reply: &str) {
        assert_eq!(self.record.reply.as_deref(), Some(reply), "{self:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_failure(&self, kind: FailureKind) {
        assert_eq!(self.record.failure_kind(), Some(kind), "{self:#?}");
    }

    #[track_caller]
    pub(crate) fn conversation(&self) -> &str {
        self.record.conversation_id.as_deref().expect("the run should name its conversation")
    }
}

pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting until {what}"));
}

/// The ids of the processes that work in this folder.
pub(crate) fn processes_in(folder: &Path) -> Vec<std::ffi::OsString> {
    let is_there = |process: &std::fs::DirEntry| {
        std::fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == folder)
    };
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes.filter(is_there).map(|process| process.file_name()).collect()
}

/// The shell line that runs `escape`, whose leader then exits or stays.
pub(crate) fn command_of(escape: &Escape, exits: bool) -> String {
    let words = [escape.program().into()].into_iter().chain(escape.args(exits));
    words.map(|word| format!("'{}' ", word.display())).collect()
}
