//! Compares each reading of the processes with the one before.

use std::time::Duration;

use seats_core::{RunningCall, ToolKind};

use super::io;
use super::member::Member;
use super::own_work::{Found, OwnWork};
use super::ownership::{self, Owner, Span};
use super::snapshot::{TICKS_PER_SECOND, TreeSnapshot, ticks};
use super::starvation::Starvation;
use super::timeline::Timeline;
use super::traffic::ToolTraffic;

/// CPU time is work from one part in this many of a core. An idle timer stays well below.
const CPU_FLOOR: u64 = 50;

/// Fewer ticks than this may be rounding, so a short interval is added to the next.
const FEWEST_CPU_TICKS: u64 = 3;

/// A download writes more than this in a second, and a log less.
const BULK_BYTES: u64 = 64 << 10;

/// How long a CLI may take to start the shell of a command that it has reported.
const SHELL_DELAY: u64 = 3 * TICKS_PER_SECOND / 2;

/// A process that is woken and never given a core leaves its clock as it was. So after this many
/// cheap looks, which is half a window, comes a full one.
const MOST_CHEAP_LOOKS: u32 = 10;

#[derive(Default)]
pub(super) struct History {
    last: Option<TreeSnapshot>,
    /// CPU ticks since `cpu_from`, which were too few to judge by.
    cpu: u64,
    cpu_from: u64,
    /// How many have come since the last full one.
    cheap_looks: u32,
    own_work: OwnWork,
    traffic: ToolTraffic,
    starvation: Starvation,
    sight: Sight,
}

/// Whether the CLI's commands run where they can be seen.
#[derive(Default, Clone, Copy, PartialEq)]
enum Sight {
    #[default]
    Unknown,
    /// The last look found no process for a command.
    Doubtful,
    Blind,
    Clear,
}

impl History {
    /// The cheap look, which is all that a sleeping tree costs.
    pub(super) fn is_still_asleep(&mut self) -> bool {
        let is_settled = self.sight != Sight::Doubtful
            && self.cheap_looks < MOST_CHEAP_LOOKS
            && !self.traffic.is_sending()
            && !self.starvation.is_any_ready();
        let Some(last) = self.last.as_ref().filter(|last| is_settled && last.is_current()) else {
            return false;
        };
        self.cheap_looks += 1;
        // Work that begins later is not averaged over this sleep.
        (self.cpu, self.cpu_from) = (0, last.now + ticks(last.taken.elapsed()));
        true
    }

    pub(super) fn last(&self) -> Option<&TreeSnapshot> {
        self.last.as_ref()
    }

    pub(super) fn is_blind(&self) -> bool {
        self.sight == Sight::Blind
    }

    /// Whether these calls have worked. `lag` is how long before the snapshot they were described.
    pub(super) fn compare(
        &mut self,
        snapshot: TreeSnapshot,
        calls: &[RunningCall],
        lag: Duration,
        timeline: &Timeline,
    ) -> bool {
        let span = |call: &RunningCall| Span::of(call, snapshot.now, lag);
        let is_hook = |call: &&RunningCall| call.kind == ToolKind::Hook;
        let (tools, mut owners) = ownership::of_calls(&snapshot, calls, lag, timeline);
        // A hook or a review may be holding the command back.
        if !timeline.has_hook() {
            self.check_sight(&snapshot, &tools, &owners);
        }

        let hooks_from = calls.iter().filter(is_hook).map(|call| span(call).from).min();
        let Found { owners: own, has_new_command } = hooks_from
            .filter(|_| timeline.has_hook() || !timeline.is_in_response)
            .map(|from| self.own_work.find(&snapshot, from, timeline))
            .unwrap_or_default();
        owners.extend(own);
        owners.sort_by_key(|(member, owner)| (member.pid, *owner));
        owners.dedup_by_key(|(member, _)| member.pid);

        let did_work = self.did_work(&owners, snapshot.now);
        let moved_data = self.traffic.look(&owners);
        let is_active = did_work || moved_data || has_new_command;
        // Threads are many, and need no reading while other work shows.
        let waiting = owners.iter().map(|(member, _)| *member).filter(|_| !is_active);
        let is_active = self.starvation.look(waiting, CPU_FLOOR as u32) || is_active;
        (self.last, self.cheap_looks) = (Some(snapshot), 0);
        is_active
    }

    fn did_work(&mut self, owners: &[(&Member, Owner)], now: u64) -> bool {
        let (mut is_active, mut servers_wrote) = (false, 0);
        let before = |member| self.last.as_ref().and_then(|last| last.find(member));
        let readings: Vec<_> = owners.iter().map(|&(it, owner)| (before(it), it, owner)).collect();
        let changes = readings.iter().filter_map(|&(before, now, _)| Some((before?, now)));
        let pinged = io::only_pinged(&changes.collect::<Vec<_>>());
        let did_io =
            |before, now: &Member| io::moved_data((before, now)) && !pinged.contains(&now.pid);
        for (before, member, owner) in readings {
            self.cpu += match (before, owner) {
                (Some(before), _) => member.stat.cpu.saturating_sub(before.stat.cpu),
                (None, Owner::Helper) => 0,
                (None, _) => member.stat.cpu,
            };
            is_active |= match owner {
                Owner::Call => before.is_none_or(|before| {
                    member.stat.child_faults > before.stat.child_faults || did_io(before, member)
                }),
                Owner::HelpersChild => before.is_some_and(|before| did_io(before, member)),
                // Even an idle server may log, answer pings and start a child now and then.
                Owner::StartingServer | Owner::Helper | Owner::Background => false,
            };
            if let (Some(before), Owner::StartingServer) = (before, owner) {
                servers_wrote += member.written.bytes.saturating_sub(before.written.bytes);
            }
        }
        let interval = now.saturating_sub(self.last.as_ref().map_or(0, |last| last.now));
        is_active |= servers_wrote > BULK_BYTES * interval.max(1) / TICKS_PER_SECOND;

        let floor = now.saturating_sub(self.cpu_from) / CPU_FLOOR;
        is_active |= self.cpu >= floor.max(FEWEST_CPU_TICKS);
        if is_active || floor >= FEWEST_CPU_TICKS {
            (self.cpu, self.cpu_from) = (0, now);
        }
        is_active
    }

    /// A command that runs with no process in the tree runs somewhere else, as under `ssh`.
    fn check_sight(
        &mut self,
        snapshot: &TreeSnapshot,
        calls: &[Span],
        owners: &[(&Member, Owner)],
    ) {
        let commands = calls.iter().filter(|call| call.is_command);
        let Some(from) = commands.map(|call| call.from).min() else { return };
        let is_a_commands = |(member, owner): &(&Member, Owner)| match owner {
            Owner::Call | Owner::Background => true,
            Owner::HelpersChild => !snapshot.is_older_than_the_turn(member),
            Owner::StartingServer | Owner::Helper => false,
        };
        let was_missed = self.last.as_ref().is_some_and(|last| last.now >= from);
        self.sight = match self.sight {
            _ if owners.iter().any(is_a_commands) => Sight::Clear,
            Sight::Doubtful if was_missed && from + SHELL_DELAY <= snapshot.now => Sight::Blind,
            Sight::Unknown => Sight::Doubtful,
            unchanged => unchanged,
        };
    }
}
