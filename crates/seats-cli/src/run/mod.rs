//! `seats run`.

mod ask;
mod calls;
mod following;
mod live;
mod options;
mod reporting;
mod signals;

use std::io::{self, IsTerminal};
use std::sync::mpsc;

use seats_core::turns::TurnOutcome;
use seats_core::{Record, Run, unblock_or_inline};

use self::ask::Terminal;
use self::calls::Calls;
pub(crate) use self::following::{Following, HEADING as FOLLOWING_HEADING};
use self::live::Live;
pub(crate) use self::options::Options;
pub(crate) use self::reporting::{HEADING as REPORTING_HEADING, Reporting};
pub(crate) use self::signals::Signals;
use crate::console::{self, LiveLine};
use crate::mistake::Mistake;
use crate::{diagnosis, listing};

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    let worker = options.worker()?;
    let terminal = options.following.terminal(&worker.agent)?;
    let task = options.task(&worker).await?;
    let adapter = worker.agent.adapter(task.folder());
    let seat = options.reporting.seat(adapter.name());
    let listing = listing::of_turns::<Options>(options.reporting.seat_name(adapter.name()));
    let (troubles, heard) = mpsc::channel();
    let listener = move |trouble: &str| drop(troubles.send(trouble.to_owned()));
    let runner = options.reporting.runner()?.on_trouble(listener);
    let mut run = Run::new(adapter, task).policy(worker.settings.policy()).listed(listing);
    if let Some(fallback) = worker.fallback()? {
        run = run.fallback(fallback.adapter(None));
    }

    let (mut run, events) = options.following.attach(run).await?;
    let (handle, mut signals) = (run.handle(), Signals::new()?);
    let live = console::in_background(live(&mut run, &options, terminal).show());

    let (record, turn) = tokio::select! {
        ended = runner.supervise(seat, run) => ended,
        never = signals.stop(|| handle.cancel(), || handle.kill()) => match never {},
    };
    // The turn stays on this side, so that giving up on a blocked print logs the reply as lost.
    let deliver = async move {
        // With no thread for it, progress goes unshown and the ending is still reported.
        let warned = live.await.unwrap_or_default();
        let output = output(&record, &options);
        let printed = match events {
            Some(events) => events.ending(),
            None => unblock_or_inline(move || console::deliver(&output)).await?,
        };
        if let Ok(turn) = turn {
            turn.finish(outcome(&record, printed.is_ok())).await;
        }
        unblock_or_inline(move || {
            heard.try_iter().for_each(console::say);
            let unshown = record.warnings.iter().filter(|warning| !warned.contains(warning));
            unshown.for_each(|warning| console::say(format_args!("warning: {warning}")));
            if !record.abandoned.is_empty() {
                let tools = record.abandoned.join(", ");
                console::say(format_args!("abandoned, while still running: {tools}"));
            }
            // The end of a plain command's output has been shown already.
            record.diagnosis.iter().for_each(|it| diagnosis::show(it, !options.is_plain_command()));
            report(&record, printed)
        })
        .await
    };
    Ok(signals.or_exit(deliver).await?)
}

fn live(run: &mut Run<'_>, options: &Options, terminal: Option<Terminal>) -> Live {
    let has_screen = io::stderr().is_terminal() && !options.following.fills_the_screen();
    let line = if has_screen { LiveLine::new() } else { LiveLine::hidden() };
    let mut live = Live::new(run.handle(), line, options.is_plain_command());
    // A plain command is its own only call.
    if has_screen && !options.is_plain_command() {
        live = live.showing(Calls::new(options.cwd.as_deref()));
    }
    match terminal {
        Some(terminal) => live.asking(run.requests(), terminal),
        None => live,
    }
}

pub(crate) fn output(record: &Record, options: &Options) -> String {
    match record.output.as_ref().map(ToString::to_string).as_ref().or(record.reply.as_ref()) {
        _ if options.json => serde_json::to_string(record).unwrap_or_default() + "\n",
        Some(reply) if options.is_plain_command() || reply.ends_with('\n') => reply.clone(),
        Some(reply) => format!("{reply}\n"),
        None => String::new(),
    }
}

pub(crate) fn outcome(record: &Record, was_printed: bool) -> TurnOutcome {
    match TurnOutcome::of(record) {
        TurnOutcome::Delivered if !was_printed => TurnOutcome::ReplyLost,
        outcome => outcome,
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
