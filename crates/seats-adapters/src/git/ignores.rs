//! git's ignore rules, which a snapshot keeps so that a worker's new ones hide nothing.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::{env, io};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::files::read_text;
use super::repository::Repository;

/// The rules of each folder that has any.
pub(super) type Rules = BTreeMap<String, FolderRules>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct FolderRules {
    lines: String,
    /// The rules of the folders above do not reach into it.
    begins_repository: bool,
}

pub(super) struct Ignores {
    /// The work tree from which to read the folders that `rules` lacks.
    source: Option<PathBuf>,
    rules: Rules,
    compiled: HashMap<String, Gitignore>,
}

impl Ignores {
    /// The `.gitignore` files that are in the work tree now.
    pub(super) fn current(top: &Path) -> Self {
        Self { source: Some(top.to_owned()), ..Self::kept(Rules::new()) }
    }

    pub(super) fn kept(rules: Rules) -> Self {
        Self { source: None, rules, compiled: HashMap::new() }
    }

    /// Adds the user's and the repository's own lists, for the repository at `folder`.
    pub(super) fn add_repository(&mut self, folder: &Path, it: &Repository) -> io::Result<()> {
        if self.source.is_none() {
            return Ok(());
        }
        let users = it.path(["config", "--path", "core.excludesFile"]).ok().or_else(default_list);
        let [own] = it.git_paths(["info/exclude"])?;
        // Of two rules that match, the later one holds.
        let lists = users.into_iter().chain([own, it.top().join(".gitignore")]);
        let lines = lists.map(|list| read_text(&list) + "\n").collect();
        let rules = FolderRules { lines, begins_repository: true };
        self.rules.insert(folder.to_string_lossy().into_owned(), rules);
        Ok(())
    }

    /// Whether a rule ignores the path itself. The folders above it are not judged.
    pub(super) fn ignores(&mut self, path: &Path, is_folder: bool) -> bool {
        for folder in path.ancestors().skip(1) {
            let key = folder.to_string_lossy();
            if let Some(top) = self.source.as_ref().filter(|_| !self.rules.contains_key(&*key)) {
                let lines = read_text(&top.join(folder).join(".gitignore"));
                self.rules.insert(key.to_string(), FolderRules { lines, ..FolderRules::default() });
            }
            let Some(rules) = self.rules.get(&*key) else { continue };
            let compiled = self.compiled.entry(key.into_owned()).or_insert_with(|| compile(rules));
            let verdict = compiled.matched(path.strip_prefix(folder).unwrap_or(path), is_folder);
            if !verdict.is_none() || rules.begins_repository {
                return verdict.is_ignore();
            }
        }
        false
    }

    /// All that has been read.
    pub(super) fn into_rules(mut self) -> Rules {
        self.rules.retain(|_, rules| !rules.lines.is_empty());
        self.rules
    }
}

/// Like git, this passes over a line that it cannot use.
fn compile(rules: &FolderRules) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in rules.lines.lines() {
        // To git, braces are letters like any other.
        let line =
            line.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
        builder.add_line(None, line.trim_start_matches('\u{feff}')).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn default_list() -> Option<PathBuf> {
    let named = env::var_os("XDG_CONFIG_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    Some(named.or_else(|| Some(env::home_dir()?.join(".config")))?.join("git/ignore"))
}
