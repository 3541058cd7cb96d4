//! A CLI's version number.

use std::fmt;

/// A CLI's version, without any suffix such as `-alpha.1`. Later versions compare as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(u64, u64, u64);

impl Version {
    /// What a build from source reports, however new it is.
    pub(super) const UNRELEASED: Self = Self(0, 0, 0);

    /// The version `major.minor.patch`.
    pub const fn new(major: u64, minor: u64, patch: u64) -> Self {
        Self(major, minor, patch)
    }

    /// Reads from the last line up, since a wrapper's banner comes before the CLI's own words.
    pub(crate) fn named_in(output: &str) -> Option<Self> {
        output.lines().rev().flat_map(str::split_whitespace).find_map(Self::parse)
    }

    fn parse(word: &str) -> Option<Self> {
        let word = word.strip_prefix('v').unwrap_or(word);
        let numbers = word.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut numbers = numbers.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[test]
fn a_version_is_found_among_other_words() {
    for (output, version) in [
        ("codex-cli 0.177.3", Some(Version(0, 177, 3))),
        ("2.1.358 (Claude Code)", Some(Version(2, 1, 358))),
        ("Now using node v1.2.3\ncodex-cli v0.180.0-alpha.4", Some(Version(0, 180, 0))),
        ("usage: agent 1.2 [OPTIONS]", None),
        ("", None),
    ] {
        assert_eq!(Version::named_in(output), version, "{output}");
    }
}
