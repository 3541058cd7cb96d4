//! `seats report`: what the turn log adds up to.

mod cautions;
mod html;
mod json;
mod options;
mod period;
mod plots;
mod tables;
mod text;

use std::{fs, io};

use seats_core::turns::{Label, Summary, TurnLog};

pub(crate) use self::options::Options;
use self::period::{Period, Timeline};
use crate::console;
use crate::mistake::Mistake;

struct Report {
    period: Period,
    seat: Option<Label>,
    /// The seats that the log has, if `seat` is not one of them.
    known_seats: Option<Vec<Label>>,
    /// The turns that ended before or after the period.
    other_turns: u64,
    summary: Summary,
    timeline: Timeline,
    skipped_lines: u64,
}

impl Report {
    fn read(log: &TurnLog, seat: Option<Label>, period: Period) -> io::Result<Self> {
        let (mut summary, mut timeline) = (Summary::default(), Timeline::new());
        let mut other_turns = 0;
        let skipped_lines = log.read(seat.as_ref(), |line| match period.position(line.ts) {
            Some(position) => {
                summary.add(&line);
                timeline.add(position, &line.outcome);
            }
            None => other_turns += 1,
        })?;
        let known_seats = match &seat {
            Some(seat) => Some(log.seats()?).filter(|known| !known.contains(seat)),
            None => None,
        };
        Ok(Self { period, seat, known_seats, other_turns, summary, timeline, skipped_lines })
    }
}

pub(crate) fn run(options: Options) -> Result<u8, Mistake> {
    let (log, period) = (options.log()?, options.period()?);
    let shown = Report::read(&log, options.seat, period).and_then(|report| match options.html {
        Some(file) => fs::write(&file, html::page(&report))
            .map_err(|error| io::Error::other(format!("cannot write {}: {error}", file.display()))),
        None if options.json => console::print(&format!("{}\n", json::object(&report))),
        None => console::print(&text::page(&report)),
    });
    Ok(u8::from(shown.inspect_err(|error| console::say(error)).is_err()))
}
