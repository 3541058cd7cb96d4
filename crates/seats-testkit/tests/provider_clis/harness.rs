use std::process::Stdio;
use std::time::Duration;

use seats_testkit::{AgentHome, FakeProvider, Response};
use serde_json::Value;
use tokio::process::Command;

pub(crate) const PROMPT: &str = "Do the work.";
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cli {
    Codex,
    Claude,
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) succeeded: bool,
    /// Stdout, then stderr.
    pub(crate) output: String,
}

impl Cli {
    pub(crate) const BOTH: [Self; 2] = [Self::Codex, Self::Claude];

    pub(crate) fn home(self, url: &str) -> AgentHome {
        let home = match self {
            Self::Codex => AgentHome::codex(url),
            Self::Claude => AgentHome::claude(url),
        };
        home.and_then(AgentHome::without_retries).unwrap()
    }

    pub(crate) async fn run(self, home: &AgentHome) -> Run {
        self.run_with(home, &[PROMPT]).await
    }

    pub(crate) async fn run_with(self, home: &AgentHome, args: &[&str]) -> Run {
        let headless: &[&str] = match self {
            Self::Codex => &["exec", "--json"],
            Self::Claude => &["-p", "--output-format", "stream-json", "--verbose"],
        };
        let mut command = Command::new(home.bin());
        command.args(headless).args(args).env_clear().envs(home.env());
        command.current_dir(home.work_dir()).stdin(Stdio::null()).kill_on_drop(true);
        let ended = tokio::time::timeout(TIME_LIMIT, command.output()).await;
        let ended = ended.expect("the CLI should end").expect("the CLI should start");
        let output = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
        Run { succeeded: ended.status.success(), output }
    }

    /// Runs a turn against a provider that always gives `response`.
    pub(crate) async fn run_against(self, response: Response) -> Run {
        let provider = FakeProvider::sequence([response]).await.unwrap();
        self.run(&self.home(provider.url())).await
    }
}

impl Run {
    /// The last line of stdout that has this `type`.
    #[track_caller]
    pub(crate) fn event(&self, kind: &str) -> Value {
        let events = self.output.lines().filter_map(|line| serde_json::from_str(line).ok());
        let last = events.rev().find(|event: &Value| event["type"] == kind);
        last.unwrap_or_else(|| panic!("no {kind} in:\n{}", self.output))
    }

    #[track_caller]
    pub(crate) fn assert_success(&self) {
        assert!(self.succeeded, "{}", self.output);
    }
}

/// A provider that gives `response`, and after that says it is done.
pub(crate) async fn once(response: Response) -> FakeProvider {
    FakeProvider::sequence([response, Response::reply("Done.")]).await.unwrap()
}

pub(crate) fn last_results(provider: &FakeProvider) -> Vec<String> {
    provider.requests().last().expect("there should be a request").tool_results()
}
