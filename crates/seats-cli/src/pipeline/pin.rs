//! Keeps a worker from giving itself orders through a pipeline file that lies in its work tree.
//!
//! Each tick reads the file again, and an edit could name any command, or another journal. So while
//! a worker may be running, a copy of the file is kept in a place that the file has no say in.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use seats_adapters::{FileError, TomlFile};
use seats_core::state_folder;
use sha2::{Digest, Sha256};

use crate::mistake::Mistake;

pub(super) struct Pin {
    file: PathBuf,
    /// One for each way to spell the path, since a worker can change where a link leads. A user
    /// with no home has none.
    copies: Vec<PathBuf>,
}

impl Pin {
    pub(super) fn of(file: &Path) -> Self {
        let given = path::absolute(file).unwrap_or_default();
        let in_real_folder = || Some(given.parent()?.canonicalize().ok()?.join(given.file_name()?));
        let copy = |spelling: PathBuf| {
            let name = Sha256::digest(spelling.as_os_str().as_encoded_bytes());
            Some(state_folder()?.join(format!("pipelines/files/{name:.32x}.toml")))
        };
        let spellings = [Some(given.clone()), in_real_folder(), given.canonicalize().ok()];
        let mut copies: Vec<_> = spellings.into_iter().flatten().filter_map(copy).collect();
        copies.dedup();
        Self { file: file.to_owned(), copies }
    }

    /// The file, unless it is not the pinned one.
    pub(super) async fn read_unedited(&self) -> Result<TomlFile, Mistake> {
        let (read, file) = (TomlFile::read(&self.file).await, self.file.display());
        match self.differing_copy(&read) {
            None => Ok(read?),
            Some(copy) => Err(format!(
                "{file}: it was edited or removed while the worker could write to it; restore it \
                 from `{}`, or check the edit and `resume` to accept it",
                copy.display()
            ))?,
        }
    }

    /// The file as the worker that may be running was started from it.
    pub(super) async fn read_as_pinned(&self) -> Result<TomlFile, Mistake> {
        Ok(match self.pinned().next() {
            Some((_, text)) => TomlFile::from_text(path::absolute(&self.file)?, text),
            None => TomlFile::read(&self.file).await?,
        })
    }

    /// For before a worker starts that could reach the file.
    pub(super) fn set(&self, text: &str) -> io::Result<()> {
        for copy in self.copies.iter().filter(|copy| !copy.exists()) {
            let folder = copy.parent().unwrap_or(copy);
            DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
            // By a rename, so that a tick beside this one never reads half of it.
            let draft = copy.with_extension(std::process::id().to_string());
            fs::write(&draft, text)?;
            fs::rename(draft, copy)?;
        }
        Ok(())
    }

    /// Takes this text for the file, on a person's word. Says whether that is an edit.
    pub(super) fn accept(&self, text: &str) -> io::Result<bool> {
        let is_edited = self.pinned().any(|(_, pinned)| pinned != text);
        if is_edited {
            self.remove()?;
            self.set(text)?;
        }
        Ok(is_edited)
    }

    /// For once the worker is gone. If it left the file alone, any later edit is a person's.
    pub(super) async fn release(&self) -> io::Result<()> {
        match self.differing_copy(&TomlFile::read(&self.file).await) {
            None => self.remove(),
            Some(_) => Ok(()),
        }
    }

    fn differing_copy(&self, read: &Result<TomlFile, FileError>) -> Option<&PathBuf> {
        let text = read.as_ref().ok().map(TomlFile::text);
        self.pinned().find(|(_, pinned)| text != Some(pinned)).map(|(copy, _)| copy)
    }

    fn pinned(&self) -> impl Iterator<Item = (&PathBuf, String)> {
        self.copies.iter().filter_map(|copy| Some((copy, fs::read_to_string(copy).ok()?)))
    }

    fn remove(&self) -> io::Result<()> {
        self.pinned().try_for_each(|(copy, _)| match fs::remove_file(copy) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        })
    }
}
