//! Real codex seats on one provider that fails for a while, with and without a shared account.

use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::future::join_all;
use seats_adapters::Codex;
use seats_core::{Account, Adapter, Record, StallPolicy, Task, supervise_run};
use seats_testkit::{AgentHome, FakeProvider, ProviderError, Response};

use crate::Outcome;

const MOST_REQUESTS: f64 = 0.25;
const LATEST_FINISH: Duration = Duration::from_secs(30);
const RETRIES: u32 = 3;

#[derive(Clone, Copy)]
struct Setup {
    seats: usize,
    outage: Duration,
    /// Whether codex uses its built-in provider, which it first tries over a WebSocket.
    has_defaults: bool,
}

struct Trial {
    refused: usize,
    workers: u32,
    finished: usize,
    /// From the provider's return until the last seat had ended.
    last_finish: Duration,
}

pub(crate) async fn run(quick: bool) -> Outcome<String> {
    let (seats, outage) = if quick { (5, 10) } else { (20, 45) };
    let mut table = "| codex's provider | Account | Requests refused | Share | Workers started \
                     | Seats `ok` | Last seat ended after | Result |\n\
                     |---|---|--:|--:|--:|--:|--:|---|\n"
        .to_owned();
    let providers = [("The built-in one", true), ("A custom one, over HTTP", false)];
    for (provider, has_defaults) in providers.into_iter().take(if quick { 1 } else { 2 }) {
        let setup = Setup { seats, outage: Duration::from_secs(outage), has_defaults };
        let (alone, shared) = (trial(setup, false).await?, trial(setup, true).await?);
        let share = shared.refused as f64 / alone.refused as f64;
        let is_met =
            share < MOST_REQUESTS && shared.finished == seats && shared.last_finish < LATEST_FINISH;
        let result = if quick {
            "–"
        } else if is_met {
            "met"
        } else {
            "**missed**"
        };
        for (account, trial, share, result) in
            [("None", alone, 1.0, "–"), ("Shared", shared, share, result)]
        {
            let Trial { refused, workers, finished, last_finish } = trial;
            writeln!(
                table,
                "| {provider} | {account} | {refused} | {:.0}% | {workers} | {finished} of {seats} \
                 | {:.1} s | {result} |",
                share * 100.0,
                last_finish.as_secs_f64(),
            )?;
        }
    }
    Ok(table)
}

/// Each seat runs one command and replies. The outage begins when the first has run its command.
async fn trial(setup: Setup, shares_account: bool) -> Outcome<Trial> {
    let (began, refused) = (Arc::new(OnceLock::new()), Arc::new(AtomicUsize::new(0)));
    let (outage_began, count) = (Arc::clone(&began), Arc::clone(&refused));
    let provider = FakeProvider::start(move |request| {
        let has_run_command = !request.tool_results().is_empty();
        if has_run_command {
            outage_began.get_or_init(Instant::now);
        }
        if outage_began.get().is_some_and(|at| at.elapsed() < setup.outage) {
            count.fetch_add(1, Relaxed);
            return Response::error(ProviderError::Unavailable);
        }
        if has_run_command { Response::reply("Done.") } else { Response::new().shell("echo hello") }
    });
    let provider = provider.await?;
    let (state, name) = (tempfile::tempdir()?, "team".parse()?);
    let policy = StallPolicy::default().retries(RETRIES);

    let seat = async |_| -> Outcome<Record> {
        let home = AgentHome::codex(provider.url())?;
        let home = if setup.has_defaults { home.with_defaults()? } else { home };
        let codex = Codex::new().bin(home.bin()).env_clear().envs(home.env());
        // A value for each seat, so that they share only the files, as separate processes do.
        let agent: Box<dyn Adapter> = match shares_account {
            true => Box::new(codex.on_account(&Account::named_in(state.path(), &name))),
            false => Box::new(codex),
        };
        Ok(supervise_run(&agent, Task::new("Go on.").in_folder(home.work_dir()), &policy).await)
    };
    let records = join_all((0..setup.seats).map(seat)).await;
    let records = records.into_iter().collect::<Outcome<Vec<_>>>()?;
    let began: &Instant = began.get().ok_or("no seat ran its command")?;
    Ok(Trial {
        refused: refused.load(Relaxed),
        workers: records.iter().map(|record| record.attempts).sum(),
        finished: records.iter().filter(|it| it.reply.as_deref() == Some("Done.")).count(),
        last_finish: began.elapsed().saturating_sub(setup.outage),
    })
}
