//! Says of each group of processes why it is quiet.

use std::time::Duration;

use seats_core::{Cause, QuietCommand};

use super::groups::{Group, GroupKind};
use super::snapshot::TreeSnapshot;
use super::{commands, inspect, waits};

/// Any further commands are left unexplained, and so are not blocked.
const MOST_GROUPS: usize = 16;

pub(super) fn explain(
    groups: &[Group<'_>],
    snapshot: &TreeSnapshot,
    quiet_for: Duration,
) -> Vec<QuietCommand> {
    let explained = groups.iter().take(MOST_GROUPS).map(|it| explain_one(it, snapshot, quiet_for));
    explained.chain((groups.len() > MOST_GROUPS).then(QuietCommand::default)).collect()
}

fn explain_one(group: &Group<'_>, snapshot: &TreeSnapshot, quiet_for: Duration) -> QuietCommand {
    let waits::Explanation { diagnosis, is_blocked } =
        waits::explain(&group.members, snapshot, quiet_for);
    let mut command = QuietCommand::default();
    (command.diagnosis, command.is_blocked) = (diagnosis, is_blocked);
    match (group.kind, group.members.first()) {
        (GroupKind::Stoppable | GroupKind::Command, Some(first)) => {
            let line = inspect::command_line(first.pid);
            let line = String::from_utf8_lossy(&line);
            command.command_line = shlex::try_join(line.split_terminator('\0')).unwrap_or_default();
            command.diagnosis.last_output = inspect::collected_output(first.pid);
            command.stop_id = (group.kind == GroupKind::Stoppable).then(|| commands::id_of(first));
        }
        (GroupKind::Servers, _) => {
            (command.diagnosis.cause, command.is_blocked) = (Cause::Unknown, false);
            command.diagnosis.summary =
                "the call has no process of its own; one of the agent's servers may have it".into();
        }
        _ => {}
    }
    command
}
