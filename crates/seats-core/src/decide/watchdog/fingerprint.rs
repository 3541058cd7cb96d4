//! Small stand-ins for text of any size.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A longer number is more often an id, a port or a timestamp than a count or a line's number.
const LONGEST_COUNT: usize = 4;

/// A number that follows one of these words is a time, even without a unit.
const TIME_WORDS: [&str; 7] = ["time", "took", "elapsed", "duration", "real", "user", "sys"];

const TIME_UNITS: [&str; 18] = [
    "ns",
    "us",
    "µs",
    "ms",
    "millis",
    "milliseconds",
    "s",
    "sec",
    "secs",
    "second",
    "seconds",
    "m",
    "min",
    "mins",
    "minute",
    "minutes",
    "h",
    "hours",
];

pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Leaves out the numbers that differ each time a command fails in the same way: durations, times
/// of day, addresses and ids. Other numbers stay, since "12 failed" and then "11 failed" is
/// progress, and so is a new position or percentage.
pub(super) fn digest_without_noise(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (words, from_number) = rest.split_at(start);
        let (number, after) = from_number.split_at(number_length(from_number));
        (words, (!is_noise(words, number, after)).then_some(number)).hash(&mut hasher);
        rest = after;
    }
    rest.hash(&mut hasher);
    hasher.finish()
}

fn is_noise(before: &str, number: &str, after: &str) -> bool {
    let unit = after.trim_start_matches(' ').split(|c: char| !c.is_alphabetic()).next();
    let unit = unit.unwrap_or_default();
    let last_words = before.trim_end_matches([' ', '\t', ':', '=', '"']);
    let label = last_words.rsplit(|c: char| !c.is_alphabetic() && c != '_').next();
    let is_time_word = |word: &str| TIME_WORDS.iter().any(|time| word.eq_ignore_ascii_case(time));
    let is_duration =
        TIME_UNITS.contains(&unit) || label.unwrap_or_default().split('_').any(is_time_word);

    // A port or a time of day has colons, and so has a position such as `7:5`.
    let wholes = || number.split(':').filter_map(|part| part.split('.').next());
    let is_time_of_day = wholes().skip(1).map(str::len).eq([2, 2]);
    let counts_something = after.starts_with(' ') && !unit.is_empty();
    let is_id = wholes().any(|whole| whole.len() > LONGEST_COUNT) && !counts_something;
    number.starts_with("0x") || is_duration || is_time_of_day || is_id
}

/// The length of the `12`, `0.35`, `10:04:59` or `0x7ffe` with which this text starts.
fn number_length(text: &str) -> usize {
    if let Some(hex) = text.strip_prefix("0x") {
        return text.len() - hex.trim_start_matches(|c: char| c.is_ascii_hexdigit()).len();
    }
    let after = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ':');
    text[..text.len() - after.len()].trim_end_matches(['.', ':']).len()
}
