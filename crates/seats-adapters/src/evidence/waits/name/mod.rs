//! Names the cause of a command's quiet, from what its threads wait for.

mod blocked;
mod programs;
mod reason;
#[cfg(test)]
mod tests;

use std::time::Duration;

use seats_core::{Cause, Diagnosis, WaitingProcess};

use self::reason::{Finding, Reason};
use super::Explanation;
use super::process::Process;

/// How many processes a diagnosis keeps.
const MOST_LISTED: usize = 32;

pub(super) fn explain(processes: &[Process], quiet_for: Duration) -> Explanation {
    let findings: Vec<_> = processes.iter().map(|it| (it, Finding::of(it))).collect();
    let mut diagnosis = Diagnosis::default();
    // Of equals it takes the last, which is a child rather than its parent.
    let strongest = findings.iter().enumerate().max_by_key(|(_, (_, finding))| finding.reason);
    let Some((named, (process, finding))) = strongest else {
        diagnosis.summary = "the command has no process left".into();
        return Explanation { diagnosis, is_blocked: false };
    };
    diagnosis.cause = finding.reason.cause();
    diagnosis.summary = summary(process, finding);
    let listed =
        findings.iter().enumerate().filter(|(at, _)| *at < MOST_LISTED - 1 || *at >= named);
    let describe = |(_, (process, finding)): (_, &(&Process, Finding))| {
        WaitingProcess::new(process.pid.cast_unsigned(), &process.name, &finding.waits_for)
    };
    diagnosis.processes = listed.take(MOST_LISTED).map(describe).collect();
    let is_blocked = diagnosis.cause != Cause::Unknown && blocked::for_good(processes, quiet_for);
    Explanation { diagnosis, is_blocked }
}

fn summary(process: &Process, Finding { reason, waits_for }: &Finding) -> String {
    let who = format!("`{}` (pid {})", programs::title(process), process.pid);
    match reason {
        Reason::Running => format!("{who} is running"),
        Reason::Stopped => format!("{who} was suspended by a signal"),
        Reason::StoppedForInput => format!("{who} was suspended for reading its terminal"),
        _ if reason.cause() == Cause::Deadlock => {
            format!("{who} is deadlocked, waiting for {waits_for}")
        }
        _ if waits_for == reason::UNKNOWN => format!("nothing shows what {who} is waiting for"),
        _ => format!("{who} is waiting for {waits_for}"),
    }
}
