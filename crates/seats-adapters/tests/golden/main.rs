//! Replays what the real CLIs printed through the real codecs and supervisor, at the default
//! windows. See the README beside this file.

#![cfg(all(feature = "acp", feature = "claude", feature = "codex"))]

mod endings;
mod long;
mod scenarios;

use std::path::{Path, PathBuf};

use scenarios::{Cli, root, task};
use seats_adapters::{Acp, Claude, Codex};
use seats_core::Record;
use seats_testkit::golden::{Replay, Replayed, Transcript, assert_matches};

fn replay(cli: Cli, path: &Path) -> Replayed {
    let transcript = Transcript::read(path).unwrap();
    match cli {
        Cli::Claude => Replay::new(Claude::new(), Claude::codec).task(task()).run(&transcript),
        Cli::CodexAppServer => {
            Replay::new(Codex::new(), Codex::codec).task(task()).run(&transcript)
        }
        Cli::CodexExec => Replay::new(Codex::exec(), Codex::codec).task(task()).run(&transcript),
        _ => Replay::new(cli.acp().unwrap(), Acp::codec).task(task()).run(&transcript),
    }
}

fn transcript(set: &str, cli: Cli, name: &str) -> PathBuf {
    root().join(set).join(cli.folder()).join(name).with_extension("jsonl")
}

fn outcome(record: &Record) -> &'static str {
    record.failure_kind().map_or("ok", |kind| kind.name())
}

#[test]
fn recorded_turns_match_their_timelines() {
    for cli in Cli::ALL {
        for (scenario, path) in cli.scenarios() {
            let replayed = replay(cli, &path);
            scenario.assert_outcome(cli, &replayed.record);
            assert_matches(path.with_extension("txt"), &replayed.timeline);
        }
    }
}
