//! Which processes are a command's, where seats is to signal them.

use std::collections::HashSet;
use std::time::Duration;

use super::inspect::{self, Stream};
use super::member::{Member, Role};
use super::own_work;
use super::ownership::{self, REPORTING_LAG, may_own, shells_of_awaited_calls};
use super::snapshot::TreeSnapshot;
use super::timeline::{OpenCall, Timeline, digest};
use crate::containment::Target;

/// Commands that are reported this close together may have been started in either order.
const SIDE_BY_SIDE: Duration = Duration::from_millis(200);

/// The shells of the commands that the worker waits for. In doubt, a shell is left out.
pub(super) fn awaited<'a>(snapshot: &'a TreeSnapshot, timeline: &Timeline) -> Vec<&'a Member> {
    if may_hide_a_hook(snapshot, timeline) {
        return Vec::new();
    }
    let is_hook = |shell: &Member| Stream::of(shell.pid, 0).is_some_and(|input| input.is_pipe());
    let mut shells: Vec<_> = snapshot.shells().filter(|shell| !is_hook(shell)).collect();
    shells.sort_by_key(|shell| (shell.stat.started, shell.pid));
    let may_own = |call: &OpenCall, shell: &Member| may_own(call, shell, snapshot, timeline);
    let commands = || timeline.calls.iter().filter(|call| call.is_command());
    let is_certain = |call: &OpenCall| {
        let apart =
            |other: &OpenCall| other.started.max(call.started) - other.started.min(call.started);
        commands().all(|other| other.is_awaited || apart(other) > SIDE_BY_SIDE)
    };

    // Times alone will not do: a command may begin before the one ahead of it is seen to yield.
    let mut awaited = Vec::new();
    for call in commands() {
        let shell =
            shells.iter().position(|shell| may_own(call, shell)).map(|at| shells.remove(at));
        awaited.extend(shell.filter(|_| is_certain(call)));
    }
    // A script may have run several.
    let is_awaited = |shell: &&Member| {
        commands().filter(|call| may_own(call, shell)).map(is_certain).min() == Some(true)
    };
    awaited.extend(shells.into_iter().filter(is_awaited));
    awaited
}

/// The shells that may be stopped while the turn goes on. Beside the [awaited] commands', they are
/// those that only an awaited call can have started, as a script's are where no command is shown.
pub(super) fn stoppable<'a>(
    snapshot: &'a TreeSnapshot,
    timeline: &Timeline,
) -> impl Iterator<Item = &'a Member> {
    let of_commands: HashSet<_> = awaited(snapshot, timeline).iter().map(|it| it.pid).collect();
    let of_scripts: HashSet<_> =
        shells_of_awaited_calls(snapshot, timeline).map(|it| it.pid).collect();
    let is_clear = !may_hide_a_hook(snapshot, timeline);
    shells_of_calls(snapshot, timeline).filter(move |_| is_clear).filter(move |shell| {
        (of_commands.contains(&shell.pid) || of_scripts.contains(&shell.pid))
            && !own_work::is_hook(shell, snapshot, timeline)
    })
}

/// Where streams cannot be read, a hook looks like a command. It shows only as one shell too many.
fn may_hide_a_hook(snapshot: &TreeSnapshot, timeline: &Timeline) -> bool {
    let has_owner =
        |shell: &&Member| timeline.calls.iter().any(|it| may_own(it, shell, snapshot, timeline));
    !inspect::has_details() && snapshot.shells().filter(has_owner).count() > timeline.calls.len()
}

/// The shells that the CLI started, itself or through a wrapper that began with a call. The rest are
/// what one of its servers has detached, such as a browser.
pub(super) fn shells_of_calls<'a>(
    snapshot: &'a TreeSnapshot,
    timeline: &Timeline,
) -> impl Iterator<Item = &'a Member> {
    let began_with_a_call = |member: &Member| {
        !snapshot.is_older_than_the_turn(member)
            && timeline.calls.iter().any(|call| may_own(call, member, snapshot, timeline))
    };
    let holds_shells = |member: &&Member| member.role == Role::Agent || began_with_a_call(member);
    let holders: HashSet<_> =
        snapshot.members.iter().filter(holds_shells).map(|it| it.pid).collect();
    snapshot.shells().filter(move |shell| holders.contains(&shell.stat.parent))
}

/// Names a command by its shell, and never a later process with the same pid.
pub(super) fn id_of(shell: &Member) -> u64 {
    digest(shell.identity())
}

/// A shell, its descendants, and the orphans in their sessions; each after its parent. An orphan
/// with a session of its own could be any command's.
pub(super) fn processes_of<'a>(snapshot: &'a TreeSnapshot, shell: &'a Member) -> Vec<&'a Member> {
    let mut processes = snapshot.below(&[shell]);
    let pids: HashSet<_> = processes.iter().map(|member| member.pid).collect();
    let orphans = in_sessions(snapshot, &sessions_of(&processes));
    processes.extend(orphans.into_iter().filter(|member| !pids.contains(&member.pid)));
    processes
}

/// Those that are not the CLI's.
pub(super) fn sessions_of(processes: &[&Member]) -> HashSet<i32> {
    let tools = processes.iter().filter(|member| member.role == Role::Tool);
    tools.map(|member| member.stat.session).collect()
}

/// The processes of these sessions, and their descendants.
pub(super) fn in_sessions<'a>(
    snapshot: &'a TreeSnapshot,
    sessions: &HashSet<i32>,
) -> Vec<&'a Member> {
    let is_in = |member: &&Member| sessions.contains(&member.stat.session);
    snapshot.below(&snapshot.members.iter().filter(is_in).collect::<Vec<_>>())
}

/// The processes, daemons included, that began with this turn's open commands or after them.
pub(super) fn of_open_calls(snapshot: &TreeSnapshot, timeline: &Timeline) -> Vec<Target> {
    let open = timeline.calls.iter().filter(|call| call.is_command() && !timeline.is_earlier(call));
    let Some(oldest) = open.map(|call| snapshot.tick_of(call.started)).min() else {
        return Vec::new();
    };
    let Some(turn) = timeline.turn_sent.or(timeline.turn_began) else { return Vec::new() };
    let from = oldest.saturating_sub(REPORTING_LAG).max(snapshot.tick_of(turn));
    ownership::tools_since(snapshot, from).filter(|tool| tool.stat.alive).map(target).collect()
}

/// These shells and their descendants, each after its parent.
pub(super) fn targets(snapshot: &TreeSnapshot, shells: &[&Member]) -> Vec<Target> {
    snapshot.below(shells).into_iter().map(target).collect()
}

/// The processes that would see these shells end.
pub(super) fn holders(snapshot: &TreeSnapshot, shells: &[&Member]) -> Vec<Target> {
    let holds = |member: &&Member| shells.iter().any(|shell| shell.stat.parent == member.pid);
    snapshot.members.iter().filter(holds).map(target).collect()
}

pub(super) fn target(member: &Member) -> Target {
    Target { pid: member.pid, started: member.stat.started, parent: member.stat.parent }
}
