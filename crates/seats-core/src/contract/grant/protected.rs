//! The files through which a write becomes a command or a permission.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::places;

/// Files and folders that are protected at any depth, and in any case, since macOS ignores case.
const NAMES: [&str; 39] = [
    // git, and what its hooks are commonly told to run
    ".git",
    ".gitconfig",
    ".gitmodules",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    ".lefthook",
    ".lefthook.yml",
    ".lefthook.yaml",
    "lefthook.yml",
    "lefthook.yaml",
    "lefthook.toml",
    "lefthook.json",
    "lefthook-local.yml",
    // codex
    ".codex",
    ".codex-plugin",
    ".agents",
    // claude
    ".claude",
    ".claude-plugin",
    ".claude.json",
    ".mcp.json",
    // gemini, qwen and opencode
    ".gemini",
    ".qwen",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    // What the agents' shells and searches read first
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_logout",
    ".bash_aliases",
    ".zshenv",
    ".zprofile",
    ".zshrc",
    ".zlogin",
    ".zlogout",
    ".envrc",
    ".ripgreprc",
];

/// What claude and its hooks write within `.claude` as they work. None of it is configuration.
const CLAUDE_OUTPUT: [&str; 5] =
    ["worktrees", "plans", "agent-memory", "agent-memory-local", "logs"];
const CLAUDE_OUTPUT_EXTENSIONS: [&str; 3] = ["lock", "log", "jsonl"];

/// The configuration, hooks, settings and MCP definitions of git, the agents and the shell, as seen
/// from one folder. A [`Grant`](crate::Grant) allows a write to one only by a rule that names it.
///
/// ```
/// # use seats_core::ProtectedPaths;
/// let protected = ProtectedPaths::of(".");
/// assert!(protected.covers("vendor/lib/.git/config") && protected.covers(".mcp.json"));
/// assert!(!protected.covers("src/git.rs"));
/// ```
#[derive(Debug, Clone)]
pub struct ProtectedPaths {
    folder: PathBuf,
    /// Protected under a name of their own: what links, git's settings and variables lead to.
    places: Vec<PathBuf>,
}

impl ProtectedPaths {
    /// Looks for links and git settings in `folder` and above it, and so blocks.
    pub fn of(folder: impl AsRef<Path>) -> Self {
        let folder = folder.as_ref().canonicalize().unwrap_or_else(|_| folder.as_ref().into());
        let places: Vec<_> =
            folder.ancestors().flat_map(|it| places::seen_from(it, &NAMES)).collect();
        Self { folder, places: Vec::new() }.with(places)
    }

    /// Also protects these paths, which start at the folder.
    pub(super) fn with(mut self, places: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        let places: Vec<_> = places.into_iter().map(|it| real_path(self.folder.join(it))).collect();
        // Whoever chose the task's folder has named all that lies above it.
        self.places.extend(places.into_iter().filter(|place| !self.folder.starts_with(place)));
        self
    }

    /// Whether `path`, which starts at the folder, is protected or lies in a folder that is. This
    /// reads no file.
    pub fn covers(&self, path: impl AsRef<Path>) -> bool {
        let path = self.folder.join(path);
        !protected_names(self.below_folder(&path)).is_empty() || self.place_of(&path).is_some()
    }

    /// The names that a rule must spell out to allow a write to `path`. This blocks.
    pub(crate) fn names_needed(&self, path: &Path) -> Vec<String> {
        let path = self.folder.join(path);
        let names = protected_names(self.below_folder(&path));
        if !names.is_empty() {
            return names;
        }
        let below_folder = path.ancestors().take_while(|above| !self.folder.starts_with(above));
        let git_folder = below_folder.filter(|above| is_git_folder(above)).last();
        // A `HEAD` makes a repository of its folder, whose `config` git would then obey.
        let is_head = |name: &OsStr| {
            name == "HEAD" || cfg!(target_os = "macos") && name.eq_ignore_ascii_case("HEAD")
        };
        let head = path.file_name().filter(|name| is_head(name));
        let place = self.place_of(&path).or(git_folder).and_then(Path::file_name);
        place.or(head).map(lowercase).into_iter().collect()
    }

    fn place_of(&self, path: &Path) -> Option<&Path> {
        self.places.iter().map(PathBuf::as_path).find(|place| path.starts_with(place))
    }

    fn below_folder<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.folder).unwrap_or(path)
    }
}

pub(super) fn lowercase(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

fn protected_names(path: &Path) -> Vec<String> {
    let parts: Vec<_> = path.iter().map(lowercase).collect();
    let is_log =
        path.extension().is_some_and(|it| CLAUDE_OUTPUT_EXTENSIONS.iter().any(|e| it == *e));
    let is_protected = |(index, name): &(usize, &String)| match name.as_str() {
        ".claude" => {
            !is_log && parts.get(index + 1).is_none_or(|next| !CLAUDE_OUTPUT.contains(&&**next))
        }
        "git" => *index > 0 && parts[index - 1] == ".config",
        name => NAMES.contains(&name),
    };
    parts.iter().enumerate().filter(is_protected).map(|(_, name)| name.clone()).collect()
}

/// Where a path leads, or would once its file is made.
fn real_path(path: PathBuf) -> PathBuf {
    let path = path.read_link().map_or(path.clone(), |target| path.with_file_name(target));
    let through_ancestor = |ancestor: &Path| {
        let mut real = ancestor.canonicalize().ok()?;
        real.extend(path.strip_prefix(ancestor).ok()?);
        Some(real)
    };
    path.ancestors().find_map(through_ancestor).unwrap_or_default()
}

/// A bare repository, or the folder that a `.git` file points to.
fn is_git_folder(folder: &Path) -> bool {
    folder.join("HEAD").is_file() && ["refs", "commondir"].iter().any(|it| folder.join(it).exists())
}
