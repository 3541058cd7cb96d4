//! Usage and spend limits, as claude and its provider put them in words.

use std::time::SystemTime;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

/// The provider's words for a spent balance or spend limit, and claude's for a subscription's
/// limit, which the Agent SDK lists as `USAGE_LIMIT_ERROR_PREFIXES`.
const SPENT: [&str; 13] = [
    "API usage limits",
    "Credit balance is too low",
    "You've hit your",
    "You've reached your",
    "You're out of usage credits",
    "You're out of extra usage",
    "Your org is out of usage",
    "Your seat type doesn't include",
    "Your usage allocation has been disabled",
    "Your group's usage limit",
    "This service is disabled for your org",
    "requires usage credits",
    "usage limit reached",
];

pub(super) fn is_spent(message: &str) -> bool {
    SPENT.iter().any(|words| message.contains(words))
}

/// When the limit that this message reports will end.
pub(super) fn reset_time(message: &str, now: Timestamp) -> Option<SystemTime> {
    regained(message).or_else(|| resets(message, now)).map(SystemTime::from)
}

/// Reads `You will regain access on 2033-05-01 at 00:00 UTC.`
fn regained(message: &str) -> Option<Timestamp> {
    let (time, _) = message.split_once("regain access on ")?.1.split_once(" UTC")?;
    TimeZone::UTC.to_timestamp(DateTime::strptime("%Y-%m-%d at %H:%M", time).ok()?).ok()
}

/// Reads `resets Dec 28, 11:04pm (Europe/Paris)`. The date, its year and the minutes are left out
/// where they can be.
fn resets(message: &str, now: Timestamp) -> Option<Timestamp> {
    let (when, rest) = message.split_once("resets ")?.1.split_once(" (")?;
    let zone = TimeZone::get(rest.split_once(')')?.0).ok()?;
    let when = when.replace(" at ", ", ");
    let (day, clock) = when.rsplit_once(", ").unwrap_or(("", &when));
    let clock = strtime::parse(if clock.contains(':') { "%I:%M%P" } else { "%I%P" }, clock).ok()?;
    let time = clock.to_time().ok()?;

    let today = now.to_zoned(zone.clone()).date();
    let date = |text: &str| Date::strptime("%b %d, %Y", text).ok();
    let in_year = |year: i16| date(&format!("{day}, {year}"));
    let candidates = match day {
        "" => [Some(today), today.tomorrow().ok()],
        _ => [date(day).or(in_year(today.year())), in_year(today.year() + 1)],
    };
    // The seconds are cut off, so the stated time may have just passed.
    let earliest = now.checked_sub(5.minutes()).ok()?;
    let times = candidates.into_iter().flatten().map(|date| date.to_datetime(time));
    times.filter_map(|time| zone.to_timestamp(time).ok()).find(|time| *time > earliest)
}

#[test]
fn a_reset_time_is_the_next_that_fits() {
    let now = "2026-12-30T20:00:00Z".parse().unwrap();
    for (words, time) in [
        ("resets 11:04pm (UTC)", "2026-12-30T23:04:00Z"),
        ("resets 3am (Europe/Paris) · /upgrade", "2026-12-31T02:00:00Z"),
        ("resets Dec 31, 12am (UTC)", "2026-12-31T00:00:00Z"),
        ("resets Jan 2 at 1pm (UTC)", "2027-01-02T13:00:00Z"),
        ("resets Jan 2, 2027, 1:30pm (America/New_York)", "2027-01-02T18:30:00Z"),
        ("You will regain access on 2033-05-01 at 00:00 UTC.", "2033-05-01T00:00:00Z"),
    ] {
        let time: Timestamp = time.parse().unwrap();
        assert_eq!(reset_time(words, now), Some(time.into()), "{words}");
    }
    assert_eq!(reset_time("resets soon (UTC)", now), None);
}
