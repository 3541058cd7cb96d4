//! Which of a run's processes belong to the calls that it is waiting for.
//!
//! No CLI says so. A shell command is recognised as a session that began while its call was open;
//! whatever descends from an older session, such as a dev server's workers, is not the call's.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use seats_core::{RunningCall, ToolKind};

use super::member::{Member, Role};
use super::snapshot::{TICKS_PER_SECOND, TreeSnapshot, ticks};
use super::timeline::{OpenCall, Timeline};

/// How much later than its shell a call may be reported, where an older process could be
/// mistaken for that shell.
pub(super) const REPORTING_LAG: u64 = 2 * TICKS_PER_SECOND;

/// Why a process's work may count. The first gives the strongest evidence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    /// The call started it.
    Call,
    /// Started during the call, within the CLI's own session.
    HelpersChild,
    /// A server that start-up waits for, which may have to be installed first.
    StartingServer,
    /// A call that was left in the background started it.
    Background,
    /// A server from before the call, which may be the one serving it.
    Helper,
}

/// When a call may have started processes, in clock ticks since boot.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    pub(super) is_command: bool,
    is_background: bool,
    pub(super) from: u64,
    until: u64,
}

impl Span {
    /// `lag` is how long before `now` the call's ages were measured.
    pub(super) fn of(call: &RunningCall, now: u64, lag: Duration) -> Self {
        let then = |ago: Duration| now.saturating_sub(ticks(ago + lag));
        Self {
            is_command: call.kind == ToolKind::Command,
            is_background: call.is_background,
            from: then(call.started_ago),
            until: call.yielded_ago.map_or(u64::MAX, then),
        }
    }

    fn of_open(call: &OpenCall, snapshot: &TreeSnapshot) -> Self {
        Self {
            is_command: call.is_command(),
            is_background: false,
            from: snapshot.tick_of(call.started),
            until: call.yielded.map_or(u64::MAX, |time| snapshot.tick_of(time)),
        }
    }

    fn holds(&self, time: u64) -> bool {
        (self.from..=self.until).contains(&time)
    }
}

/// The spans of those calls that are not hooks, and the processes that may be working for them.
pub(super) fn of_calls<'a>(
    snapshot: &'a TreeSnapshot,
    calls: &[RunningCall],
    lag: Duration,
    timeline: &Timeline,
) -> (Vec<Span>, Vec<(&'a Member, Owner)>) {
    let tools = calls.iter().filter(|call| call.kind != ToolKind::Hook);
    let mut spans: Vec<_> = tools.map(|call| Span::of(call, snapshot.now, lag)).collect();
    let mut earliest = timeline.turn_sent.map_or(0, |time| snapshot.tick_of(time));
    if !spans.is_empty() && timeline.polled_again().next().is_some() {
        spans.splice(..0, timeline.polled_again().map(|call| Span::of_open(call, snapshot)));
        earliest = 0;
    }
    if spans.iter().any(|span| !span.is_command && !span.is_background) {
        spans.extend(early_shells(snapshot, timeline));
    }
    let owners = owners(snapshot, &spans, earliest);
    (spans, owners)
}

/// A script may be reported after it has started a shell. Each span runs from the one to the other.
fn early_shells(snapshot: &TreeSnapshot, timeline: &Timeline) -> impl Iterator<Item = Span> {
    shells_of_awaited_calls(snapshot, timeline).filter_map(|shell| {
        let reports = timeline.calls.iter().map(|call| snapshot.tick_of(call.started));
        let from = shell.stat.started;
        let until = reports.filter(|report| *report >= from).min()?;
        Some(Span { is_command: false, is_background: false, from, until })
    })
}

/// The CLI's own shells that only an awaited call can have started.
pub(super) fn shells_of_awaited_calls<'a>(
    snapshot: &'a TreeSnapshot,
    timeline: &Timeline,
) -> impl Iterator<Item = &'a Member> {
    let of_the_cli: HashSet<_> = snapshot.children_of_the_cli().map(|it| it.pid).collect();
    snapshot.shells().filter(move |shell| {
        let owners = timeline.calls.iter().filter(|call| may_own(call, shell, snapshot, timeline));
        of_the_cli.contains(&shell.pid)
            && !snapshot.is_older_than_the_turn(shell)
            && owners.map(|call| call.is_awaited).min() == Some(true)
    })
}

