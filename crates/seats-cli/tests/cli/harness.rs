//! Runs the binary.

use std::process::{Output, Stdio};
use std::time::Duration;

use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

pub(crate) const SEATS: &str = env!("CARGO_BIN_EXE_seats");
pub(crate) const CLAUDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/claude.sh");
pub(crate) const MCP_SERVER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../seats-testkit/src/conformance/mcp_server.sh");

/// For what should happen at once, on however busy a machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

/// The binary with these space-separated arguments, and pipes for all three streams.
pub(crate) fn seats(words: &str) -> Command {
    let mut seats = Command::new(SEATS);
    seats.args(words.split_whitespace()).kill_on_drop(true);
    // Keeps the turn log and the list of runs out of the user's own state folder.
    seats.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR")).env_remove("SEATS_TURN_LOG_DIR");
    seats.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    seats
}

pub(crate) fn shell(options: &str, script: &str) -> Command {
    let mut seats = seats(&format!("run command {options} -- sh -c"));
    seats.arg(script);
    seats
}

/// A run of `claude.sh`, which plays the script.
pub(crate) fn claude(words: &str, script: &str) -> Command {
    let mut seats = seats("run claude --bin");
    seats.arg(CLAUDE).args(words.split_whitespace()).env("SCRIPT", script);
    seats
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    pub(crate) fn all(&self) -> (i32, &str, &str) {
        (self.code, &self.stdout, &self.stderr)
    }

    pub(crate) fn last_words(&self) -> &str {
        self.stderr.lines().last().unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn record(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub(crate) async fn finish(mut seats: Command) -> Ended {
    ended(seats.spawn().unwrap()).await
}

pub(crate) async fn feed(mut seats: Command, input: impl AsRef<[u8]>) -> Ended {
    let mut seats = seats.spawn().unwrap();
    let mut stdin = seats.stdin.take().unwrap();
    // It need not read past bad input.
    let write = async move { stdin.write_all(input.as_ref()).await.ok() };
    tokio::join!(write, ended(seats)).1
}

/// Writes the pattern over and over, for as long as it is read.
pub(crate) async fn feed_for_ever(mut seats: Command, pattern: &str) -> Ended {
    let mut seats = seats.spawn().unwrap();
    let (mut stdin, block) = (seats.stdin.take().unwrap(), pattern.repeat(1 << 16));
    let write = async move { while stdin.write_all(block.as_bytes()).await.is_ok() {} };
    tokio::join!(write, ended(seats)).1
}

pub(crate) async fn ended(seats: Child) -> Ended {
    let Output { status, stdout, stderr } = soon(seats.wait_with_output()).await.unwrap();
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ended { code: status.code().expect("it should exit by itself"), stdout, stderr }
}

pub(crate) fn signal(seats: &Child, name: &str) {
    let kill = format!("kill -{name} {}", seats.id().unwrap());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

pub(crate) async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it should have happened by now")
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    soon(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}
