//! Whether nothing will ever make a command finish. Any doubt means no.

use std::collections::HashSet;
use std::time::Duration;

use super::super::process::{Process, Source, Wait};
use super::programs;

/// A loop this quick is polling, however short the quiet has been.
const QUICK_POLL: Duration = Duration::from_millis(500);

/// A longer timeout may be what is left of one long timer, and last through two inspections.
const SLOWEST_POLL: Duration = Duration::from_secs(2);

pub(super) fn for_good(command: &[Process], quiet_for: Duration) -> bool {
    command.iter().all(|process| {
        let is_endless = |wait: &Wait| {
            let is_routine = |timeout| {
                is_polling(timeout, wait, quiet_for)
                    || programs::is_built_in_timeout(timeout, wait, process, command)
            };
            !wait.sources.is_empty()
                && wait.sources.iter().all(|source| never_ends_it(source, process, command))
                && wait.timeout.is_none_or(is_routine)
        };
        !programs::may_have_an_alarm(process)
            && !may_expect_a_signal(process)
            && programs::own_waits(process).all(is_endless)
    })
}

fn never_ends_it(source: &Source, process: &Process, command: &[Process]) -> bool {
    match source {
        // These wait for the rest of the command, which must be blocked too.
        Source::WakeUp | Source::Thread | Source::Member | Source::Child => true,
        Source::FullPipe | Source::OwnTerminal => true,
        Source::Lock(lock) => command.iter().any(|other| Some(other.pid) == lock.holder),
        Source::Stdin | Source::Terminal | Source::StoppedForInput | Source::Listener(_) => true,
        Source::Files => !programs::watches_only_once(process) && !may_be_cut_off(process, command),
        Source::Unknown | Source::Signal | Source::Outside => false,
        Source::Client | Source::Connection(_) | Source::Stopped | Source::Running => false,
    }
}

/// A reader such as `grep -m1` may end a pipeline at the watcher's next line.
fn may_be_cut_off(watcher: &Process, command: &[Process]) -> bool {
    let mut readers = watcher.piped_to.clone();
    let mut seen = HashSet::new();
    while let Some(pid) = readers.pop() {
        match command.iter().find(|it| it.pid == pid && programs::only_copies(it)) {
            Some(reader) if seen.insert(pid) => readers.extend(&reader.piped_to),
            Some(_) => {}
            None => return true,
        }
    }
    false
}

/// Whether this timeout only starts another round of the same wait.
fn is_polling(timeout: Duration, wait: &Wait, quiet_for: Duration) -> bool {
    let serves = wait.sources.iter().any(|it| matches!(it, Source::Listener(_) | Source::Files));
    // One that fits into the quiet several times has fired already, and led to no work.
    let longest_poll = (quiet_for / 4).clamp(QUICK_POLL, SLOWEST_POLL);
    serves && timeout <= longest_poll
}

/// A handler for a user's signal may be what an otherwise deadlocked process is waiting for.
fn may_expect_a_signal(process: &Process) -> bool {
    let is_idle = |wait: &Wait| wait.sources.iter().all(|source| *source <= Source::Thread);
    programs::handles_user_signals(process) && programs::own_waits(process).all(is_idle)
}
