//! One rule of a grant: how it is written, and what it matches.

use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use super::shell::{self, Words};
use crate::support::text::one_line;

pub(super) const LONGEST_RULE: usize = 4096;
pub(super) const MOST_RULES: usize = 4096;

/// A grant rule is malformed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot use the rule `{rule}`: {problem}")]
pub struct RuleError {
    rule: String,
    problem: String,
}

#[derive(Debug, Clone)]
pub(super) enum Rule {
    Command(Words),
    Write {
        glob: GlobSet,
        is_absolute: bool,
        /// The glob's parts and alternatives, in lower case.
        names: Vec<String>,
    },
    Tool(String),
}

impl Rule {
    /// Whether these are the rule's words, and no more.
    pub(super) fn is_command(&self, words: &Words) -> bool {
        matches!(self, Self::Command(own) if own == words)
    }

    /// Whether the command begins with the rule's words.
    pub(super) fn leads(&self, words: &Words) -> bool {
        matches!(self, Self::Command(own) if words.starts_with(own))
    }

    /// Whether the command has the rule's words in order, with or without others between them.
    pub(super) fn is_within(&self, words: &Words) -> bool {
        let mut rest = words.iter();
        matches!(self, Self::Command(own) if own.iter().all(|one| rest.any(|word| word == one)))
    }

    /// `inside` is the path from the task's folder, if it lies within.
    pub(super) fn matches_path(&self, inside: Option<&Path>, absolute: Option<&Path>) -> bool {
        let Self::Write { glob, is_absolute, .. } = self else { return false };
        if *is_absolute { absolute } else { inside }.is_some_and(|path| glob.is_match(path))
    }

    /// Whether the glob has each of these names as it is, and not by a wildcard.
    pub(super) fn spells_out(&self, wanted: &[String]) -> bool {
        matches!(self, Self::Write { names, .. } if wanted.iter().all(|name| names.contains(name)))
    }

    pub(super) fn parse_all(
        rules: impl IntoIterator<Item: AsRef<str>>,
        room: usize,
    ) -> Result<Arc<[Self]>, RuleError> {
        let refusal = |rule: &str, problem| RuleError { rule: one_line(rule, 80), problem };
        let mut rules = rules.into_iter();
        let within: Vec<_> = rules.by_ref().take(room).collect();
        if let Some(extra) = rules.next() {
            let problem = format!("a grant has at most {MOST_RULES} rules, and as many exceptions");
            return Err(refusal(extra.as_ref(), problem));
        }
        let parse = |rule: &str| Self::parse(rule).map_err(|problem| refusal(rule, problem));
        within.iter().map(|rule| parse(rule.as_ref())).collect()
    }

    fn parse(rule: &str) -> Result<Self, String> {
        if rule.len() > LONGEST_RULE {
            return Err(format!("it is longer than {LONGEST_RULE} bytes"));
        }
        let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let rule = rule.trim();
        match rule.split_once(':').map(|(prefix, rest)| (prefix, rest.trim())) {
            Some(("write" | "tool", "")) => Err("nothing follows the colon".into()),
            Some(("write", glob)) => Self::parse_glob(glob),
            Some(("tool", name)) => Ok(Self::Tool(name.into())),
            Some((prefix, _)) if is_word(prefix) => {
                let prefix = one_line(prefix, 80);
                Err(format!("`{prefix}:` is reserved; use `write:`, `tool:` or a command"))
            }
            _ => shell::words(rule)
                .map(Self::Command)
                .ok_or_else(|| "write the literal leading words of one command".into()),
        }
    }

    fn parse_glob(glob: &str) -> Result<Self, String> {
        if glob.split('/').any(|part| part == "..") || glob.starts_with('~') {
            return Err("write an absolute path in place of `..` or `~`".into());
        }
        if glob.ends_with('/') {
            let glob = one_line(glob, 80);
            return Err(format!("a glob names files; for a whole folder write `{glob}**`"));
        }
        let is_absolute = Path::new(glob).has_root();
        let names = glob.split(['/', '{', ',', '}']).map(str::to_lowercase).collect();
        // A set of one, since a lone matcher panics on a pattern that is too complex.
        GlobBuilder::new(glob.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .and_then(|glob| GlobSet::builder().add(glob).build())
            .map(|glob| Self::Write { glob, is_absolute, names })
            .map_err(|error| one_line(&error.kind().to_string(), 200))
    }
}
