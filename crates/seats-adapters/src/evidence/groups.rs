//! Sorts the processes of the quiet calls into one group for each command.

use std::collections::HashSet;
use std::time::Duration;

use seats_core::{RunningCall, ToolKind};

use super::member::{Member, Role};
use super::ownership::{self, Owner, Span};
use super::snapshot::TreeSnapshot;
use super::timeline::Timeline;
use super::{commands, own_work};

pub(super) struct Group<'a> {
    pub(super) kind: GroupKind,
    /// Each comes after its parent. Never empty.
    pub(super) members: Vec<&'a Member>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GroupKind {
    /// A shell command that certainly belongs to an awaited call.
    Stoppable,
    /// Any other command, or a hook.
    Command,
    /// What began during the calls, and belongs to no one command: daemons, mostly.
    Others,
    /// The CLI's servers. Any of them may be serving the call, and the rest are idle by right.
    Servers,
}

/// `lag` is how long before the snapshot the calls were described.
pub(super) fn of_calls<'a>(
    snapshot: &'a TreeSnapshot,
    calls: &[RunningCall],
    lag: Duration,
    timeline: &Timeline,
) -> Vec<Group<'a>> {
    let group = |kind, mut members: Vec<&'a Member>| {
        members.retain(|member| member.stat.alive);
        (!members.is_empty()).then_some(Group { kind, members })
    };
    let hooks = calls.iter().filter(|call| call.kind == ToolKind::Hook);
    let hooks_from = hooks.map(|call| Span::of(call, snapshot.now, lag).from).min();
    let hooks = hooks_from.map(|from| own_work::awaited_jobs(snapshot, from, timeline));
    let hooks = hooks.unwrap_or_default();
    if !hooks.is_empty() {
        let of_hook = |hook| group(GroupKind::Command, commands::processes_of(snapshot, hook));
        return hooks.into_iter().filter_map(of_hook).collect();
    }

    let (_, owners) = ownership::of_calls(snapshot, calls, lag, timeline);
    // In a CLI that gives its commands no session, they look like a server's children.
    let are_commands = calls.iter().all(|call| call.kind == ToolKind::Command);
    let (servers, mut rest): (Vec<_>, Vec<_>) = owners.into_iter().partition(|(_, owner)| {
        *owner == Owner::Helper || *owner == Owner::HelpersChild && !are_commands
    });
    let members = |owners: Vec<(&'a Member, Owner)>| owners.into_iter().map(|(it, _)| it).collect();
    if rest.iter().any(|(member, _)| member.role == Role::Plain) {
        // Or the call would be named after its keeper.
        rest.retain(|(member, _)| Some(member.pid) != snapshot.keeper);
        return group(GroupKind::Command, members(rest)).into_iter().collect();
    }

    let stoppable: HashSet<_> = commands::stoppable(snapshot, timeline).map(|it| it.pid).collect();
    let is_owned = |shell: &&Member| rest.iter().any(|(member, _)| member.pid == shell.pid);
    let mut shells: Vec<_> =
        commands::shells_of_calls(snapshot, timeline).filter(is_owned).collect();
    shells.sort_by_key(|shell| (shell.stat.started, shell.pid));
    let mut groups = Vec::new();
    for shell in shells {
        let own = commands::processes_of(snapshot, shell);
        rest.retain(|(member, _)| !own.iter().any(|other| other.pid == member.pid));
        if stoppable.contains(&shell.pid) {
            groups.extend(group(GroupKind::Stoppable, own));
        } else if !own_work::is_hook(shell, snapshot, timeline) {
            groups.extend(group(GroupKind::Command, own));
        }
    }
    if groups.is_empty() && !are_commands {
        groups.extend(group(GroupKind::Servers, members([servers, rest].concat())));
    } else {
        groups.extend(group(GroupKind::Others, members(rest)));
    }
    groups
}