/// Whether this shell began while the call may have been running.
pub(super) fn may_own(
    call: &OpenCall,
    shell: &Member,
    snapshot: &TreeSnapshot,
    timeline: &Timeline,
) -> bool {
    let turn = timeline.turn_sent.filter(|_| !timeline.is_earlier(call));
    let turn = turn.map_or(0, |sent| snapshot.tick_of(sent));
    let from = snapshot.tick_of(call.reported_from).saturating_sub(REPORTING_LAG).max(turn);
    let until = call.yielded.map_or(u64::MAX, |time| snapshot.tick_of(time));
    (from..=until).contains(&shell.stat.started)
}

/// A shell that began before `earliest` is that of none of these calls.
fn owners<'a>(
    snapshot: &'a TreeSnapshot,
    calls: &[Span],
    earliest: u64,
) -> Vec<(&'a Member, Owner)> {
    let origins = origins(snapshot);
    // What a server has detached must not take the place of a call's own shell.
    let (detached, own): (Vec<_>, _) = snapshot.shells().partition(|it| is_a_servers(it, snapshot));
    let shells = if own.is_empty() { detached } else { own };
    let mut shells: Vec<_> = shells.iter().map(|shell| shell.stat.started).collect();
    shells.sort_unstable();
    let has_sessions = !shells.is_empty();
    shells.retain(|began| *began >= earliest);
    let calls = widen(calls, shells);
    let may_use_helper = calls.iter().any(|call| !call.is_command);
    let during_a_call = |time| calls.iter().any(|call| call.holds(time));
    let just_before_a_command = |time: u64| {
        let reach = time..=time.saturating_add(REPORTING_LAG);
        calls.iter().any(|call| call.is_command && reach.contains(&call.from))
    };

    let owner = |member: &Member| match member.role {
        Role::Plain if calls.iter().any(|call| call.is_background) => Some(Owner::Background),
        Role::Plain => Some(Owner::Call),
        Role::Tool => {
            let origin = *origins.get(&member.pid)?;
            let holders = calls.iter().filter(|call| call.holds(origin));
            let is_background = holders.map(|call| call.is_background).min()?;
            Some(if is_background { Owner::Background } else { Owner::Call })
        }
        // A CLI that gives its commands no session leaves only their age to go by.
        Role::Helper if during_a_call(member.stat.started) => {
            (may_use_helper || !has_sessions).then_some(Owner::HelpersChild)
        }
        Role::Helper if !has_sessions && just_before_a_command(member.stat.started) => {
            Some(Owner::HelpersChild)
        }
        Role::Helper => may_use_helper.then_some(Owner::Helper),
        Role::Agent => None,
    };
    snapshot.members.iter().filter_map(|member| Some((member, owner(member)?))).collect()
}

/// Whether one of the CLI's servers started this shell. A command's wrapper is as new as its shell.
fn is_a_servers(shell: &Member, snapshot: &TreeSnapshot) -> bool {
    snapshot.members.iter().any(|parent| {
        (parent.pid, parent.role) == (shell.stat.parent, Role::Helper)
            && parent.stat.started + REPORTING_LAG < shell.stat.started
    })
}

/// The processes that have lost their parents, in sessions that began at `time` or later.
pub(super) fn daemons_since(snapshot: &TreeSnapshot, time: u64) -> Vec<&Member> {
    let members = snapshot.pids(|_| true);
    tools_since(snapshot, time).filter(|tool| !members.contains(&tool.stat.parent)).collect()
}

/// The tool processes that descend from no session older than `time`, each after its parent.
pub(super) fn tools_since(snapshot: &TreeSnapshot, time: u64) -> impl Iterator<Item = &Member> {
    let origins = origins(snapshot);
    let is_new = move |member: &&Member| origins.get(&member.pid).is_some_and(|at| *at >= time);
    snapshot.members.iter().filter(is_new)
}

/// For each tool process, when the oldest session that it descends from began.
fn origins(snapshot: &TreeSnapshot) -> HashMap<i32, u64> {
    let tools = || snapshot.members.iter().filter(|member| member.role == Role::Tool);
    let mut sessions = HashMap::new();
    for Member { stat, .. } in tools() {
        let began = sessions.entry(stat.session).or_insert(stat.started);
        *began = stat.started.min(*began);
    }
    let mut origins = HashMap::new();
    for Member { pid, stat, .. } in tools() {
        let known = [sessions.get(&stat.session), origins.get(&stat.parent)];
        let origin = known.into_iter().flatten().fold(stat.started, |a, b: &u64| a.min(*b));
        origins.insert(*pid, origin);
    }
    origins
}

