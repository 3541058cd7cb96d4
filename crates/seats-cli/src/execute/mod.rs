//! `seats execute`.

mod command;
mod policy;

use std::path::{Path, PathBuf};

use clap::Args;
use seats_core::executor::{BatchOutcome, Executor, Mode, Refusal, Step};
use seats_core::{Failure, FailureKind, Journal, JournalError, unblock_or_inline};
use serde::Serialize;

use self::policy::Policy;
use crate::console;
use crate::mistake::Mistake;
use crate::run::Signals;

const LARGEST_REPLY_MIB: u64 = 16;

#[derive(Args)]
pub(crate) struct Options {
    /// The TOML file that lists the actions and their caps
    policy: PathBuf,
    /// Names this batch, so that repeating the command repeats no action
    #[arg(long, value_name = "ID", value_parser = batch_id)]
    batch: String,
    /// Run the actions; without it, make every check and change nothing
    #[arg(long)]
    apply: bool,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

fn batch_id(id: &str) -> Result<String, Refusal> {
    Executor::check_batch_id(id).map(|()| id.to_owned())
}

#[derive(Serialize)]
struct Json<'a> {
    v: u32,
    batch: &'a str,
    #[serde(flatten)]
    outcome: &'a BatchOutcome,
}

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let Options { policy, batch, apply, json } = options;
    let executor = match apply {
        true => load(&policy, true).await?.0,
        false => load_without_trace(&policy).await?,
    };
    let (reply, mut signals) = (read_reply()?, Signals::new()?);
    let mut was_signalled = false;
    let stop = async {
        signals.next().await;
        was_signalled = true;
    };
    let ended = executor.execute_until(&batch, &reply, stop).await;
    let report = unblock_or_inline(move || report(ended, &batch, json));
    let exit_code = signals.or_exit(report).await??;
    Ok(if was_signalled { FailureKind::Cancelled.exit_code() } else { exit_code })
}

fn report(
    ended: Result<Option<BatchOutcome>, JournalError>,
    batch: &str,
    json: bool,
) -> Result<u8, Mistake> {
    let outcome = match ended {
        Ok(Some(outcome)) => outcome,
        Ok(None) => {
            console::say(Failure::new(FailureKind::Cancelled, "this call began no action"));
            return Ok(FailureKind::Cancelled.exit_code());
        }
        Err(error) => {
            console::say(error);
            return Ok(1);
        }
    };
    let text = match json {
        true => serde_json::to_string(&Json { v: 1, batch, outcome: &outcome })?,
        false => outcome.to_string(),
    };
    // What was done stands, so the exit code tells of it even if the words are lost.
    console::print(&(text + "\n")).unwrap_or_else(console::say);
    if outcome.exit_code() != 0 {
        console::say(trouble(&outcome));
    }
    Ok(outcome.exit_code())
}

/// The executor that a policy file describes, and its journal, which is made if need be.
pub(crate) async fn load(policy: &Path, apply: bool) -> Result<(Executor, Journal), Mistake> {
    let policy = Policy::read(policy).await?;
    let journal = policy.open_journal().await?;
    let mode = if apply { Mode::Apply } else { Mode::Preview };
    let executor = policy.executor(journal.clone(), mode).await?;
    // If the journal cannot be written, executing says so.
    for step in executor.end_crashed_batches().await.unwrap_or_default() {
        console::say(format_args!("in the earlier batch `{}`, {}", step.batch, ending(&step)));
    }
    Ok((executor, journal))
}

/// For a preview, to which a journal that does not exist yet is as good as an empty one.
async fn load_without_trace(policy: &Path) -> Result<Executor, Mistake> {
    let policy = Policy::read(policy).await?;
    let journal = match policy.has_journal().await {
        true => policy.open_journal().await?,
        false => Journal::in_memory()?,
    };
    policy.executor(journal, Mode::Preview).await
}

fn read_reply() -> Result<String, Mistake> {
    let bytes = console::read_stdin("the reply", LARGEST_REPLY_MIB)?;
    let (reply, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    // A control character is harmless in prose, and makes a request a bad line.
    Ok(if has_errors { reply.replace(char::REPLACEMENT_CHARACTER, "\x1a") } else { reply.into() })
}

/// The last line on stderr, for a batch that was refused or ended short.
fn trouble(outcome: &BatchOutcome) -> String {
    let troubled = outcome.requests().iter().find(|step| step.detail.is_some());
    troubled.map_or_else(|| outcome.to_string(), ending)
}

fn ending(step: &Step) -> String {
    let detail = step.detail.as_deref().unwrap_or_default();
    format!("{}: request {}, `{}`: {detail}", step.status, step.number, step.action)
}
