//! The state of a work tree when a phase began, and how it is stored. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use seats_core::ProtectedPaths;
use serde::{Deserialize, Serialize};

use super::commits;
use super::files::{self, Entry, Hash, UNREAD};
use super::ignores::{Ignores, Rules};
use super::listing::{Listing, Walk};
use super::repository::{Repository, records};
use super::settings::Settings;

/// Begins the name of each snapshot's folder, which is its token.
pub(super) const PREFIX: &str = "snapshot-";

/// The content of a folder that is not ignored.
pub(super) const FOLDER: &str = "folder";

const ABOUT_FILE: &str = "about.json";
const ENTRIES_FILE: &str = "entries";
const COMMIT_FILE: &str = "commit";

/// Which files are read, so that one that is touched or put back does not count as changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Exactness {
    AllFiles,
    ProtectedFiles,
}

pub(super) type Entries = HashMap<OsString, Entry>;

pub(super) struct Snapshot {
    pub(super) about: About,
    pub(super) entries: Entries,
    /// The files of `about.head`, which git may prune once it is amended. Loading leaves it empty.
    pub(super) commit: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct About {
    pub(super) head: String,
    pub(super) branch: String,
    /// Whether git gives CRLF line endings to a file that it puts back.
    pub(super) checks_out_crlf: bool,
    pub(super) ignores: Rules,
    /// The protected files that git ignores, and that `git clean` may therefore remove.
    pub(super) ignored: BTreeSet<String>,
    /// Where the index differed from `head`, with its content there.
    pub(super) staged: BTreeMap<String, Option<String>>,
    /// By the folder of each repository.
    pub(super) settings: BTreeMap<String, Settings>,
    /// The content that each submodule would have, if it were checked out.
    pub(super) absent_submodules: BTreeMap<String, String>,
    /// The lengths of the other two files, which show whether they are whole.
    lengths: [usize; 2],
}

impl About {
    /// Whether files of the work tree's own commits are meant to be missing.
    pub(super) fn is_sparse(&self) -> bool {
        self.settings.get("").is_some_and(|settings| settings.is_sparse)
    }
}

impl Snapshot {
    pub(super) fn take(
        repository: &Repository,
        snapshots: &Path,
        exactness: Exactness,
    ) -> io::Result<Self> {
        let (top, head) = (repository.top(), repository.resolve("HEAD")?);
        let (protected, mut ignores) = (ProtectedPaths::of(top), Ignores::current(top));
        let walk =
            Walk { repository, protected: &protected, ignores: &mut ignores, is_known: &|_| false };
        let Listing { files, ignored, folders, repositories } = walk.list()?;

        let mut files: HashMap<_, _> = files.into_iter().collect();
        let mut ignored: BTreeSet<_> = ignored.iter().map(text).collect();
        let mut settings = BTreeMap::new();
        for (folder, repository) in &repositories {
            settings.insert(text(folder), Settings::read(top, folder, repository)?);
            // No rule ignores a file that is tracked.
            for path in records(&repository.bytes(["ls-files", "-z"])?, 0) {
                let path = folder.join(path).into_os_string();
                ignored.remove(&*path.to_string_lossy());
                if !files.contains_key(&path) {
                    let file = top.join(&path).symlink_metadata().ok().filter(|it| !it.is_dir());
                    files.extend(file.map(|file| (path, file)));
                }
            }
        }

        // Any folder with a `HEAD` may be a bare repository.
        let heads = files.keys().map(Path::new).filter(|path| path.ends_with("HEAD"));
        let bare: Vec<_> = heads.filter_map(Path::parent).collect();
        let is_read = |path: &Path| {
            exactness == Exactness::AllFiles
                || protected.covers(path)
                || bare.iter().any(|folder| path.starts_with(folder))
        };
        let mut entries = read_files(top, &files, is_read, Hash::of_id(&head), snapshots);
        for folder in folders {
            // One that cannot be read is among the files.
            entries.entry(folder).or_insert_with(|| Entry::committed(FOLDER.into()));
        }
        for (folder, embedded) in repositories.iter().skip(1) {
            entries
                .insert(folder.into(), Entry::committed(commits::content_of_repository(embedded)));
        }

        let (commit, index) = (commits::list(repository, &head)?, commits::index(repository)?);
        let (committed, index) = (commits::contents(&commit), commits::contents(&index));
        let about = About {
            head,
            branch: repository.branch()?,
            checks_out_crlf: files::read_text(&top.join(".gitattributes")).contains("eol=crlf")
                || repository
                    .text(["config", "--bool", "core.autocrlf"])
                    .is_ok_and(|it| it == "true"),
            ignores: ignores.into_rules(),
            ignored,
            staged: commits::differences(&committed, &index)
                .map(|path| (text(path), index.get(path).cloned()))
                .collect(),
            absent_submodules: commits::submodules(&commit)
                .map(|(path, content)| (text(path), content))
                .filter(|(path, _)| !settings.contains_key(path))
                .collect(),
            settings,
            lengths: [0; 2],
        };
        Ok(Self { about, entries, commit })
    }

