//! Tells whether a file is as it was. Everything here blocks.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use sha1::Sha1;
use sha2::{Digest, Sha256};

/// The content of a file that was not read. Only its stat can show that it is as it was.
pub(super) const UNREAD: &str = "unread";

/// A larger file is not read, since it may be sparse and take days.
const LARGEST_READ: u64 = 1 << 30;
const LARGEST_TEXT: u64 = 16 << 20;

/// What a snapshot knows of one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    /// Empty if the content was taken from a commit, where line endings may differ.
    pub(super) stat: String,
    /// A mode and an object id, as in a tree of git's, or [`UNREAD`].
    pub(super) content: String,
}

/// How a repository names its objects.
#[derive(Debug, Clone, Copy)]
pub(super) enum Hash {
    Sha1,
    Sha256,
}

impl Hash {
    pub(super) fn of_id(id: &str) -> Self {
        if id.len() == 64 { Self::Sha256 } else { Self::Sha1 }
    }

    pub(super) fn blob_id(self, bytes: &[u8]) -> String {
        self.streamed_blob_id(bytes, bytes.len() as u64).unwrap_or_default()
    }

    fn streamed_blob_id(self, bytes: impl Read, length: u64) -> io::Result<String> {
        let header = format!("blob {length}\0");
        let blob = header.as_bytes().chain(bytes.take(length));
        match self {
            Self::Sha1 => digest::<Sha1>(blob),
            Self::Sha256 => digest::<Sha256>(blob),
        }
    }
}

impl Entry {
    pub(super) fn read(path: &Path, file: &Metadata, hash: Hash) -> Self {
        // Asked first, since reading takes time in which the file could settle.
        let stat = if has_settled(file) { stat(file) } else { format!("{} recent", file.len()) };
        match content(path, file, hash) {
            Ok(content) => Self { stat, content },
            Err(_) => Self::unread(file),
        }
    }

    pub(super) fn unread(file: &Metadata) -> Self {
        Self { stat: stat(file), content: UNREAD.to_owned() }
    }

    pub(super) fn committed(content: String) -> Self {
        Self { stat: String::new(), content }
    }

    /// Whether a file whose stat has changed still has this content. It is read only if it may.
    ///
    /// Where git `checks_out_crlf`, it may have put the file back with other line endings.
    pub(super) fn still_describes(
        &self,
        path: &Path,
        file: &Metadata,
        checks_out_crlf: bool,
    ) -> bool {
        let Some(id) = self.content.strip_prefix(mode(file)).map(str::trim_start) else {
            return false;
        };
        match self.stat.split_once(' ') {
            Some((length, _)) if !checks_out_crlf => {
                length == file.len().to_string() && has_id(path, file, id)
            }
            _ => is_stored_as(path, file, id),
        }
    }
}

/// It changes with every write, since no program can set the time of a file's last status change.
pub(super) fn stat(file: &Metadata) -> String {
    let (length, inode, mode) = (file.len(), file.ino(), file.mode());
    format!("{length} {inode} {mode} {} {}.{}", file.mtime(), file.ctime(), file.ctime_nsec())
}

/// Whether another write would change its stat. Within one tick of the file system's clock, it may
/// not.
pub(super) fn has_settled(file: &Metadata) -> bool {
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 50 });
    let changed = Duration::from_secs(file.ctime().unsigned_abs())
        + Duration::from_nanos(file.ctime_nsec().unsigned_abs());
    SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.abs_diff(changed) > tick)
}

/// Whether `git add` could have made the blob `id` of this file: as it is, with LF for CRLF, or as a
/// pointer of Git LFS. Any other filter would have to be run.
pub(super) fn is_stored_as(path: &Path, file: &Metadata, id: &str) -> bool {
    let hash = Hash::of_id(id);
    let with_line_feeds = || {
        let text = String::from_utf8(read_small(path)?).ok()?;
        Some(hash.blob_id(text.replace("\r\n", "\n").as_bytes()))
    };
    let as_pointer = || {
        let (oid, size) = (digest::<Sha256>(open(path).ok()?).ok()?, file.len());
        let version = "https://git-lfs.github.com/spec/v1";
        Some(hash.blob_id(format!("version {version}\noid sha256:{oid}\nsize {size}\n").as_bytes()))
    };
    has_id(path, file, id)
        || file.is_file() && with_line_feeds().is_some_and(|it| it == id)
        || file.is_file() && as_pointer().is_some_and(|it| it == id)
}

/// A plain file of up to 16 MiB, or `None`.
pub(super) fn read_small(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path).ok()?.take(LARGEST_TEXT + 1).read_to_end(&mut bytes).ok()?;
    (bytes.len() as u64 <= LARGEST_TEXT).then_some(bytes)
}

/// The same as text, which is empty if there is none.
pub(super) fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&read_small(path).unwrap_or_default()).into_owned()
}

/// Refuses all but a plain file that is not too large, and does not wait on a pipe.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let about = file.metadata()?;
    match about.is_file() && about.len() <= LARGEST_READ {
        true => Ok(file),
        false => Err(io::ErrorKind::InvalidInput.into()),
    }
}

fn has_id(path: &Path, file: &Metadata, id: &str) -> bool {
    content(path, file, Hash::of_id(id)).is_ok_and(|content| content.ends_with(id))
}

fn content(path: &Path, file: &Metadata, hash: Hash) -> io::Result<String> {
    let id = match file.is_symlink() {
        true => hash.blob_id(fs::read_link(path)?.as_os_str().as_bytes()),
        false => hash.streamed_blob_id(open(path)?, file.len())?,
    };
    Ok(format!("{} {id}", mode(file)))
}

pub(super) fn mode(file: &Metadata) -> &'static str {
    match file.mode() & 0o100 {
        _ if file.is_symlink() => "120000",
        0 => "100644",
        _ => "100755",
    }
}

fn digest<D: Digest + io::Write>(mut bytes: impl Read) -> io::Result<String> {
    let mut hasher = D::new();
    io::copy(&mut bytes, &mut hasher)?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
