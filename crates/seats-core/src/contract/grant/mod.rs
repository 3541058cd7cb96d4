//! Which requests are approved without asking.

mod folders;
#[cfg(all(test, unix))]
mod fuzz;
mod paths;
mod places;
mod protected;
mod rule;
mod shell;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::protected::ProtectedPaths;
pub use self::rule::RuleError;
use self::rule::{MOST_RULES, Rule};
use self::shell::Words;
use crate::contract::approval::Request;

/// The requests that a run may make without asking the host.
///
/// | Rule | Allows |
/// |---|---|
/// | `cargo test` | A command by its leading words, run within the task's folder |
/// | `write:src/**` | Files by glob. A relative one never reaches outside the task's folder |
/// | `tool:WebFetch` | Any other tool, by its exact name |
///
/// A command line is approved only if it is literal words, in parts joined by `&&`, `;` or `|`,
/// inside at most one `bash -lc` or the like, and every part is allowed. A path is judged after
/// following symbolic links, and a [protected](ProtectedPaths) one needs a rule that names it. A
/// grant answers the questions that the agent asks; it is not a sandbox.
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
    /// Where the worker's environment has moved its configuration.
    moved_configuration: Arc<[PathBuf]>,
    /// Whether the worker's files are out of sight, so that no path can be followed.
    is_remote: bool,
}

impl Grant {
    /// Reads the rules, and refuses the first that is malformed. There may be up to 4,096.
    pub fn new(rules: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, RuleError> {
        Ok(Self { rules: Rule::parse_all(rules, MOST_RULES)?, ..Self::default() })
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
            Request::Command { line, cwd } => self.allows_line(line, cwd.as_deref(), folder),
            Request::Write { paths } => {
                let protected = ProtectedPaths::of(folder).with(&*self.moved_configuration);
                let is_allowed = |path: &PathBuf| self.allows_path(path, folder, &protected);
                !self.is_remote && !paths.is_empty() && paths.iter().all(is_allowed)
            }
            Request::Tool { name, .. } => {
                let matches = |rule: &Rule| matches!(rule, Rule::Tool(tool) if tool == name);
                self.rules.iter().any(matches) && !self.exceptions.iter().any(matches)
            }
            Request::Other { .. } => false,
        }
    }

    /// The older name of [`allows`](Self::allows).
    #[deprecated = "renamed to `allows`"]
    pub fn names(&self, request: &Request, folder: impl AsRef<Path>) -> bool {
        self.allows(request, folder)
    }

    /// The same grant, for a worker that has these variables.
    pub(crate) fn for_environment(&self, environment: Vec<(OsString, OsString)>) -> Self {
        let moved_configuration = places::in_environment(environment).into();
        Self { moved_configuration, ..self.clone() }
    }

    /// The same grant, for a worker whose files may be out of sight.
    pub(crate) fn for_remote(self, is_remote: bool) -> Self {
        Self { is_remote, ..self }
    }

    pub(crate) fn has_write_rule(&self) -> bool {
        self.rules.iter().any(|rule| matches!(rule, Rule::Write { .. }))
    }

    /// Whether the rules allow a path within the task's folder, taken as it is written. This blocks.
    #[cfg(feature = "pipeline")]
    pub(crate) fn allows_relative_path(&self, path: &Path, protected: &ProtectedPaths) -> bool {
        self.allows_write(Some(path), None, &protected.names_needed(path))
    }

    fn allows_line(&self, line: &str, cwd: Option<&Path>, folder: &Path) -> bool {
        let Some(parts) = shell::split(line) else { return false };
        let is_named = |words: &Words| self.rules.iter().any(|rule| rule.is_command(words));
        let allows = |parts: Vec<Words>| {
            parts.iter().all(|words| self.allows_command(words))
                && match self.is_remote {
                    true => folders::stay_put(&parts, cwd, folder),
                    false => folders::stay_inside(&parts, cwd, folder, is_named),
                }
        };
        shell::inside_wrapper(&parts).is_some_and(allows) || allows(parts)
    }

    fn allows_command(&self, words: &Words) -> bool {
        // This is how codex wraps every command, so a rule for `bash` would otherwise allow all.
        let is_wrapper = shell::wrapped_script(words).is_some()
            && words[0].ends_with("bash")
            && words[1] == "-lc";
        !is_wrapper && self.rules.iter().any(|rule| rule.leads(words)) && !self.excepts(words)
    }

    fn excepts(&self, words: &Words) -> bool {
        let inner = shell::wrapped_script(words).and_then(shell::split).unwrap_or_default();
        let is_excepted = |words| self.exceptions.iter().any(|rule| rule.is_within(words));
        is_excepted(words) || inner.iter().any(is_excepted)
    }

    fn allows_path(&self, path: &Path, folder: &Path, protected: &ProtectedPaths) -> bool {
        let Some(place) = paths::locate(path, folder) else { return false };
        let mut needed = protected.names_needed(&place.absolute);
        if needed.is_empty() && protected.covers(path) {
            // A link within a protected folder leads to a file that is read in its place.
            needed.extend(place.absolute.file_name().map(protected::lowercase));
        }
        !paths::is_hard_link(&place.absolute)
            && self.allows_write(place.inside.as_deref(), Some(&place.absolute), &needed)
    }

    fn allows_write(
        &self,
        inside: Option<&Path>,
        absolute: Option<&Path>,
        names: &[String],
    ) -> bool {
        let matches = |rule: &Rule| rule.matches_path(inside, absolute);
        self.rules.iter().any(|rule| matches(rule) && rule.spells_out(names))
            && !self.exceptions.iter().any(matches)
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
