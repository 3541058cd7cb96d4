//! `seats run`.

mod live;
mod options;

use seats_core::{Handle, Record, Run};
use tokio::signal::unix::{SignalKind, signal};

use self::options::Agent;
pub(crate) use self::options::Options;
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

    let handle = run.handle();
    tokio::spawn(cancel_on_signal(handle.clone())?);
    let display = tokio::spawn(live::show(handle.events(), handle));
    let record = run.supervise().await;
    display.await.ok();
    Ok(report(&record, &options))
}

fn cancel_on_signal(handle: Handle) -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        for stop in [Handle::cancel, Handle::kill] {
            tokio::select! {
                _ = interrupt.recv() => stop(&handle),
                _ = terminate.recv() => stop(&handle),
            }
        }
    })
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
