//! The host has no descriptor to spare.

use std::fs::File;

use rustix::process::Resource;

use crate::harness::*;
use crate::isolation::Isolation;
use crate::resources::Resources;

const CAUSES: &[&str] = &["Too many open files"];

/// A child inherits the limit but not these, and so has room: below about 16, tmux spins.
fn open_spare_files() -> Vec<File> {
    (0..64).map(|_| File::open("/dev/null").unwrap()).collect()
}

/// The count includes the one descriptor that it was taken with.
fn room_for(room: usize, held: &Resources) -> Limit {
    Limit::set(Resource::Nofile, held.descriptors - 1 + room)
}

#[test]
fn at_each_step_of_a_start() {
    Isolation::Process.run(async || sweep_each_start(CAUSES, room_for).await);
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn at_each_step_of_a_start_in_tmux() {
    Isolation::Process.run(async || {
        let _spare_files = open_spare_files();
        sweep(&in_tmux(healthy()), task(), CAUSES, room_for).await;
    });
}

#[test]
fn during_a_run_and_at_its_stop() {
    Isolation::Process.run(async || stops_without(Resource::Nofile, shell(STUBBORN)).await);
}

#[test]
#[ignore = "needs tmux: run scripts/test"]
fn during_a_run_and_at_its_stop_in_tmux() {
    Isolation::Process.run(async || {
        stops_without(Resource::Nofile, in_tmux(shell(STUBBORN))).await;
    });
}

#[test]
fn at_a_stop_without_a_keeper() {
    Isolation::Process.run(async || stops_without(Resource::Nofile, keeperless()).await);
}
