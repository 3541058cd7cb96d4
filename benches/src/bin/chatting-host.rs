//! Holds a long conversation, and prints its live heap and its private memory in KiB: after a tenth
//! of the turns, and after all.
//!
//! It is a program of its own, since counting allocations would slow the other benchmarks.

#[path = "../cost/agents.rs"]
mod agents;

use std::alloc::System;
use std::error::Error;
use std::{fs, io};

use seats_core::Conversation;
use seats_core::transcript::JsonLines;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [agent, url, turns] = &arguments[..] else { Err("usage: chatting-host AGENT URL TURNS")? };
    let (home, turns) = (agents::home(agent, url)?, turns.parse::<usize>()?);
    let chat = Conversation::new(agents::adapter(agent, &home));
    for turn in 1..=turns {
        let task = agents::task(&home).with_prompt(format!("Step {turn}"));
        let record = chat.turn(task).sink(JsonLines::new(io::sink())).supervise().await;
        if !record.stays_warm || record.attempts > 1 {
            Err(format!("turn {turn} lost its process: {record:?}"))?;
        }
        if turn == turns / 10 || turn == turns {
            let heap = HEAP.stats();
            let status = fs::read_to_string("/proc/self/status")?;
            let private = status.split_whitespace().skip_while(|word| *word != "RssAnon:").nth(1);
            let live = (heap.bytes_allocated - heap.bytes_deallocated) / 1024;
            println!("{live} {}", private.ok_or("no RssAnon")?);
        }
    }
    chat.close().await;
    Ok(())
}
