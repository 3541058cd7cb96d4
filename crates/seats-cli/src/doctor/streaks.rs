//! Seats that have failed run after run.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use jiff::Timestamp;
use seats_core::turns::{Label, TurnLine, TurnLog, TurnOutcome};

use super::finding::{Finding, Status};

const SHORTEST_STREAK: u64 = 3;

/// A seat's turns since its last ok one, without those that were cancelled.
struct Streak {
    turns: u64,
    last: TurnLine,
}

pub(super) fn findings(log: &TurnLog) -> Vec<Finding> {
    let mut streaks = BTreeMap::<Label, Streak>::new();
    let read = log.read(None, |line| {
        if line.outcome == TurnOutcome::Cancelled {
            return;
        }
        let before = streaks.remove(&line.seat).map_or(0, |streak| streak.turns);
        if !line.outcome.is_ok() {
            streaks.insert(line.seat.clone(), Streak { turns: before + 1, last: line });
        }
    });
    let long = streaks.values().filter(|streak| streak.turns >= SHORTEST_STREAK);
    let mut findings: Vec<_> = long.map(Streak::finding).collect();

    let folder = log.folder().display();
    let about_log = |detail| Finding::new("log", detail).fact("path", folder.to_string());
    findings.extend(match read {
        Ok(_) => {
            findings.is_empty().then(|| about_log(format!("no seat keeps failing in {folder}")))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Some(about_log(format!("no turns yet in {folder}")))
        }
        Err(error) => Some(
            about_log(format!("cannot read {folder}: {error}"))
                .problem(Status::Broken, "make it readable, or name another with --log-dir"),
        ),
    });
    findings
}

impl Streak {
    fn finding(&self) -> Finding {
        let Self { turns, last: TurnLine { seat, failure, outcome, ts, .. } } = self;
        let how = failure.as_ref().map_or_else(|| outcome.to_string(), Label::to_string);
        let when = format!("{:.0}", Timestamp::try_from(*ts).unwrap_or_default());
        let detail = format!("{seat}: {turns} turns in a row were not ok, last {how} at {when}");
        Finding::new("seat", detail)
            .problem(
                Status::Broken,
                format!("see `seats report --seat {seat}`; one ok turn clears this"),
            )
            .fact("seat", seat)
            .fact("turns", turns)
            .fact("last_failure", how)
            .fact("last_at", when)
    }
}
