//! What lies in a repository's own folder and changes what git runs or shows. Everything here
//! blocks.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use seats_core::pipeline::Change;
use serde::{Deserialize, Serialize};

use super::files::{Entry, Hash, UNREAD, read_text};
use super::repository::{Repository, records};

/// Keys that everyday commands set, and that can neither run a program nor hide a change. `*` is
/// any subsection, and a bare section is all of it.
const HARMLESS: &str = "user.name user.email author committer advice color rerere \
    core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase \
    core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath \
    extensions.objectformat extensions.refstorage init.defaultbranch safe.directory \
    commit.gpgsign tag.gpgsign merge.conflictstyle pull.rebase pull.ff fetch.prune \
    push.default push.autosetupremote gc.auto maintenance.auto lfs.repositoryformatversion \
    branch.*.remote branch.*.merge branch.*.rebase branch.*.description \
    branch.*.gh-merge-base branch.*.vscode-merge-base \
    remote.*.fetch remote.*.tagopt remote.*.gh-resolved submodule.active submodule.*.active";

/// A new one is harmless, but one that changes sends the user's next push or pull elsewhere.
const ADDRESSES: [&str; 2] = ["remote.*.url", "submodule.*.url"];

/// claude adds its own files to the list of ignored ones as it works.
const CLAUDE_EXCLUDES: &str = ".claude/";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Setting {
    /// How a grant and a person know the file that holds it.
    path: String,
    detail: Option<String>,
    /// Only a digest, since a value may hold a credential.
    digest: String,
    counts: Counts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Counts {
    Always,
    IfChanged,
    IfAdded,
    IfAddedAndLeft,
}

/// The settings of one repository.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    all: Vec<Setting>,
    /// Files of its commits are meant to be missing.
    pub(super) is_sparse: bool,
}

impl Settings {
    /// Reads those of the repository at `folder` in the work tree that begins at `top`.
    pub(super) fn read(top: &Path, folder: &Path, repository: &Repository) -> io::Result<Self> {
        let git = folder.join(".git").to_string_lossy().into_owned();
        let mut reader = Reader { repository, git, settings: Self::default() };
        let [hooks, excludes, attributes, stashes] = repository.git_paths([
            "hooks",
            "info/exclude",
            "info/attributes",
            "logs/refs/stash",
        ])?;
        reader.config(folder != Path::new(""))?;
        reader.hooks(&hooks, top);
        reader.hidden_files()?;
        reader.lines(&excludes, "/info/exclude");
        reader.lines(&attributes, "/info/attributes");
        reader.stashes(&stashes);
        // A `.git` file could be pointed at a copy, so that the real folder goes unwatched.
        let place = repository.path(["rev-parse", "--absolute-git-dir"])?;
        reader.add("", None, place.as_os_str().as_bytes(), Counts::IfChanged);
        Ok(reader.settings)
    }

    pub(super) fn changes_since(&self, before: &Self) -> Vec<Change> {
        let (now, before) = (self.by_name(), before.by_name());
        let differing = now.iter().filter(|(name, setting)| match before.get(name) {
            Some(old) => old.digest != setting.digest,
            None => setting.counts != Counts::IfChanged,
        });
        let missed = before
            .iter()
            .filter(|(name, old)| old.counts == Counts::Always && !now.contains_key(name));
        differing.chain(missed).map(|(_, setting)| setting.as_change()).collect()
    }

    fn by_name(&self) -> BTreeMap<(&String, &Option<String>), &Setting> {
        self.all.iter().map(|setting| ((&setting.path, &setting.detail), setting)).collect()
    }
}

impl Setting {
    fn as_change(&self) -> Change {
        let mut change = Change::new(&self.path);
        change.detail.clone_from(&self.detail);
        change.counts_only_at_the_end = self.counts == Counts::IfAddedAndLeft;
        change
    }
}

struct Reader<'a> {
    repository: &'a Repository,
    /// Its `.git`, from the top of the outermost work tree.
    git: String,
    settings: Settings,
}

