//! A launcher, as people write it.

use std::str::FromStr;

use seats_core::SettingError;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::one_or_many::OneOrMany;

/// A [launcher](crate::Program::via): one word or more.
///
/// It reads from a list, or from a string that is split as a shell would, with nothing expanded.
///
/// ```
/// let via: seats_adapters::Via = "docker exec -i 'my box'".parse()?;
/// assert_eq!(via.words(), ["docker", "exec", "-i", "my box"]);
/// # Ok::<(), seats_core::SettingError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Via(pub(crate) Vec<String>);

impl Via {
    /// Refuses an empty launcher, so that an unset variable cannot turn a sandbox off.
    pub fn new(words: impl IntoIterator<Item: Into<String>>) -> Result<Self, SettingError> {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        if words.first().is_none_or(String::is_empty) {
            return Err(SettingError::new("via", "is empty; name a launcher, or leave it out"));
        }
        Ok(Self(words))
    }

    /// The launcher's program, and then its arguments.
    pub fn words(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for Via {
    type Err = SettingError;

    fn from_str(line: &str) -> Result<Self, SettingError> {
        let unclosed = || SettingError::new("via", "has an open quote, or ends in a backslash");
        Self::new(shlex::split(&line.replace("\r\n", "\n")).ok_or_else(unclosed)?)
    }
}

impl<'de> Deserialize<'de> for Via {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let via = match OneOrMany::<String>::deserialize(from)? {
            OneOrMany::One(line) => line.parse(),
            OneOrMany::Many(words) => Self::new(words),
        };
        via.map_err(de::Error::custom)
    }
}
