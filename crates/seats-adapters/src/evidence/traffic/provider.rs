//! Finds a CLI's connections to its model's provider, and says what they carry.
//!
//! No address tells, since a proxy may carry everything. But a model is sent its instructions, its
//! tools and the conversation, and an MCP server that streams notifications is sent a few lines.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use seats_core::Traffic;

use super::connection::{Connection, Reading, State};
use super::response::{MOMENT, Response};
use super::sockets::Sockets;
use crate::evidence::member::Role;
use crate::evidence::snapshot::TreeSnapshot;
use crate::evidence::timeline::Timeline;

/// What a connection must have sent, in all, to be a provider's.
const SMALLEST_REQUEST: u64 = 8 << 10;

/// A connection that has sent less than this is certainly not one.
const SMALLEST_EXCHANGE: u64 = 1 << 10;

/// How often an inspection reads connections that the probes have not explained, a moment apart.
const MOST_READINGS: usize = 4;

/// Their connections carry the output of a CLI that runs elsewhere.
const RELAYS: [&str; 4] = ["ssh", "docker", "podman", "kubectl"];

#[derive(Clone, Default)]
pub(in crate::evidence) struct Provider {
    sockets: Sockets,
    /// By inode.
    responses: HashMap<u32, Response>,
    /// When each of the last two probes came, the later first.
    probed: [Option<Instant>; 2],
}

impl Provider {
    /// What has arrived since the last look.
    pub(in crate::evidence) fn look(
        &mut self,
        tree: &TreeSnapshot,
        timeline: &Timeline,
    ) -> Traffic {
        let Some(pids) = cli_in(tree, timeline) else { return Traffic::Unknown };
        self.probed = [Some(Instant::now()), self.probed[0]];
        let reading = self.sockets.read(pids);
        self.follow(&reading, timeline).unwrap_or(Traffic::Unknown)
    }

    /// What has been arriving during this silence. Watching takes up to 1.2 s.
    pub(in crate::evidence) fn inspect(
        mut self,
        tree: &TreeSnapshot,
        timeline: &Timeline,
        quiet_for: Duration,
        may_watch: bool,
    ) -> Traffic {
        let Some(pids) = cli_in(tree, timeline) else { return Traffic::Unknown };
        let began = Instant::now();
        let was_probed = self.probed[1].is_some_and(|then| began - then < quiet_for);
        let mut traffic = Traffic::Unknown;
        for count in 0..if may_watch { MOST_READINGS } else { 1 } {
            thread::sleep(if count == 0 { Duration::ZERO } else { MOMENT });
            let reading = self.sockets.read(pids.iter().copied());
            self.follow(&reading, timeline);
            if self.responses.is_empty() {
                return without_a_request(&reading, &pids);
            }
            traffic = self.sum_up(quiet_for + began.elapsed(), was_probed);
            if traffic == Traffic::Silent && is_in_doubt(&reading, timeline) {
                let is_awaited = self.responses.values().any(Response::is_awaited);
                return if is_awaited { traffic } else { Traffic::Unknown };
            }
            // A stream that was not followed before looks like a trickle at first.
            if traffic != Traffic::Unknown && (traffic != Traffic::Trickle || was_probed) {
                break;
            }
        }
        traffic
    }

    fn follow(&mut self, reading: &Reading, timeline: &Timeline) -> Option<Traffic> {
        let (mut known, now) = (std::mem::take(&mut self.responses), Instant::now());
        let mut arrived = Vec::new();
        for connection in outgoing(reading).filter(|it| has_a_request(it, timeline)) {
            let mut response = known.remove(&connection.inode).unwrap_or_default();
            arrived.extend(response.follow(connection.counters, now));
            self.responses.insert(connection.inode, response);
        }
        liveliest(arrived)
    }

    fn sum_up(&self, quiet_for: Duration, was_probed: bool) -> Traffic {
        let of_one = |response: &Response| match response.traffic() {
            _ if response.is_unanswered() || response.silent_for() >= quiet_for / 2 => {
                Traffic::Silent
            }
            Some(traffic) => traffic,
            None if was_probed => Traffic::Silent,
            // What last arrived may have been the opening, or the latest of many pings.
            None => Traffic::Unknown,
        };
        liveliest(self.responses.values().map(of_one)).unwrap_or_default()
    }
}

/// The CLI and its launchers. `None` for a plain command, and for a CLI that runs elsewhere.
fn cli_in(tree: &TreeSnapshot, timeline: &Timeline) -> Option<Vec<i32>> {
    let may_ask = |role| role == Role::Agent || role == Role::Helper && timeline.may_be_a_bridge;
    let pids = Vec::from_iter(tree.pids(may_ask));
    let is_relay = |pid: &i32| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm"));
        name.is_ok_and(|name| RELAYS.contains(&name.trim_end()))
    };
    (!pids.is_empty() && !pids.iter().any(is_relay)).then_some(pids)
}

fn outgoing(reading: &Reading) -> impl Iterator<Item = &Connection> {
    reading.connections.iter().filter(|connection| !connection.is_accepted)
}

/// The bound is the turn's start, since a CLI may run calls while their response still streams.
fn has_a_request(Connection { counters, .. }: &Connection, timeline: &Timeline) -> bool {
    let is_of_this_turn = |sent: Instant| counters.sent_ago <= sent.elapsed() + MOMENT;
    counters.state == State::Open
        && counters.sent.bytes >= SMALLEST_REQUEST
        && timeline.turn_sent.is_none_or(is_of_this_turn)
}

/// Whether the CLI may be failing to connect, while an idle connection carries its telemetry.
fn is_in_doubt(reading: &Reading, timeline: &Timeline) -> bool {
    timeline.is_retrying || outgoing(reading).any(|it| it.counters.state == State::Connecting)
}

fn without_a_request(reading: &Reading, pids: &[i32]) -> Traffic {
    let may_be_one = |Connection { counters, .. }: &Connection| {
        counters.state == State::Open && counters.sent.bytes >= SMALLEST_EXCHANGE
    };
    // Any other program may be a launcher, or reach its provider some other way.
    let is_a_known_cli = |pid: &i32| {
        let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        ["codex", "claude"].iter().any(|name| program.to_string_lossy().contains(name))
    };
    let is_connecting = outgoing(reading).any(|it| it.counters.state == State::Connecting);
    let is_certain = reading.is_complete
        && !outgoing(reading).any(may_be_one)
        && (is_connecting || pids.iter().any(is_a_known_cli));
    if is_certain { Traffic::NoConnection } else { Traffic::Unknown }
}

fn liveliest(all: impl IntoIterator<Item = Traffic>) -> Option<Traffic> {
    all.into_iter().max_by_key(|traffic| match traffic {
        Traffic::Stream => 3,
        Traffic::Trickle => 2,
        Traffic::Silent => 0,
        _ => 1,
    })
}
