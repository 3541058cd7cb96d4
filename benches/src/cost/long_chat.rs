//! The host's memory over a long conversation on one process.

use seats_testkit::{FakeProvider, ProviderRequest, Response};

use super::ask_program;
use super::table::{Table, Target};
use crate::Outcome;

pub(crate) async fn measure(quick: bool, table: &mut Table) -> Outcome<()> {
    let turns = if quick { 100 } else { 1000 };
    for agent in ["claude", "codex"] {
        // Every tenth turn runs a command, since each makes the history that a CLI sends longer.
        let script = |request: &ProviderRequest| match request.tool_results().is_empty() {
            true if request.prompt().ends_with('0') => Response::new().shell("echo step"),
            _ => Response::reply("Done."),
        };
        let provider = FakeProvider::start(script).await?;
        let host = std::env::current_exe()?.with_file_name("chatting-host");
        let [early, early_private, late, late_private] =
            ask_program(&host, &[agent, provider.url(), &turns.to_string()]).await?;
        table.row(
            &format!(
                "The host's live heap, and private memory, after {turns} warm turns of {agent}"
            ),
            &format!("{late} and {late_private} KiB"),
            &format!("after {} turns {early} and {early_private} KiB", turns / 10),
            Target::Within(late / early, 1.1),
        );
    }
    Ok(())
}
