//! Follows one connection from look to look, and tells a streamed response from keep-alives.
//!
//! What first arrives after a request is the *opening*: headers, an error, or the whole answer to a
//! report. It proves nothing. What arrives later is judged in *spans*, however often looks come.

#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use seats_core::Traffic;

use super::connection::{Counters, Flow};

/// How long an opening may take to arrive, and the least that a span lasts.
pub(super) const MOMENT: Duration = Duration::from_millis(400);

/// The smallest event that carries text has 116 bytes. The largest ping has 103, under TLS.
const SMALLEST_DELTA: u64 = 110;

/// Anything rarer keeps the connection open, whatever its size.
const LONGEST_GAP: Duration = Duration::from_secs(4);

/// Compressed deltas are as small as pings, but come at least this often and differ in size.
const COMPRESSED_GAP: Duration = Duration::from_millis(125);

/// Over HTTP/2, something may be sent beside a stream, which has this many times its segments.
const DWARFED: u32 = 32;

#[derive(Clone, Default)]
pub(super) struct Response {
    last: Counters,
    stage: Stage,
}

#[derive(Clone, Default)]
enum Stage {
    #[default]
    Awaited,
    Opened(Body),
}

#[derive(Clone)]
struct Body {
    opened: Instant,
    /// Where the present span began.
    from: (Instant, Flow),
    /// When the last span that held deltas ended.
    had_deltas: Option<Instant>,
    /// What the spans show. `None` while nothing has followed the opening.
    traffic: Option<Traffic>,
}

impl Response {
    /// What has arrived since the last look, if anything but an opening has.
    pub(super) fn follow(&mut self, counters: Counters, now: Instant) -> Option<Traffic> {
        let last = std::mem::replace(&mut self.last, counters);
        let (sent, received) =
            (counters.sent.since(last.sent), counters.received.since(last.received));
        let has_asked = !sent.is_only_control() && received.segments / DWARFED < sent.segments;
        if has_asked {
            self.stage = Stage::Awaited;
        }
        if received.bytes == 0 {
            return None;
        }
        let arrived = now.checked_sub(counters.received_ago)?;
        let here = (arrived, counters.received);
        match &mut self.stage {
            // That was the end of the last response, or a handshake.
            Stage::Awaited if has_asked && counters.received_ago > counters.sent_ago => None,
            Stage::Awaited => {
                let body = Body { opened: arrived, from: here, had_deltas: None, traffic: None };
                self.stage = Stage::Opened(body);
                None
            }
            Stage::Opened(body) if arrived < body.opened + MOMENT => {
                body.from = here;
                None
            }
            Stage::Opened(body) => Some(body.extend(here)),
        }
    }

    /// What has followed the opening, as last judged.
    pub(super) fn traffic(&self) -> Option<Traffic> {
        match &self.stage {
            Stage::Awaited => None,
            Stage::Opened(body) => body.traffic.clone(),
        }
    }

    /// Whether nothing has arrived since the request. A pong also follows what last arrived, but
    /// at once.
    pub(super) fn is_unanswered(&self) -> bool {
        let Counters { received, received_ago, sent_ago, .. } = self.last;
        let was_long_before = received.bytes == 0 || received_ago > sent_ago + MOMENT;
        self.is_awaited() && was_long_before
    }

    pub(super) fn is_awaited(&self) -> bool {
        matches!(self.stage, Stage::Awaited)
    }

    pub(super) fn silent_for(&self) -> Duration {
        self.last.received_ago
    }
}

impl Body {
    fn extend(&mut self, (arrived, received): (Instant, Flow)) -> Traffic {
        let (began, before) = self.from;
        let length = arrived.saturating_duration_since(began);
        if length >= MOMENT {
            let has_deltas = holds_deltas(received.since(before), length);
            // One burst is not a stream.
            let goes_on = self.had_deltas.is_some_and(|then| began <= then + LONGEST_GAP);
            let traffic = if has_deltas && goes_on { Traffic::Stream } else { Traffic::Trickle };
            self.had_deltas = has_deltas.then_some(arrived).or(self.had_deltas);
            (self.from, self.traffic) = ((arrived, received), Some(traffic));
        }
        self.traffic.get_or_insert(Traffic::Trickle).clone()
    }
}

fn holds_deltas(flow: Flow, length: Duration) -> bool {
    let segments = flow.segments.max(1);
    let (gap, size) = (length / segments, flow.bytes / u64::from(segments));
    let is_uniform = flow.bytes.is_multiple_of(segments.into());
    if size >= SMALLEST_DELTA { gap <= LONGEST_GAP } else { gap <= COMPRESSED_GAP && !is_uniform }
}
