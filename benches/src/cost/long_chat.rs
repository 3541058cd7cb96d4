//! The host's memory over a long conversation on one process.

use std::io;

use seats_core::Conversation;
use seats_core::transcript::JsonLines;
use seats_testkit::{FakeProvider, ProviderRequest, Response};

use super::agents::{self, AGENTS, REPLY};
use super::table::{Table, Target};
use super::{ask_child, system};
use crate::Outcome;

pub(super) const HOST: &str = "as-chatting-host";

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let turns = if quick { 100 } else { 1000 };
    for agent in AGENTS {
        // Every tenth turn runs a command, since each makes the history that a CLI sends longer.
        let script = |request: &ProviderRequest| match request.tool_results().is_empty() {
            true if request.prompt().ends_with('0') => Response::new().shell("echo step"),
            _ => Response::reply(REPLY),
        };
        let provider = FakeProvider::start(script).await?;
        let [early, late] = ask_child(HOST, &[agent, provider.url(), &turns.to_string()]).await?;
        table.row(
            &format!("Host memory after {turns} turns of {agent} on one process"),
            &format!("{late:.0} KiB"),
            &format!("after {} turns {early:.0} KiB", turns / 10),
            Target::Within(late / early, 1.1),
        );
    }
    Ok(())
}

/// Prints this process's private KiB after a tenth of the turns, and after all.
#[tokio::main(flavor = "current_thread")]
pub(super) async fn host(arguments: &[String]) -> Outcome<()> {
    let [agent, url, turns] = arguments else { Err("expected three arguments")? };
    let (home, turns) = (agents::home(agent, url)?, turns.parse::<usize>()?);
    let (chat, sink) =
        (Conversation::new(agents::adapter(agent, &home)), JsonLines::new(io::sink()));
    for turn in 1..=turns {
        let task = agents::task(&home).with_prompt(format!("Step {turn}"));
        let record = chat.turn(task).sink(sink.clone()).supervise().await;
        if !record.stays_warm || record.attempts > 1 {
            Err(format!("turn {turn} lost its process: {record:?}"))?;
        }
        if turn == turns / 10 || turn == turns {
            println!("{}", system::kib("/proc/self/status", "RssAnon")?);
        }
    }
    chat.close().await;
    Ok(())
}
