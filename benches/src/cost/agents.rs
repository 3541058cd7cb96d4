//! A real CLI in a throwaway home, whose provider answers at once.

use std::io;

use seats_adapters::{Claude, Codex};
use seats_core::{Adapter, Task};
use seats_testkit::AgentHome;

pub(crate) fn home(agent: &str, url: &str) -> io::Result<AgentHome> {
    if agent == "claude" { AgentHome::claude(url) } else { AgentHome::codex(url) }
}

pub(crate) fn adapter(agent: &str, home: &AgentHome) -> Box<dyn Adapter> {
    match agent {
        "claude" => Box::new(Claude::new().bin(home.bin()).env_clear().envs(home.env())),
        _ => Box::new(Codex::new().bin(home.bin()).env_clear().envs(home.env())),
    }
}

pub(crate) fn task(home: &AgentHome) -> Task {
    Task::new("Go on.").in_folder(home.work_dir())
}
