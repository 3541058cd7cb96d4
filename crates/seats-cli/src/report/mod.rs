//! `seats report`: what the turn log adds up to.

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
    summary: Summary,
    timeline: Timeline,
    skipped_lines: u64,
}

impl Report {
    fn read(log: &TurnLog, seat: Option<Label>, period: Period) -> io::Result<Self> {
        let (mut summary, mut timeline) = (Summary::default(), Timeline::new());
        let skipped_lines = log.read(seat.as_ref(), |line| {
            if let Some(position) = period.position(line.ts) {
                summary.add(&line);
                timeline.add(position, &line.outcome);
            }
        })?;
        Ok(Self { period, seat, summary, timeline, skipped_lines })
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
