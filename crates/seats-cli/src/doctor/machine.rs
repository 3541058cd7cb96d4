//! What this machine offers: tmux, and a hold on processes.

use std::time::Duration;

use seats_adapters::Command;
use seats_core::{Containment, Record, StallPolicy, Task, Window, supervise_run};

use super::agents::absent_or_broken;
use super::finding::{Finding, Status};

const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) async fn tmux() -> Finding {
    match run(Command::new("tmux").arg("-V")).await.into_result() {
        Ok(reply) => {
            let version = reply.trim().trim_start_matches("tmux ");
            Finding::new("tmux", version).fact("version", version)
        }
        Err(failure) => {
            let (status, detail) = absent_or_broken(&failure);
            Finding::new("tmux", detail).problem(status, "install tmux if you want `--tmux`")
        }
    }
}

pub(super) async fn containment() -> Finding {
    let record = run(Command::new("true")).await;
    let finding = |detail| Finding::new("containment", detail).fact("level", record.containment);
    match (&record.failure, record.containment) {
        (Some(failure), _) => finding(failure.detail())
            .problem(Status::Broken, "check PATH, and this user's limits on processes and files"),
        (None, Containment::Tree) => finding("tree: every descendant of a worker is stopped"),
        (None, Containment::Group) => finding("group: a process that detaches is out of reach")
            .problem(Status::Warning, "for `tree`, use Linux where the keeper may be executed"),
        (None, _) => finding("none: the hold on the process was lost")
            .problem(Status::Broken, "find what kills the keeper, such as a memory limit"),
    }
}

async fn run(command: Command) -> Record {
    let policy = StallPolicy::default().timeout(TIME_LIMIT).grace(Window::OFF);
    supervise_run(&command, Task::new(""), &policy).await
}