/// A call may be reported after its shell began. So a command with no shell of its own in its span
/// takes the newest one from before.
fn widen(calls: &[Span], mut shells: Vec<u64>) -> Vec<Span> {
    let mut calls = calls.to_vec();
    let mut any_found = false;
    for call in calls.iter_mut().rev().filter(|call| call.is_command) {
        let reach = if any_found { call.from.saturating_sub(REPORTING_LAG) } else { 0 };
        if let Some(index) = shells.iter().rposition(|began| (reach..=call.until).contains(began)) {
            call.from = call.from.min(shells.remove(index));
            any_found = true;
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::super::member::Counters;
    use super::*;
    use crate::containment::procfs::Stat;

    const KEEPER: i32 = 1;
    const AGENT: (i32, i32, i32, u64, Role) = (2, KEEPER, 2, 0, Role::Agent);

    /// Processes are (pid, parent, session, started, role); calls are (is_command, from, until).
    fn owned(tree: &[(i32, i32, i32, u64, Role)], calls: &[(bool, u64, u64)]) -> Vec<(i32, Owner)> {
        let member = |&(pid, parent, session, started, role)| {
            let (group, threads, cpu, child_faults, alive) = (session, 1, 0, 0, true);
            let stat = Stat { parent, group, session, threads, started, cpu, child_faults, alive };
            let (read, written) = (Counters::default(), Counters::default());
            Member { pid, stat, role, has_input: true, read, written }
        };
        let snapshot = TreeSnapshot {
            now: 9000,
            taken: std::time::Instant::now(),
            turn_began: Some(50),
            members: [AGENT].iter().chain(tree).map(member).collect(),
            keeper: Some(KEEPER),
            clocks: Vec::new(),
            tracked: None,
        };
        let calls: Vec<_> = calls
            .iter()
            .map(|&(is_command, from, until)| Span {
                is_command,
                is_background: false,
                from,
                until,
            })
            .collect();
        owners(&snapshot, &calls, 0)
            .into_iter()
            .map(|(member, owner)| (member.pid, owner))
            .collect()
    }

    #[test]
    fn a_command_owns_its_daemons_but_not_an_older_servers_children() {
        let tree = [
            (10, KEEPER, 9, 995, Role::Tool),
            (11, 10, 11, 1500, Role::Tool),
            (12, KEEPER, 9, 1500, Role::Tool),
            (13, 2, 2, 1500, Role::Helper),
            (20, 2, 20, 1001, Role::Tool),
            (21, KEEPER, 21, 1200, Role::Tool),
        ];
        assert_eq!(owned(&tree, &[(true, 1000, u64::MAX)]), [(20, Owner::Call), (21, Owner::Call)]);
    }

    #[test]
    fn a_polled_command_does_not_own_a_later_one() {
        let tree = [(10, 2, 10, 1001, Role::Tool), (20, 2, 20, 2500, Role::Tool)];
        assert_eq!(owned(&tree, &[(true, 1000, 2000)]), [(10, Owner::Call)]);
    }

    #[test]
    fn calls_that_were_reported_late_still_find_their_shells() {
        let tree = [
            (5, 2, 5, 100, Role::Tool),
            (10, 2, 10, 980, Role::Tool),
            (20, 2, 20, 1005, Role::Tool),
        ];
        let calls = [(true, 1000, u64::MAX), (true, 1010, u64::MAX), (true, 1010, u64::MAX)];
        assert_eq!(owned(&tree, &calls), [(10, Owner::Call), (20, Owner::Call)]);
    }

    #[test]
    fn what_a_server_detaches_does_not_hide_a_shell_that_was_reported_late() {
        let tree = [
            (3, 2, 2, 10, Role::Helper),
            (10, 2, 10, 990, Role::Tool),
            (20, 3, 20, 1050, Role::Tool),
        ];
        assert!(owned(&tree, &[(true, 1000, u64::MAX)]).contains(&(10, Owner::Call)));
    }

    #[test]
    fn a_cli_that_was_not_found_is_not_taken_for_a_shell() {
        let tree = [(3, 2, 3, 10, Role::Tool), (10, 3, 10, 1001, Role::Tool)];
        assert_eq!(owned(&tree, &[(true, 1000, u64::MAX)]), []);
    }

    #[test]
    fn helpers_count_only_for_calls_that_they_may_serve() {
        let tree = [(3, 2, 2, 10, Role::Helper), (4, 3, 2, 1500, Role::Helper)];
        let served = [(3, Owner::Helper), (4, Owner::HelpersChild)];
        assert_eq!(owned(&tree, &[(false, 1000, u64::MAX)]), served);
    }
}