    /// Returns its token. It must outlive a power cut, as the journal that names it does.
    pub(super) fn save(mut self, snapshots: &Path) -> io::Result<String> {
        let mut entries = Vec::new();
        for (path, Entry { stat, content }) in &self.entries {
            for field in [path.as_bytes(), stat.as_bytes(), content.as_bytes()] {
                entries.extend_from_slice(field);
                entries.push(0);
            }
        }
        self.about.lengths = [entries.len(), self.commit.len()];
        let about = serde_json::to_vec(&self.about)?;

        fs::create_dir_all(snapshots)?;
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(snapshots)?;
        for (name, bytes) in
            [(ENTRIES_FILE, entries), (COMMIT_FILE, self.commit), (ABOUT_FILE, about)]
        {
            let mut file = File::create(folder.path().join(name))?;
            file.write_all(&bytes)?;
            file.sync_all()?;
        }
        File::open(folder.path())?.sync_all()?;
        File::open(snapshots)?.sync_all()?;
        Ok(folder.keep().file_name().unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(super) fn load(folder: &Path) -> io::Result<Self> {
        let about: About =
            serde_json::from_slice(&read(folder, ABOUT_FILE)?).map_err(|_| lost())?;
        let bytes = read_whole(folder, ENTRIES_FILE, about.lengths[0])?;
        let fields: Vec<_> = records(&bytes, 0).collect();
        let entry = |[path, stat, content]: &[&OsStr; 3]| {
            (path.into(), Entry { stat: text(stat), content: text(content) })
        };
        let entries = fields.as_chunks().0.iter().map(entry).collect();
        Ok(Self { about, entries, commit: Vec::new() })
    }

    /// What loading left out, which is needed only when `HEAD` has moved.
    pub(super) fn load_commit(&self, folder: &Path) -> io::Result<Vec<u8>> {
        read_whole(folder, COMMIT_FILE, self.about.lengths[1])
    }
}

pub(super) fn lost() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the snapshot is lost or damaged")
}

fn read(folder: &Path, name: &str) -> io::Result<Vec<u8>> {
    fs::read(folder.join(name))
        .map_err(|error| if error.kind() == ErrorKind::NotFound { lost() } else { error })
}

fn read_whole(folder: &Path, name: &str, length: usize) -> io::Result<Vec<u8>> {
    Some(read(folder, name)?).filter(|bytes| bytes.len() == length).ok_or_else(lost)
}

fn text(path: impl AsRef<OsStr>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

/// The last snapshot spares this one from reading the files that have not changed since.
fn read_files(
    top: &Path,
    files: &HashMap<OsString, Metadata>,
    is_read: impl Fn(&Path) -> bool,
    hash: Hash,
    snapshots: &Path,
) -> Entries {
    let mut earlier = latest_entries(snapshots);
    let mut entry = |path: &OsString, file| {
        let is_current = |it: &Entry| it.content != UNREAD && it.stat == files::stat(file);
        match earlier.remove(path).filter(is_current) {
            Some(entry) => entry,
            None if is_read(path.as_ref()) => Entry::read(&top.join(path), file, hash),
            None => Entry::unread(file),
        }
    };
    files.iter().map(|(path, file)| (path.clone(), entry(path, file))).collect()
}

fn latest_entries(snapshots: &Path) -> Entries {
    let all = fs::read_dir(snapshots).into_iter().flatten().flatten();
    let latest = all
        .filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()))
        .max_by_key(|entry| entry.metadata().and_then(|about| about.modified()).ok());
    latest.and_then(|it| Snapshot::load(&it.path()).ok()).map(|it| it.entries).unwrap_or_default()
}
