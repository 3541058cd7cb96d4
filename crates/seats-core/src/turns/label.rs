//! A name that is safe in a log line, a page and a file name.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use sha2::{Digest, Sha256};

const LONGEST: usize = 64;
const STEM: usize = 24;

/// Up to 64 letters, digits and `._-`, so that it is safe as a file name and cannot carry free
/// text.
///
/// Any other name becomes a readable prefix, `~` and a hash, so two names never share a label.
///
/// ```
/// # use seats_core::turns::Label;
/// assert_eq!(Label::new("reviewer-2").as_str(), "reviewer-2");
/// assert!(Label::new("../../x").as_str().starts_with("______x~"));
/// ```
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Label(String);

impl Label {
    /// The label for a name.
    pub fn new(name: &str) -> Self {
        // Where file names ignore case, `Ann` and `ann` would share a file.
        let folds = cfg!(any(target_os = "macos", windows)) && name.contains(char::is_uppercase);
        if fits(name) && !name.contains('~') && !folds {
            return Self(name.to_owned());
        }
        let stem = name.chars().take(STEM).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        Self(format!("{}~{:.32x}", stem.collect::<String>(), Sha256::digest(name)))
    }

    pub(super) fn read(text: String) -> Self {
        if fits(&text) { Self(text) } else { Self::new(&text) }
    }

    /// The label's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn fits(text: &str) -> bool {
    (1..=LONGEST).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-~".contains(&byte))
}

/// A label is read back as it was written; other text is made into one.
impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::read)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
