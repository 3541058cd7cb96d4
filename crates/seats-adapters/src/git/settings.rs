//! What lies in a repository's own folder and changes what git runs or shows. Everything here
//! blocks.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use seats_core::pipeline::Change;
use serde::{Deserialize, Serialize};

use super::files::{Entry, Hash, UNREAD, read_text};
use super::repository::{Repository, output, records};

/// Keys that everyday commands set, and that can neither run a program nor hide a change. `*` is
/// any subsection, and a bare section is all of it.
const HARMLESS: &str = "user.name user.email author committer advice color rerere \
    core.repositoryformatversion core.filemode core.logallrefupdates core.ignorecase \
    core.precomposeunicode core.symlinks core.autocrlf core.eol core.safecrlf core.quotepath \
    extensions.objectformat extensions.refstorage init.defaultbranch safe.directory \
    commit.gpgsign tag.gpgsign merge.conflictstyle pull.rebase pull.ff fetch.prune \
    push.default push.autosetupremote gc.auto maintenance.auto lfs.repositoryformatversion \
    branch.*.merge branch.*.rebase branch.*.description \
    branch.*.gh-merge-base branch.*.vscode-merge-base \
    remote.*.fetch remote.*.tagopt remote.*.gh-resolved remote.*.promisor \
    remote.*.partialclonefilter submodule.active submodule.*.active";

/// A new one is harmless, but a change sends the user's next push or pull elsewhere, or breaks it.
const HARMLESS_IF_NEW: [&str; 4] =
    ["remote.*.url", "submodule.*.url", "branch.*.remote", "core.bare"];

/// How deep to look for hooks and submodules within their folders.
const DEEPEST: u32 = 6;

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
        let names = ["hooks", "modules", "info/exclude", "info/attributes", "logs/refs/stash"];
        let [hooks, modules, excludes, attributes, stashes] = repository.git_paths(names)?;
        let config = repository.bytes(["config", "--list", "--show-scope", "-z"])?;
        reader.settings.is_sparse = reader.config(&config, "", folder != Path::new(""));

        // A hooks folder in the work tree goes by its own name, by which a grant would know it.
        let hooks = hooks.canonicalize().unwrap_or_default();
        let own_name =
            hooks.strip_prefix(top).ok().filter(|it| it.iter().all(|part| part != ".git"));
        let shown = own_name.map_or_else(|| folder.join(".git/hooks"), Path::to_owned);
        reader.hooks(&hooks, &shown, DEEPEST);
        reader.submodules(&modules, "/modules", DEEPEST)?;
        reader.hidden_files()?;
        reader.lines(&excludes, "/info/exclude");
        reader.lines(&attributes, "/info/attributes");
        reader.stashes(&stashes);
        // A `.git` file could be pointed at a copy, so that the real folder goes unwatched.
        reader.add("", None, repository.git_folder().as_os_str().as_bytes(), Counts::IfChanged);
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

    /// Takes what `git config` has listed for the folder `within` this one, but not the user's own
    /// settings. Returns whether they make a sparse checkout.
    fn config(&mut self, listed: &[u8], within: &str, is_embedded: bool) -> bool {
        let fields: Vec<_> = records(listed, 0).map(|field| field.to_string_lossy()).collect();
        let mut values = BTreeMap::<&str, Vec<&str>>::new();
        for [scope, setting] in fields.as_chunks().0 {
            if scope == "local" || scope == "worktree" || !within.is_empty() {
                let (key, value) = setting.split_once('\n').unwrap_or((setting, "true"));
                values.entry(key).or_default().push(value);
            }
        }
        let sparse = values.get("core.sparsecheckout").and_then(|values| values.last());
        let is_sparse = sparse == Some(&"true");
        for (key, values) in values {
            let (section, rest) = key.split_once('.').unwrap_or((key, ""));
            let general = match rest.rsplit_once('.') {
                Some((_, name)) => format!("{section}.*.{name}"),
                None => key.to_owned(),
            };
            // git sets this one for each submodule that it checks out.
            let may_be_new =
                HARMLESS_IF_NEW.contains(&&*general) || is_embedded && key == "core.worktree";
            let counts = if may_be_new { Counts::IfChanged } else { Counts::Always };
            if !HARMLESS.split_whitespace().any(|it| it == general || it == section) {
                let (file, value) = (format!("{within}/config"), values.join("\0"));
                self.add(&file, Some(key.to_owned()), value.as_bytes(), counts);
            }
        }
        is_sparse
    }

    /// Links are followed, as they are when a hook runs, and so are folders, which a hook may read.
    fn hooks(&mut self, folder: &Path, shown: &Path, depth: u32) {
        for hook in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, shown) = (hook.path(), shown.join(hook.file_name()));
            let is_inert = path.extension().is_some_and(|it| it == "sample" || it == "pyc");
            let Some(file) = path.metadata().ok().filter(|_| !is_inert) else { continue };
            if file.is_file() {
                let Entry { stat, content } = Entry::read(&path, &file, Hash::Sha1);
                self.settings.all.push(Setting {
                    path: shown.to_string_lossy().into_owned(),
                    detail: None,
                    digest: if content == UNREAD { stat } else { content },
                    counts: Counts::Always,
                });
            } else if depth > 0 && !path.is_symlink() && shown.iter().any(|part| part == ".git") {
                self.hooks(&path, &shown, depth - 1);
            }
        }
    }

    /// git keeps a submodule's hooks and settings even while it is not checked out.
    fn submodules(&mut self, folder: &Path, shown: &str, depth: u32) -> io::Result<()> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|_| depth > 0);
        for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
            let (path, shown) = (entry.path(), format!("{shown}/{}", entry.file_name().display()));
            if !path.join("config").is_file() {
                self.submodules(&path, &shown, depth - 1)?;
                continue;
            }
            let mut list = self.repository.command()?;
            list.args(["config", "--list", "--show-scope", "-z", "--includes", "--file"]);
            self.config(&output(list.arg(path.join("config")))?, &shown, true);
            self.hooks(&path.join("hooks"), format!("{}{shown}/hooks", self.git).as_ref(), DEEPEST);
            self.submodules(&path.join("modules"), &format!("{shown}/modules"), depth - 1)?;
        }
        Ok(())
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
