//! Which requests are approved without asking.

mod paths;
mod shell;

use std::path::Path;
use std::sync::Arc;

use globset::{GlobBuilder, GlobSet};

use crate::approval::Request;
use crate::text::one_line;

const LONGEST_RULE: usize = 4096;

/// The requests that a run may make without asking the host.
///
/// | Rule | Names |
/// |---|---|
/// | `cargo test` | A command by its leading words, run within the task's folder |
/// | `write:src/**` | Files by glob. A relative one never reaches outside the task's folder |
/// | `tool:WebFetch` | Any other tool, by its exact name |
///
/// A command line is approved only if it is literal words, in parts joined by `&&`, `;` or `|`,
/// inside at most one `bash -lc`, and every part is named. A path is judged by where it really
/// leads. A grant answers the questions that the agent asks; it is not a sandbox.
///
/// ```
/// # use seats_core::{Grant, Request};
/// let grant = Grant::new(["cargo test", "tail"])?;
/// let names = |line: &str| grant.names(&Request::Command { line: line.into(), cwd: None }, ".");
///
/// assert!(names("cargo test --workspace | tail -n 5"));
/// assert!(!names("cargo test && rm -r src"));
/// assert!(!names("cargo test $(rm -r src)"));
/// # Ok::<(), seats_core::RuleError>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Grant {
    rules: Arc<[Rule]>,
    exceptions: Arc<[Rule]>,
}

impl Grant {
    /// Reads the rules, and refuses the first that is malformed.
    pub fn new(rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, RuleError> {
        Ok(Self { rules: Rule::parse_all(rules)?, exceptions: Arc::default() })
    }

    /// Takes back whatever these rules name.
    ///
    /// A command is taken back if it has the rule's words in order, even with others between them:
    /// `git push` covers `git -C app push`.
    pub fn except(self, rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, RuleError> {
        let more = Rule::parse_all(rules)?;
        Ok(Self { exceptions: self.exceptions.iter().chain(&*more).cloned().collect(), ..self })
    }

    /// Whether the rules name all of `request`, for a task in `folder`.
    ///
    /// It follows symbolic links, and so may block on the file system.
    pub fn names(&self, request: &Request, folder: impl AsRef<Path>) -> bool {
        let folder = folder.as_ref();
        match request {
            Request::Command { line, cwd } => {
                let is_inside =
                    |cwd| paths::locate(cwd, folder).is_some_and(|at| at.inside.is_some());
                let parts = shell::commands(line);
                parts.is_some_and(|parts| parts.iter().all(|words| self.names_command(words)))
                    && cwd.as_deref().is_none_or(is_inside)
            }
            Request::Write { paths } => {
                !paths.is_empty() && paths.iter().all(|path| self.names_path(path, folder))
            }
            Request::Tool { name, .. } => {
                self.holds(|rule| matches!(rule, Rule::Tool(tool) if tool == name))
            }
            Request::Other { .. } => false,
        }
    }

    /// Whether the rules name a path within the task's folder, taken as it is written.
    #[cfg(feature = "pipeline")]
    pub(crate) fn names_relative_path(&self, path: &str) -> bool {
        self.holds(|rule| matches!(rule, Rule::WriteInside(glob) if glob.is_match(path)))
    }

    fn holds(&self, names: impl Fn(&Rule) -> bool) -> bool {
        self.rules.iter().any(&names) && !self.exceptions.iter().any(&names)
    }

    fn names_command(&self, words: &[String]) -> bool {
        let leads = |rule: &Rule| matches!(rule, Rule::Command(lead) if words.starts_with(lead));
        let is_within = |rule: &Rule| {
            let mut rest = words.iter();
            matches!(rule, Rule::Command(all) if all.iter().all(|one| rest.any(|word| word == one)))
        };
        self.rules.iter().any(leads) && !self.exceptions.iter().any(is_within)
    }

    fn names_path(&self, path: &Path, folder: &Path) -> bool {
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
    fn parse_all(rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Arc<[Self]>, RuleError> {
        let parse = |rule: &str| {
            Self::parse(rule).map_err(|problem| RuleError { rule: one_line(rule, 80), problem })
        };
        rules.into_iter().map(|rule| parse(rule.as_ref())).collect()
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
            return Err(format!("a glob names files; for a whole folder write `{glob}**`"));
        }
        let rule = if Path::new(glob).has_root() { Self::WriteAbsolute } else { Self::WriteInside };
        // A set of one, since a lone matcher panics on a pattern that is too complex.
        GlobBuilder::new(glob.trim_start_matches("./"))
            .literal_separator(true)
            .build()
            .and_then(|glob| GlobSet::builder().add(glob).build())
            .map(rule)
            .map_err(|error| error.kind().to_string())
    }
}
