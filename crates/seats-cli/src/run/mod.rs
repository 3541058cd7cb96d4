//! `seats run`.

mod live;
mod options;
mod signals;

use seats_core::{Record, Run};
use tokio::sync::oneshot;

use self::options::Agent;
pub(crate) use self::options::Options;
pub(crate) use self::signals::Signals;
use crate::{Mistake, console};

pub(crate) async fn run(options: Options) -> Result<u8, Mistake> {
    options.check()?;
    let task = options.task()?;
    let fallback = options.fallback();
    if let Some(fallback) = &fallback {
        let checked = fallback.check(&seats_core::Task::new(task.prompt())).await;
        checked.map_err(|failure| format!("--fallback cannot start: {}", failure.detail()))?;
    }
    let run = Run::new(options.adapter(), task).policy(options.policy());
    let run = fallback.into_iter().fold(run, Run::fallback);

    let (handle, mut signals) = (run.handle(), Signals::new()?);
    let (sender, record) = oneshot::channel();
    let live = live::show(handle.events(), handle.clone(), options.agent == Agent::Command);
    // A paused terminal or a full pipe blocks whoever prints, which must not be the supervisor.
    let runtime = tokio::runtime::Handle::current();
    let printer = tokio::task::spawn_blocking(move || {
        runtime.block_on(live);
        record.blocking_recv().map(|record| report(&record, &options))
    });

    let record = tokio::select! {
        record = run.supervise() => record,
        never = signals.stop(&handle) => match never {},
    };
    sender.send(record).ok();
    tokio::select! {
        exit_code = printer => Ok(exit_code??),
        never = signals.exit() => match never {},
    }
}

fn report(record: &Record, options: &Options) -> u8 {
    let output = match &record.reply {
        _ if options.json => serde_json::to_string(record).unwrap_or_default() + "\n",
        Some(reply) if options.agent == Agent::Command || reply.ends_with('\n') => reply.clone(),
        Some(reply) => format!("{reply}\n"),
        None => String::new(),
    };
    let printed = console::print(&output);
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
