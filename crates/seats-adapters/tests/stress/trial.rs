//! Carries out one plan, and checks how it ended.

use std::fs;
use std::future::poll_fn;
use std::path::Path;
use std::pin::pin;
use std::task::Poll;

use seats_adapters::{Command, Keeper, Program};
use seats_core::{
    Adapter, Containment, Events, Exit, Failure, FailureKind, Record, Run, RunEvent, Task,
};
use tokio::time::timeout;

use crate::agent::Agent;
use crate::plan::{Fault, HostAction, Intervention, Plan};
use crate::resources::{PATIENCE, Process};

/// Returns the name of the ending.
pub(crate) async fn carry_out(plan: &Plan, prompt: &str, ledger: &Path) -> &'static str {
    let task = Task::new(prompt).with_env("LEDGER", ledger);
    let run = Run::new(worker(plan), task).policy(plan.policy());
    let (mut events, mut stops) = (run.handle().events(), Vec::new());
    let settled = async {
        let watch = async {
            if plan.is_watched {
                note_stops(&mut events, &mut stops).await;
            }
        };
        let (record, ()) = tokio::join!(supervise(run, plan.intervention), watch);
        note_stops(&mut events, &mut stops).await;
        record
    };
    let Some(record) = timeout(PATIENCE, settled).await.expect("it never settled") else {
        assert!(stops.len() <= 1, "it settled twice: {stops:?}");
        return "dropped";
    };

    assert!(record.attempts <= 1, "{record:?}");
    assert_eq!(stops, vec![record.failure.clone(); record.attempts as usize], "{record:?}");
    check_ending(plan, prompt, &record);
    check_processes(plan, &fs::read_to_string(ledger).unwrap_or_default(), &record);
    record.failure_kind().map_or("ok", FailureKind::name)
}

fn worker(plan: &Plan) -> Box<dyn Adapter> {
    let keeper = if plan.has_keeper { Keeper::Required } else { Keeper::Off };
    let args = ["-c".to_owned(), plan.script()];
    if plan.is_agent {
        Box::new(Agent(Program::new("sh").args(args).keeper(keeper)))
    } else {
        Box::new(Command::new("sh").args(args).keeper(keeper))
    }
}

/// `None` if the run was dropped.
pub(crate) async fn supervise(run: Run<'_>, intervention: Option<Intervention>) -> Option<Record> {
    let handle = run.handle();
    let mut run = pin!(run.supervise());
    let Some(Intervention { action, delay, mut polls }) = intervention else {
        return Some(run.await);
    };
    let some_polls = poll_fn(|context| {
        let Some(fewer) = polls.checked_sub(1) else { return Poll::Ready(None) };
        polls = fewer;
        run.as_mut().poll(context).map(Some)
    });
    if let Ok(Some(record)) = timeout(delay, some_polls).await {
        return Some(record);
    }
    match action {
        HostAction::Cancel => handle.cancel(),
        HostAction::Kill => handle.kill(),
        HostAction::Drop => return None,
    }
    Some(run.await)
}

/// Reads to the end of the stream.
async fn note_stops(events: &mut Events<RunEvent>, stops: &mut Vec<Option<Failure>>) {
    while let Some(event) = events.recv().await {
        if let RunEvent::Stopping { failure, .. } = event {
            stops.push(failure);
        }
    }
}

fn check_ending(plan: &Plan, prompt: &str, record: &Record) {
    assert!(plan.allows(record.failure_kind()), "the ending does not fit: {record:?}");
    let exit = record.exit.map(|Exit { code, signal }| (code, signal));
    match plan.fault {
        _ if record.failure_kind() == Some(FailureKind::Cancelled) => {}
        Fault::None => {
            let reply = if plan.is_agent { prompt.to_owned() } else { format!("DONE {prompt}\n") };
            assert_eq!(record.reply, Some(reply));
        }
        Fault::Exit(code) => assert_eq!(exit, Some((Some(code), None))),
        Fault::Signal(signal) => assert_eq!(exit, Some((None, Some(signal)))),
        Fault::Hang(_) | Fault::Flood(_) => {}
    }
}

/// By the time that there is a record, the processes must be gone already.
fn check_processes(plan: &Plan, ledger: &str, record: &Record) {
    assert!(ledger.lines().count() <= record.attempts as usize, "{ledger:?} ran: {record:?}");
    // A start that is cut short may have yielded no worker to account for.
    let is_cut_short =
        matches!(record.failure_kind(), Some(FailureKind::Cancelled | FailureKind::Timeout));
    if is_cut_short && record.waiting_for.is_none() && record.containment == Containment::None {
        return;
    }
    let held =
        if plan.has_keeper { (Containment::Tree, Some(0)) } else { (Containment::Group, None) };
    assert_eq!((record.containment, record.survivors), held, "{record:?}");
    assert_eq!(living(ledger), [], "they outlived their record");
}

/// Those of these pids that are still below this process.
pub(crate) fn living(ledger: &str) -> Vec<Process> {
    let processes = ledger.split_whitespace().filter_map(|pid| Process::of(pid.parse().unwrap()));
    processes.filter(Process::is_descendant).collect()
}
