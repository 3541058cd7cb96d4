//! Which processes the CLI started for itself and is waiting for: hooks, and what start-up needs.
//!
//! A *job* is a child of the CLI, with its descendants. A job counts if it began with the wait, and
//! is not a server, a command of the model's, or something that the CLI runs again and again.

use std::collections::HashMap;

use super::inspect::{self, Stream};
use super::member::{Member, Role};
use super::ownership::{self, Owner, REPORTING_LAG};
use super::snapshot::{TICKS_PER_SECOND, TreeSnapshot};
use super::timeline::{Timeline, digest};

/// A status line or a git poll is over sooner than this, and a hook that short needs no evidence.
const YOUNGEST_JOB: u64 = 3 * TICKS_PER_SECOND / 2;

/// How many command lines of ended jobs are remembered.
const MOST_ENDED: usize = 1024;

/// The jobs of earlier looks, with times in clock ticks since boot.
#[derive(Default)]
pub(super) struct OwnWork {
    /// The digest of each job's command line at the last look, by its pid and start.
    running: HashMap<(i32, u64), u64>,
    looked: u64,
    /// When a job with this command line was last seen, before it ended.
    ended: HashMap<u64, u64>,
}

#[derive(Default)]
pub(super) struct Found<'a> {
    pub(super) owners: Vec<(&'a Member, Owner)>,
    /// Whether a command has begun before the turn, as those of a forked skill do.
    pub(super) has_new_command: bool,
}

impl OwnWork {
    /// `from` is when the wait began.
    pub(super) fn find<'a>(
        &mut self,
        snapshot: &'a TreeSnapshot,
        from: u64,
        timeline: &Timeline,
    ) -> Found<'a> {
        let is_new_process = timeline.turn_began.is_none();
        let is_starting = is_new_process || timeline.is_between_turns;
        let from = if is_new_process { 0 } else { from };
        let jobs: Vec<_> = snapshot.children_of_the_cli().collect();
        let is_recent = |job: &&&Member| job.stat.started + REPORTING_LAG >= from;
        let before = self.note(jobs.iter().filter(is_recent).copied(), from, snapshot.now);

        let mut found = Found::default();
        let (mut counted, mut servers, mut has_job) = (Vec::new(), Vec::new(), false);
        for job in jobs {
            let Some(line) = self.running.get(&job.identity()) else {
                servers.extend((job.role == Role::Helper).then_some(job));
                continue;
            };
            let kind = Kind::of(job, snapshot, timeline);
            let is_repeat = self.ended.get(line).is_some_and(|seen| *seen <= job.stat.started);
            match kind {
                Kind::Server => servers.push(job),
                Kind::ModelsCommand => {}
                // The CLI is not waiting for it, or it would have said so.
                Kind::Hook
                    if timeline.are_hooks_reported && !is_starting && !timeline.has_hook() => {}
                _ if is_repeat && !timeline.has_hook() => {}
                Kind::Hook | Kind::Command => {
                    has_job = true;
                    if !before.contains_key(&job.identity()) {
                        found.has_new_command |=
                            is_starting && kind == Kind::Command && job.role == Role::Tool;
                    } else if job.stat.started + YOUNGEST_JOB <= snapshot.now {
                        counted.push(job);
                    }
                }
            }
        }

        let mut claim = |tops: &[&Member], owner| {
            found.owners.extend(snapshot.below(tops).into_iter().map(|member| (member, owner)));
        };
        if let Some(oldest) = counted.iter().map(|job| job.stat.started).min() {
            counted.extend(ownership::daemons_since(snapshot, oldest));
            claim(&counted, Owner::Call);
        }
        match (timeline.has_hook(), has_job) {
            (false, _) if is_new_process => claim(&servers, Owner::StartingServer),
            // A hook with no process of its own may be a call to an MCP server.
            (true, false) => claim(&servers, Owner::Helper),
            _ => {}
        }
        found
    }

    /// Records this look's jobs, and returns those of the last.
    fn note<'a>(
        &mut self,
        jobs: impl Iterator<Item = &'a Member>,
        from: u64,
        now: u64,
    ) -> HashMap<(i32, u64), u64> {
        let running = jobs.map(|job| (job.identity(), digest(inspect::command_line(job.pid))));
        let before = std::mem::replace(&mut self.running, running.collect());
        for (identity, line) in &before {
            if !self.running.contains_key(identity) && self.ended.len() < MOST_ENDED {
                self.ended.insert(*line, self.looked);
            }
        }
        // A hook runs anew in each wait.
        self.ended.retain(|_, seen| *seen >= from);
        self.looked = now;
        before
    }
}

/// The jobs that a wait which began at `from` is held up by, as far as one look can tell.
pub(super) fn awaited_jobs<'a>(
    snapshot: &'a TreeSnapshot,
    from: u64,
    timeline: &Timeline,
) -> Vec<&'a Member> {
    let is_starting = timeline.turn_began.is_none() || timeline.is_between_turns;
    let may_be_unreported = !timeline.are_hooks_reported && !timeline.is_in_response;
    if !(is_starting || timeline.has_hook() || may_be_unreported) {
        return Vec::new();
    }
    let is_awaited = |job: &&Member| {
        let is_old_enough = timeline.has_hook() || job.stat.started + YOUNGEST_JOB <= snapshot.now;
        let is_own = match Kind::of(job, snapshot, timeline) {
            Kind::Hook => true,
            Kind::Command => is_starting,
            Kind::Server | Kind::ModelsCommand => false,
        };
        is_own && is_old_enough && job.stat.started + REPORTING_LAG >= from
    };
    snapshot.children_of_the_cli().filter(is_awaited).collect()
}

pub(super) fn is_hook(job: &Member, snapshot: &TreeSnapshot, timeline: &Timeline) -> bool {
    Kind::of(job, snapshot, timeline) == Kind::Hook
}

/// What a job is, going by its age and its standard streams.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The CLI writes to its stdin and reads its stdout. Shell commands get no such stdin.
    Hook,
    /// It shares the CLI's session and goes on listening to the CLI, as an MCP server does.
    Server,
    /// It began with one of the model's calls, which has left it running.
    ModelsCommand,
    Command,
}

impl Kind {
    fn of(job: &Member, snapshot: &TreeSnapshot, timeline: &Timeline) -> Self {
        let began_by = |time| job.stat.started <= snapshot.tick_of(time) + REPORTING_LAG;
        let cli = job.stat.parent;
        let own_channel = |descriptor| {
            let stream = Stream::of(job.pid, descriptor)?;
            let is_own = Stream::of(cli, descriptor).is_none_or(|of_cli| of_cli != stream);
            (is_own && (stream.is_pipe() || stream.is_socket())).then_some(stream)
        };
        match (job.role, own_channel(0)) {
            // Older codex gives a hook no session, but closes its stdin.
            (Role::Helper, Some(stdin)) if stdin.is_socket() || stdin.is_open_in(cli) => {
                Self::Server
            }
            (Role::Helper, None) if timeline.turn_began.is_none_or(began_by) => Self::Server,
            (_, Some(_)) if own_channel(1).is_some() => Self::Hook,
            // With no streams to go by, any recent job may be the hook that was reported.
            _ if !inspect::has_details() && timeline.has_hook() => Self::Hook,
            _ if timeline.last_call.is_some_and(began_by) => Self::ModelsCommand,
            _ => Self::Command,
        }
    }
}
