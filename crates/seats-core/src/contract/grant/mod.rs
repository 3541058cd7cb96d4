//! Which requests are approved without asking.

#[cfg(all(test, unix))]
mod fuzz;
mod paths;
mod shell;

use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use crate::contract::approval::Request;
use crate::support::text::one_line;

const LONGEST_RULE: usize = 4096;
const MOST_RULES: usize = 4096;

/// The requests that a run may make without asking the host.
///
/// | Rule | Allows |
/// |---|---|
/// | `cargo test` | A command by its leading words, run within the task's folder |
/// | `write:src/**` | Files by glob. A relative one never reaches outside the task's folder |
/// | `tool:WebFetch` | Any other tool, by its exact name |
///
/// A command line is approved only if it is literal words, in parts joined by `&&`, `;` or `|`,
/// inside at most one `bash -lc`, and every part is allowed. A path is judged after following
/// symbolic links. A grant answers the questions that the agent asks; it is not a sandbox.
///
/// ```
/// # use seats_core::{Grant, Request};
/// let grant = Grant::new(["cargo test", "tail"])?;
/// let allows = |line: &str| grant.allows(&Request::Command { line: line.into(), cwd: None }, ".");
///
/// assert!(allows("cargo test --workspace | tail -n 5"));
/// assert!(!allows("cargo test && rm -r src"));
/// assert!(!allows("cargo test $(rm -r src)"));
/// # Ok::<(), seats_core::RuleError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Grant {
    rules: Arc<[Rule]>,
    exceptions: Arc<[Rule]>,
}

impl Grant {
    /// Reads the rules, and refuses the first that is malformed. There may be up to 4,096.
    pub fn new(rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, RuleError> {
        Ok(Self { rules: Rule::parse_all(rules, MOST_RULES)?, exceptions: Arc::default() })
    }

    /// Whether it has no rule, and so allows nothing.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// Adds exceptions: the grant no longer allows anything that these rules match.
    ///
    /// An exception matches a command that has the rule's words in order, even with others between
    /// them: `git push` covers `git -C app push`.
    pub fn except(self, rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, RuleError> {
        let more = Rule::parse_all(rules, MOST_RULES - self.exceptions.len())?;
        Ok(Self { exceptions: self.exceptions.iter().chain(&*more).cloned().collect(), ..self })
    }

    /// Whether the rules allow all of `request`, for a task in `folder`.
    ///
    /// It follows symbolic links, and so may block on the file system.
    pub fn allows(&self, request: &Request, folder: impl AsRef<Path>) -> bool {
        let folder = folder.as_ref();
        match request {
            Request::Command { line, cwd } => {
                let is_inside =
                    |cwd| paths::locate(cwd, folder).is_some_and(|at| at.inside.is_some());
                let parts = shell::commands(line);
                parts.is_some_and(|parts| parts.iter().all(|words| self.allows_command(words)))
                    && cwd.as_deref().is_none_or(is_inside)
            }
            Request::Write { paths } => {
                !paths.is_empty() && paths.iter().all(|path| self.allows_path(path, folder))
            }
            Request::Tool { name, .. } => {
                self.holds(|rule| matches!(rule, Rule::Tool(tool) if tool == name))
            }
            Request::Other { .. } => false,
        }
    }

    /// The older name of [`allows`](Self::allows).
    #[deprecated = "renamed to `allows`"]
    pub fn names(&self, request: &Request, folder: impl AsRef<Path>) -> bool {
        self.allows(request, folder)
    }

    /// Whether the rules allow a path within the task's folder, taken as it is written.
    #[cfg(feature = "pipeline")]
    pub(crate) fn allows_relative_path(&self, path: &str) -> bool {
        self.holds(|rule| matches!(rule, Rule::WriteInside(glob) if glob.is_match(path)))
    }

    fn holds(&self, matches: impl Fn(&Rule) -> bool) -> bool {
        self.rules.iter().any(&matches) && !self.exceptions.iter().any(&matches)
    }

    fn allows_command(&self, words: &[String]) -> bool {
        let leads = |rule: &Rule| matches!(rule, Rule::Command(lead) if words.starts_with(lead));
        let is_within = |rule: &Rule| {
            let mut rest = words.iter();
            matches!(rule, Rule::Command(all) if all.iter().all(|one| rest.any(|word| word == one)))
        };
        self.rules.iter().any(leads) && !self.exceptions.iter().any(is_within)
    }

    fn allows_path(&self, path: &Path, folder: &Path) -> bool {
        let Some(place) = paths::locate(path, folder) else { return false };
        self.holds(|rule| match rule {
            Rule::WriteInside(glob) => place.inside.as_ref().is_some_and(|at| glob.is_match(at)),
            Rule::WriteAbsolute(glob) => glob.is_match(&place.absolute),
            Rule::Command(_) | Rule::Tool(_) => false,
        })
    }
}

/// A grant rule is malformed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot use the rule `{rule}`: {problem}")]
pub struct RuleError {
    rule: String,
    problem: String,
}

#[derive(Debug, Clone)]
enum Rule {
    Command(Vec<String>),
    WriteInside(GlobSet),
    WriteAbsolute(GlobSet),
    Tool(String),
}

impl Rule {
    fn parse_all(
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
        let rule = if Path::new(glob).has_root() { Self::WriteAbsolute } else { Self::WriteInside };
        // A set of one, since a lone matcher panics on a pattern that is too complex.
        GlobBuilder::new(glob.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .and_then(|glob| GlobSet::builder().add(glob).build())
            .map(rule)
            .map_err(|error| one_line(&error.kind().to_string(), 200))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_and_exceptions_are_counted() {
        let rules = |count| std::iter::repeat_n("make", count);
        let full = Grant::new(rules(4096)).unwrap().except(rules(4096)).unwrap();
        for refused in [Grant::new(rules(4097)), full.except(rules(1))] {
            assert!(refused.err().unwrap().to_string().contains("at most 4096"));
        }
    }

    #[test]
    fn a_refusal_quotes_only_a_little_of_its_rule() {
        let long = "a".repeat(4000);
        for rule in [format!("write:\x1b{long}/"), format!("{long}:x")] {
            let refusal = Grant::new([rule]).unwrap_err().to_string();
            assert!(refusal.len() < 300 && !refusal.contains('\x1b'), "{refusal}");
        }
    }
}
