//! Whether the processes of a call have moved data over TCP. `/proc` does not count `recv`.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::connection::{Connection, Flow};
use super::sockets::Sockets;
use crate::evidence::member::Member;
use crate::evidence::ownership::Owner;

/// Tiny messages that are at least this far apart only keep a connection open.
const SHORTEST_HEARTBEAT: Duration = Duration::from_secs(5);

/// A download or an upload moves this many times more one way than the other.
const LOPSIDED: u64 = 16;

#[derive(Default)]
pub(in crate::evidence) struct ToolTraffic {
    sockets: Sockets,
    looked: Option<Instant>,
    /// What was sent and what was read, by inode.
    last: HashMap<u32, [Direction; 2]>,
    is_sending: bool,
}

#[derive(Clone, Copy)]
struct Direction {
    total: Flow,
    moved_at: Instant,
}

impl Direction {
    /// Takes the new total, and returns what has moved unless that is a heartbeat.
    fn advance(&mut self, total: Flow, now: Instant) -> Option<Flow> {
        let moved = Some(total.since(self.total)).filter(|moved| moved.bytes > 0)?;
        let pace = now.duration_since(self.moved_at) / moved.segments.max(1);
        *self = Self { total, moved_at: now };
        (pace < SHORTEST_HEARTBEAT || !moved.is_only_control()).then_some(moved)
    }
}

impl ToolTraffic {
    /// Whether they have worked since the last look.
    pub(in crate::evidence) fn look(&mut self, owners: &[(&Member, Owner)]) -> bool {
        let counts = |owner| matches!(owner, Owner::Call | Owner::HelpersChild | Owner::Background);
        let owners = owners.iter().filter(|(member, owner)| member.stat.alive && counts(*owner));
        let reading = self.sockets.read(owners.clone().map(|(member, _)| member.pid));
        let owners: HashMap<_, _> = owners.map(|(member, owner)| (member.pid, *owner)).collect();
        let owned = reading.connections.iter().filter_map(|it| Some((it, *owners.get(&it.pid)?)));
        self.compare(owned, Instant::now())
    }

    /// Whether an upload may go on while its process sleeps.
    pub(in crate::evidence) fn is_sending(&self) -> bool {
        self.is_sending
    }

    fn compare<'a>(
        &mut self,
        connections: impl IntoIterator<Item = (&'a Connection, Owner)>,
        now: Instant,
    ) -> bool {
        let (last, looked) = (std::mem::take(&mut self.last), self.looked.replace(now));
        let interval = looked.map(|then| now.duration_since(then));
        let mut did_work = false;
        self.is_sending = false;
        for (connection, owner) in connections {
            let Connection { inode, counters, .. } = connection;
            // What piles up unread is no work of the process's.
            let bytes = counters.received.bytes.saturating_sub(counters.unread);
            let totals = [counters.sent, Flow { bytes, ..counters.received }];
            let mut directions = totals.map(|total| Direction { total, moved_at: now });
            if let Some(before) = last.get(inode) {
                directions = *before;
                let moved = directions.iter_mut().zip(totals);
                for flow in moved.filter_map(|(direction, total)| direction.advance(total, now)) {
                    did_work |= owner != Owner::Background || is_a_transfer(connection, flow);
                }
            } else if owner != Owner::Background {
                let idle_for = counters.sent_ago.min(counters.received_ago);
                let is_recent = interval.is_none_or(|interval| idle_for < interval);
                did_work |= is_recent && totals.iter().any(|total| total.bytes > 0);
            }
            self.is_sending |= counters.is_sending;
            self.last.insert(*inode, directions);
        }
        did_work
    }
}

/// As opposed to a server's answers, a poll's exchanges, or pings.
fn is_a_transfer(connection: &Connection, moved: Flow) -> bool {
    let (sent, received) = (connection.counters.sent.bytes, connection.counters.received.bytes);
    let is_lopsided = sent.max(received) / LOPSIDED >= sent.min(received);
    !connection.is_accepted && is_lopsided && !moved.is_only_control()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At how many of 100 looks, `gap` apart, these bytes sent and received count as work.
    fn working_looks(owner: Owner, gap: Duration, (sent, received): (u64, u64)) -> usize {
        let (mut traffic, mut now) = (ToolTraffic::default(), Instant::now());
        let mut connection = Connection::default();
        traffic.compare([(&connection, owner)], now);
        let look = |_: &u32| {
            let counters = &mut connection.counters;
            for (flow, bytes) in [(&mut counters.sent, sent), (&mut counters.received, received)] {
                *flow = Flow { bytes: flow.bytes + bytes, segments: flow.segments + 1 };
            }
            now += gap;
            traffic.compare([(&connection, owner)], now)
        };
        (0..100).filter(look).count()
    }

    #[test]
    fn only_tiny_and_rare_messages_are_a_heartbeat() {
        let (often, rarely) = (Duration::from_secs(1), Duration::from_secs(20));
        assert_eq!(working_looks(Owner::Call, rarely, (32, 28)), 0);
        assert_eq!(working_looks(Owner::Call, often, (0, 1)), 100);
        assert_eq!(working_looks(Owner::Call, rarely, (0, 200)), 100);
    }

    #[test]
    fn in_the_background_only_a_transfer_counts() {
        let looks = |bytes| working_looks(Owner::Background, Duration::from_secs(1), bytes);
        assert_eq!([(0, 500), (500, 0), (80, 400), (0, 20)].map(looks), [100, 100, 0, 0]);
    }
}
