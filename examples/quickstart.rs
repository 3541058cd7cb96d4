//! Supervises two real processes: one finishes, and one hangs and leaves a daemon behind.
//!
//!     cargo run --example quickstart

use std::time::{Duration, Instant};

use seats_adapters::Command;
use seats_core::{Event, Record, Run, RunEvent, StallPolicy, Task};

const FINISHES: &str = "for step in 1 2 3; do echo step $step; sleep 0.3; done";

/// Job control puts the daemon in a process group of its own, where killing the worker's group
/// would miss it.
const HANGS: &str = "set -m; (sleep 60 >/dev/null 2>&1 & echo started daemon $!); exec sleep 60";

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("A worker that finishes:");
    supervise(FINISHES).await;

    println!("\nA worker that starts a daemon, and then hangs:");
    let printed = supervise(HANGS).await;
    if let Some(pid) = printed.trim().strip_prefix("started daemon ") {
        let is_alive = Command::new("sh").args(["-c", "kill -0 $0", pid]);
        let is_alive = Run::new(is_alive, Task::default()).supervise().await.failure.is_none();
        println!("  daemon {pid} is {}", if is_alive { "still alive" } else { "gone" });
    }
}

/// Runs a script with a two second window, tells the story, and returns what it printed.
async fn supervise(script: &str) -> String {
    let policy = StallPolicy::default().stall(Duration::from_secs(2));
    let run = Run::new(Command::new("bash").args(["-c", script]), Task::default()).policy(policy);
    let mut events = run.handle().events();
    let record = tokio::spawn(run.supervise());

    let (started, mut printed) = (Instant::now(), String::new());
    while let Some(event) = events.recv().await {
        let at = started.elapsed().as_secs_f32();
        match event {
            RunEvent::State(state) => println!("  {at:.1}s  {state}"),
            RunEvent::Worker(Event::ToolOutput { text, .. }) => {
                println!("  {at:.1}s  > {}", text.trim_end());
                printed += &text;
            }
            _ => {}
        }
    }
    summarise(&record.await.expect("a run does not panic"));
    printed
}

fn summarise(record: &Record) {
    match &record.failure {
        None => println!("  ok"),
        Some(failure) => println!("  {failure}"),
    }
    if let Some(exit) = record.exit {
        println!("  the worker ended with {exit}");
    }
    match record.survivors {
        Some(survivors) => println!("  processes left in its tree: {survivors}"),
        None => println!("  with no keeper on this system, what is left is not counted"),
    }
}
