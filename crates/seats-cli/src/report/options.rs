//! The report's arguments, all checked before anything is read.

use std::path::PathBuf;

use clap::Args;
use jiff::{SignedDuration, Timestamp};
use seats_core::turns::{Label, TurnLog};

use super::period::Period;
use crate::mistake::Mistake;
use crate::turn_log::turn_log;

#[derive(Args)]
pub(crate) struct Options {
    /// The turn log's folder [default: $SEATS_TURN_LOG_DIR, or ~/.local/state/seats/turns]
    #[arg(long, value_name = "DIR")]
    log_dir: Option<PathBuf>,

    /// Cover only this seat
    #[arg(long, value_name = "NAME", value_parser = seat)]
    pub(super) seat: Option<Label>,

    /// How far to look back
    #[arg(long, value_name = "N", default_value = "48", value_parser = hours, allow_negative_numbers = true)]
    hours: SignedDuration,

    /// The period's end in RFC 3339, such as 2026-01-31T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = rfc3339)]
    until: Option<Timestamp>,

    /// Print one JSON object
    #[arg(long, conflicts_with = "html")]
    pub(super) json: bool,

    /// Write one self-contained page with plots
    #[arg(long, value_name = "FILE")]
    pub(super) html: Option<PathBuf>,
}

impl Options {
    pub(super) fn log(&self) -> Result<TurnLog, Mistake> {
        let log = turn_log(self.log_dir.as_deref());
        let log = log.ok_or("there is no home folder, so give --log-dir")?;
        if !log.folder().is_dir() {
            let folder = log.folder().display();
            return Err(format!("no folder at {folder}; give the turn log's with --log-dir").into());
        }
        Ok(log)
    }

    pub(super) fn period(&self) -> Result<Period, Mistake> {
        let until = self.until.unwrap_or_else(Timestamp::now);
        let since = until.checked_sub(self.hours).map_err(|_| "--hours goes back too far")?;
        Ok(Period { since, until })
    }
}

/// Takes a seat's name, or the hashed label that a report shows for it.
fn seat(name: &str) -> Result<Label, &'static str> {
    if name.is_empty() {
        return Err("expected a seat's name");
    }
    let shown = serde_json::from_value(name.into()).ok().filter(|_| name.contains('~'));
    Ok(shown.unwrap_or_else(|| Label::new(name)))
}

fn hours(text: &str) -> Result<SignedDuration, &'static str> {
    let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let hours = text.parse::<f64>().ok().filter(|_| is_decimal);
    hours
        .and_then(|hours| SignedDuration::try_from_secs_f64(hours * 3600.0).ok())
        .filter(SignedDuration::is_positive)
        .ok_or("expected a number of hours above 0, such as 48 or 0.5")
}

/// Checks the form itself, since jiff also takes much of ISO 8601, and leap seconds.
fn rfc3339(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.to_ascii_uppercase();
    let form = text.replace(|c: char| c.is_ascii_digit(), "0");
    let rest = form.strip_prefix("0000-00-00T00:00:00");
    let rest = rest.ok_or("expected RFC 3339, such as 2026-01-31T09:00:00Z")?;
    let zone = rest.strip_prefix(".0").map_or(rest, |rest| rest.trim_start_matches('0'));
    let is_real_zone = match zone {
        "Z" => true,
        "+00:00" | "-00:00" => &text[text.len() - "00:00".len()..] < "24",
        _ => return Err("expected it to end with a zone, such as Z or +01:00"),
    };
    let is_leap_second = text["0000-00-00T00:00:".len()..].starts_with("60");
    let time = text.parse().ok().filter(|_| is_real_zone && !is_leap_second);
    time.ok_or("there is no such date and time")
}
