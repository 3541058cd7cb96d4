//! What this machine offers: tmux, and a hold on processes.

use std::time::Duration;

use seats_adapters::Command;
use seats_core::{Containment, Record, StallPolicy, Task, Window, supervise_run};

use super::agents::absent_or_broken;
use super::finding::{Finding, Status};

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The oldest tmux in which both agents pass their tests.
const TMUX_FLOOR: (u32, u32) = (3, 1);

pub(super) async fn tmux() -> Finding {
    match run(Command::new("tmux").arg("-V")).await.into_result() {
        Ok(reply) => {
            let version = reply.trim().trim_start_matches("tmux ");
            let floor = format!("{}.{}", TMUX_FLOOR.0, TMUX_FLOOR.1);
            let finding =
                Finding::new("tmux", version).fact("version", version).fact("floor", &floor);
            if tmux_release(version).is_some_and(|release| release < TMUX_FLOOR) {
                return finding.problem(
                    Status::Warning,
                    format!("install tmux {floor} or later if you want `--tmux`"),
                );
            }
            finding
        }
        Err(failure) => {
            let (status, detail) = absent_or_broken(&failure);
            Finding::new("tmux", detail).problem(status, "install tmux if you want `--tmux`")
        }
    }
}

/// Reads `3.2a` and `next-3.6`. A build that is called `master` has no number.
fn tmux_release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
    Some((numbers.next()?, numbers.next()?))
}

pub(super) async fn containment() -> Finding {
    let record = run(Command::new("true")).await;
    let finding = |detail| Finding::new("containment", detail).fact("level", record.containment);
    match (&record.failure, record.containment) {
        (Some(failure), _) => finding(failure.detail())
            .problem(Status::Broken, "check PATH, and this user's limits on processes and files"),
        (None, Containment::Tree) => finding("tree: every descendant of a worker is stopped"),
        (None, Containment::Group) => {
            finding("group: a daemon may escape, and a worker outlives a seats that is killed")
                .problem(Status::Warning, "for `tree`, use Linux where the keeper may be executed")
        }
        (None, _) => finding("none: the hold on the process was lost")
            .problem(Status::Broken, "find what kills the keeper, such as a memory limit"),
    }
}

async fn run(command: Command) -> Record {
    let policy = StallPolicy::default().timeout(TIME_LIMIT).grace(Window::OFF);
    supervise_run(&command, Task::new(""), &policy).await
}
