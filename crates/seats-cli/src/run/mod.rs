//! `seats run`.

mod account;
mod live;
mod options;
mod signals;

use std::io;
use std::sync::mpsc;

use seats_core::turns::{Turn, TurnOutcome};
use seats_core::{Record, Run};
use tokio::task::spawn_blocking;

pub(crate) use self::account::HEADING as ACCOUNT_HEADING;
use self::options::Agent;
pub(crate) use self::options::{Options, maybe};
pub(crate) use self::signals::Signals;
use crate::console;
use crate::mistake::Mistake;

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    options.check()?;
    let task = options.task()?;
    let adapter = options.adapter();
    let seat = options.account.seat(adapter.name());
    let (troubles, heard) = mpsc::channel();
    let listener = move |trouble: &str| drop(troubles.send(trouble.to_owned()));
    let runner = options.account.runner()?.on_trouble(listener);
    let run = Run::new(adapter, task).policy(options.policy());
    let run = options.fallback().into_iter().fold(run, Run::fallback);

    let (handle, mut signals) = (run.handle(), Signals::new()?);
    let live = live::show(handle.events(), handle.clone(), options.agent == Agent::Command);
    // A paused terminal or a full pipe blocks whoever prints, which must not be the supervisor.
    let runtime = tokio::runtime::Handle::current();
    let live = spawn_blocking(move || runtime.block_on(live));

    let (record, turn) = tokio::select! {
        ended = runner.supervise(seat, run) => ended,
        never = signals.stop(&handle) => match never {},
    };
    // The turn stays on this side, so that giving up on a blocked print logs the reply as lost.
    let deliver = async move {
        live.await?;
        let output = output(&record, &options);
        let printed = spawn_blocking(move || console::deliver(&output)).await?;
        if let Ok(turn) = turn {
            let outcome = outcome(&turn, &printed);
            turn.finish(outcome).await;
        }
        spawn_blocking(move || {
            heard.try_iter().for_each(console::say);
            report(&record, printed)
        })
        .await
    };
    Ok(signals.or_exit(deliver).await?)
}

pub(crate) fn output(record: &Record, options: &Options) -> String {
    match &record.reply {
        _ if options.json => serde_json::to_string(record).unwrap_or_default() + "\n",
        Some(reply) if options.agent == Agent::Command || reply.ends_with('\n') => reply.clone(),
        Some(reply) => format!("{reply}\n"),
        None => String::new(),
    }
}

fn outcome(turn: &Turn, printed: &io::Result<()>) -> TurnOutcome {
    match printed {
        _ if turn.reply().trim().is_empty() => TurnOutcome::Silent,
        Ok(()) => TurnOutcome::Delivered,
        Err(_) => TurnOutcome::ReplyLost,
    }
}

pub(crate) fn report(record: &Record, printed: io::Result<()>) -> u8 {
    let printed = console::unless_reader_left(printed);
    if let Err(error) = &printed {
        console::say(format_args!("could not write to stdout: {error}"));
    }
    record.denied.iter().for_each(|request| console::say(format_args!("denied: {request}")));
    if let Some(survivors @ 1..) = record.survivors {
        console::say(format_args!("processes left running: {survivors}"));
    }
    let Some(failure) = &record.failure else { return u8::from(printed.is_err()) };
    console::say(failure);
    failure.kind().exit_code()
}