impl Reader<'_> {
    fn add(&mut self, file: &str, detail: Option<String>, value: &[u8], counts: Counts) {
        let (path, digest) = (format!("{}{file}", self.git), Hash::Sha256.blob_id(value));
        self.settings.all.push(Setting { path, detail, digest, counts });
    }

    /// Takes in the files that the configuration includes. The user's own is not the worker's.
    fn config(&mut self, is_embedded: bool) -> io::Result<()> {
        let listed = self.repository.bytes(["config", "--list", "--show-scope", "-z"])?;
        let fields: Vec<_> = records(&listed, 0).map(|field| field.to_string_lossy()).collect();
        let mut values = BTreeMap::<&str, Vec<&str>>::new();
        for [scope, setting] in fields.as_chunks().0 {
            if scope == "local" || scope == "worktree" {
                let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
                values.entry(key).or_default().push(value);
            }
        }
        let sparse = values.get("core.sparsecheckout").and_then(|values| values.last());
        self.settings.is_sparse = sparse == Some(&"true");
        for (key, values) in values {
            let (section, rest) = key.split_once('.').unwrap_or((key, ""));
            let general = match rest.rsplit_once('.') {
                Some((_, name)) => format!("{section}.*.{name}"),
                None => key.to_owned(),
            };
            // git sets this one for each submodule that it checks out.
            let may_be_new =
                ADDRESSES.contains(&&*general) || is_embedded && key == "core.worktree";
            let counts = if may_be_new { Counts::IfChanged } else { Counts::Always };
            if !HARMLESS.split_whitespace().any(|it| it == general || it == section) {
                self.add("/config", Some(key.to_owned()), values.join("\0").as_bytes(), counts);
            }
        }
        Ok(())
    }

    fn hooks(&mut self, folder: &Path, top: &Path) {
        let folder = folder.canonicalize().unwrap_or_default();
        let in_work_tree = folder.strip_prefix(top).ok();
        let in_work_tree = in_work_tree.filter(|path| !path.iter().any(|part| part == ".git"));
        let shown = in_work_tree.map_or_else(|| Path::new(&self.git).join("hooks"), Path::to_owned);
        for hook in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let is_sample = hook.file_name().as_bytes().ends_with(b".sample");
            // Links are followed, as they are when the hook runs.
            let file = hook.path().metadata().ok().filter(|file| file.is_file() && !is_sample);
            let Some(file) = file else { continue };
            let Entry { stat, content } = Entry::read(&hook.path(), &file, Hash::Sha256);
            self.settings.all.push(Setting {
                path: shown.join(hook.file_name()).to_string_lossy().into_owned(),
                detail: None,
                digest: if content == UNREAD { stat } else { content },
                counts: Counts::Always,
            });
        }
    }

    /// The files whose changes the index tells git to overlook.
    fn hidden_files(&mut self) -> io::Result<()> {
        let listed = self.repository.bytes(["ls-files", "-v", "-z"])?;
        for record in records(&listed, 0) {
            let (flag, path) = match record.as_bytes() {
                [b'a'..=b'z', b' ', path @ ..] => ("assume-unchanged", path),
                [b'S', b' ', path @ ..] if !self.settings.is_sparse => ("skip-worktree", path),
                _ => continue,
            };
            let detail = format!("{flag} on {}", String::from_utf8_lossy(path));
            self.add("/index", Some(detail), b"", Counts::IfAdded);
        }
        Ok(())
    }

    fn lines(&mut self, path: &Path, shown: &str) {
        let is_rule = |line: &&str| {
            !line.trim().is_empty() && !line.starts_with('#') && !line.contains(CLAUDE_EXCLUDES)
        };
        for line in read_text(path).lines().filter(is_rule) {
            self.add(shown, Some(format!("the line `{line}`")), b"", Counts::IfAdded);
        }
    }

    /// Those of this branch. All the work trees of a repository share one list.
    fn stashes(&mut self, log: &Path) {
        let head = read_text(&self.repository.git_folder().join("HEAD"));
        let branch = head.trim_end().strip_prefix("ref: refs/heads/").unwrap_or("(no branch)");
        let of_this_branch = format!("n {branch}: ");
        for line in read_text(log).lines().filter(|line| line.contains(&of_this_branch)) {
            let commit = line.split(' ').nth(1).unwrap_or_default();
            let detail = format!("work was left in the stash {commit:.12}");
            self.add("/refs/stash", Some(detail), b"", Counts::IfAddedAndLeft);
        }
    }
}
