//! The name under which processes share an account.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST: usize = 64;

/// Up to 64 ASCII letters, digits and `-_.@+`, beginning with a letter or a digit. Capitals are
/// read as small letters, as some file systems would.
///
/// ```
/// # use seats_core::account::AccountName;
/// assert_eq!("Team-A".parse::<AccountName>()?.as_str(), "team-a");
/// assert!("../team".parse::<AccountName>().is_err());
/// # Ok::<(), seats_core::account::ParseAccountNameError>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct AccountName(String);

/// The text is no [`AccountName`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "an account's name has 1 to {LONGEST} ASCII letters, digits and `-_.@+`, and begins with a \
     letter or a digit"
)]
#[non_exhaustive]
pub struct ParseAccountNameError;

impl AccountName {
    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for AccountName {
    type Err = ParseAccountNameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = text.len() <= LONGEST
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.@+".contains(it));
        is_valid.then(|| Self(text.to_ascii_lowercase())).ok_or(ParseAccountNameError)
    }
}

impl TryFrom<String> for AccountName {
    type Error = ParseAccountNameError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for AccountName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
