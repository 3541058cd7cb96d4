//! The script and the crontab line of `docs/scheduling.md`, as they are printed there.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::sleep;

use crate::harness::*;
use crate::rig::{Rig, Role};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/scheduling.md");
const OTHER_JOB: &str = "0 3 * * * backup\n";
const CRONTAB: &str = r#"#!/bin/sh
case $1 in
    -l) cat "$HOME/table" ;;
    -) cat >"$HOME/table.new" && mv "$HOME/table.new" "$HOME/table" ;;
esac
"#;

fn block(language: &str) -> String {
    let page = fs::read_to_string(PAGE).unwrap();
    let (_, rest) = page.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

/// Runs a line as cron does, with the rig's folder as the home, and returns what cron would mail.
async fn as_cron(rig: &Rig, line: &str) -> String {
    let path = format!("{}:/usr/bin:/bin", rig.path("stand-ins").display());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).current_dir(rig.path(""));
    shell.env_clear().env("HOME", rig.path("")).env("PATH", path);
    shell.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let Ended { stdout, stderr, .. } = finish(shell).await;
    stdout + &stderr
}

/// Follows the page, and plays cron until the line has removed itself. Returns the only mail.
async fn schedule(rig: &Rig) -> String {
    let (line, table) = (block("crontab"), rig.path("table"));
    fs::write(&table, format!("{OTHER_JOB}{line}")).unwrap();
    fs::write(rig.path("script"), block("sh")).unwrap();
    fs::write(rig.path("crontab"), CRONTAB).unwrap();
    // Another process writes the programs, lest one of our own children hold them open.
    let install = "install -D script bin/tick-retries && install -D crontab stand-ins/crontab \
                   && mkdir -p .cargo/bin work && sed \"s|'state'|'../state'|\" pipeline.toml >work/retries.toml";
    assert_eq!(as_cron(rig, install).await, "");
    symlink(SEATS, rig.path(".cargo/bin/seats")).unwrap();

    soon(async {
        loop {
            let mail = as_cron(rig, line.strip_prefix("* * * * * ").unwrap()).await;
            if fs::read_to_string(&table).unwrap() == OTHER_JOB {
                return mail;
            }
            assert_eq!(mail, "");
            sleep(Duration::from_millis(100)).await;
        }
    })
    .await
}

#[tokio::test]
async fn cron_leaves_the_runner_alive_and_stops_at_the_end() {
    let rig = Rig::scripted(Role::Command, &["one", "two"]);
    assert_eq!(schedule(&rig).await, "one  DONE\ntwo  DONE\n");
    assert_eq!(rig.ledger().of("one"), ["start", "receipt", "gate", "gate"]);
}

#[tokio::test]
async fn cron_stops_when_a_person_is_needed() {
    let tables =
        "[worker]\nagent = 'command'\nargs = ['true']\n[[phase]]\nid = 'one'\nprompt = 'Go'";
    let mail = schedule(&Rig::new("repo", tables)).await;
    assert!(mail.contains("FAILED_INFRASTRUCTURE") && mail.contains("no receipt"), "{mail}");
}

#[tokio::test]
async fn cron_stops_on_an_error_and_mails_it_once() {
    let mail = schedule(&Rig::new("repo", "[wroker]")).await;
    assert_eq!(mail.matches("unknown field `wroker`").count(), 1, "{mail}");
}
