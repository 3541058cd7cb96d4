//! A policy whose one action writes a file, and a script in claude's place.

use std::fs;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::harness::*;

const POLICY: &str = r#"
state = "state"

[action.note]
command = ["/bin/sh", "-c", "cat >>notes"]
per_day = 5

[profile.careful]
agent = "claude"
bin = "./claude"
env = ["SCRIPT", "WHO"]

[profile.hasty]
agent = "claude"
bin = "./claude"
env = ["SCRIPT"]
model-stall = "1s"
grace = 0
"#;

pub(super) struct Rig(TempDir);

impl Rig {
    pub(super) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("policy.toml"), POLICY).unwrap();
        std::os::unix::fs::symlink(CLAUDE, folder.path().join("claude")).unwrap();
        Self(folder)
    }

    /// The command, with no agent named.
    pub(super) fn bare(&self, words: &str) -> Command {
        let mut seats = seats("supervise");
        seats.arg(self.0.path().join("policy.toml")).args(words.split_whitespace());
        seats.env("SCRIPT", include_str!("supervisor.sh"));
        seats
    }

    pub(super) fn supervise(&self, words: &str) -> Command {
        let mut seats = self.bare(&format!("claude --env SCRIPT {words} --bin"));
        seats.arg(CLAUDE);
        seats
    }

    /// The text of each note that was applied.
    pub(super) fn notes(&self) -> Vec<String> {
        let notes = fs::read_to_string(self.0.path().join("notes")).unwrap_or_default();
        let text = |note: serde_json::Value| note["text"].as_str().unwrap().to_owned();
        notes.lines().map(|line| text(line.parse().unwrap())).collect()
    }

    /// A session for ada and bob, which applies.
    pub(super) async fn on_the_web(&self, words: &str) -> Served {
        let words = format!("--session --apply --web --operator ada --operator bob {words}");
        let mut seats = self.supervise(&words).spawn().unwrap();
        let link = link_for("ada", &mut seats).await;
        let (host, token) = link.strip_prefix("http://").unwrap().split_once("/#").unwrap();
        Served { host: host.to_owned(), token: token.to_owned(), link, seats }
    }
}

pub(super) struct Served {
    pub(super) seats: Child,
    pub(super) link: String,
    pub(super) host: String,
    pub(super) token: String,
}

/// The links are printed in the order of the operators.
pub(super) async fn link_for(name: &str, seats: &mut Child) -> String {
    let line = line_with(seats.stderr.as_mut().unwrap(), &format!("for {name}: ")).await;
    line.rsplit(' ').next().unwrap().to_owned()
}

/// Reads up to the first line that has this text, and no further.
pub(super) async fn line_with(stream: impl AsyncRead + Unpin, text: &str) -> String {
    let mut lines = BufReader::with_capacity(1, stream).lines();
    loop {
        let line = soon(lines.next_line()).await.unwrap();
        let line = line.unwrap_or_else(|| panic!("no line had {text:?}"));
        if line.contains(text) {
            return line;
        }
    }
}

pub(super) async fn type_line(seats: &mut Child, line: &str) {
    seats.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
}
