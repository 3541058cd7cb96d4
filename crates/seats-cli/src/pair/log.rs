//! A pair's lines in the turn log.

use std::io;

use seats_core::Record;
use seats_core::turns::{Seat, TurnOutcome};

use crate::run::Reporting;

const OBSERVER_TRIGGER: &str = "observer";

/// One line for the worker, and one for each observer. An observer has a seat of its own, so that
/// its turns change neither the worker's success rate nor its durations.
pub(super) async fn write(
    options: &Reporting,
    worker: &Record,
    outcome: TurnOutcome,
    observers: Vec<(String, Record)>,
) -> io::Result<()> {
    let Some(log) = options.log() else { return Ok(()) };
    log.add(worker, &options.seat(&worker.agent), outcome).await?;
    for (name, mut record) in observers {
        let seat = Seat::new(&format!("{}.{name}", options.seat_name(&worker.agent)));
        // Its tool calls wait for the worker, and would inflate the window that a report suggests.
        record.quiet.tool = None;
        log.add(&record, &seat.triggered_by(OBSERVER_TRIGGER), TurnOutcome::of(&record)).await?;
    }
    Ok(())
}
