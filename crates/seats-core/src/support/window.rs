//! Lengths of time as people type them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A length of time that may be off.
///
/// It reads as `500ms`, `90s`, `15m`, `1h30m` or bare seconds, up to a year; `0` and `off` are off.
///
/// ```
/// # use seats_core::Window;
/// # use std::time::Duration;
/// assert_eq!("1h30m".parse(), Ok(Window::from(Duration::from_secs(5400))));
/// assert_eq!("off".parse(), Ok(Window::OFF));
/// assert!("soon".parse::<Window>().is_err());
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Window(Duration);

impl Window {
    /// No limit; for the grace period, no grace.
    pub const OFF: Self = Self(Duration::ZERO);

    pub(crate) const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    /// The length, unless it is off.
    pub fn get(self) -> Option<Duration> {
        (!self.0.is_zero()).then_some(self.0)
    }
}

/// Zero is off, and anything longer than a year is a year.
impl From<Duration> for Window {
    fn from(length: Duration) -> Self {
        Self(length.min(LONGEST))
    }
}

/// The text is not a [`Window`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a duration of up to a year; write 500ms, 90s, 15m, 1h30m, seconds or off")]
pub struct ParseWindowError(String);

impl FromStr for Window {
    type Err = ParseWindowError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let typed = text.trim();
        if typed.eq_ignore_ascii_case("off") {
            return Ok(Self::OFF);
        }
        let is_bare = typed.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        let unit = if is_bare { "s" } else { "" };
        let length = format!("{typed}{unit}").parse::<SignedDuration>().ok();
        length
            .and_then(|length| Duration::try_from(length).ok())
            .filter(|length| *length <= LONGEST)
            .map(Self)
            .ok_or_else(|| ParseWindowError(crate::support::text::one_line(text, 40)))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_zero() {
            return f.write_str("off");
        }
        let (seconds, nanos) = (self.0.as_secs(), u64::from(self.0.subsec_nanos()));
        let parts = [
            (seconds / 3600, "h"),
            (seconds / 60 % 60, "m"),
            (seconds % 60, "s"),
            (nanos / 1_000_000, "ms"),
            (nanos % 1_000_000, "ns"),
        ];
        parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(n, unit)| write!(f, "{n}{unit}"))
    }
}

impl Serialize for Window {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrSeconds)
    }
}

struct TextOrSeconds;

impl de::Visitor<'_> for TextOrSeconds {
    type Value = Window;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as \"90s\", a number of seconds, or \"off\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Window, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, seconds: u64) -> Result<Window, E> {
        self.visit_str(&seconds.to_string())
    }

    fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Window, E> {
        self.visit_str(&seconds.to_string())
    }

    fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<Window, E> {
        self.visit_str(&seconds.to_string())
    }
}

/// Whole seconds from ten seconds up, and tenths below.
pub(crate) fn rounded(length: Duration) -> String {
    match length.as_millis() {
        0..1000 => format!("{}ms", length.as_millis()),
        1000..10_000 => format!("{:.1}s", length.as_secs_f64()),
        _ => Window::from_secs(length.as_secs()).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_people_type() {
        let cases =
            [("500ms", 500), ("90", 90_000), ("0.5", 500), (" 1h 30m ", 5_400_000), ("0", 0)];
        for (text, millis) in cases {
            assert_eq!(text.parse(), Ok(Window(Duration::from_millis(millis))), "{text}");
        }
    }

    #[test]
    fn refuses_nonsense() {
        for text in ["", ".", "-5", "-5s", "5m ago", "abc", "0x10", "1e308", "5x", "9000h", "NaN"] {
            assert!(text.parse::<Window>().is_err(), "{text}");
        }
    }

    #[test]
    fn reads_back_what_it_prints() {
        for nanos in [0, 1, 1_500_000_000, 61_000_000_007, 5_400_000_000_000] {
            let window = Window(Duration::from_nanos(nanos));
            assert_eq!(window.to_string().parse(), Ok(window));
        }
        assert_eq!(Window::from(Duration::MAX).to_string(), "8760h");
    }
}
