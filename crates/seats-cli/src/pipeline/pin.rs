//! Keeps a worker from giving itself orders through a pipeline file that lies in its work tree.
//!
//! Each tick reads the file again, and an edit could name any command, or another journal. So while
//! a worker may be running, the file's digest is kept in a place that the file has no say in.

use std::path::PathBuf;
use std::{fs, io};

use seats_adapters::PipelineFile;
use seats_core::state_folder;
use sha2::{Digest, Sha256};

const EDITED: &str = "it was edited while the worker could write to it; \
    check the edit, and `resume` to accept it";

pub(super) struct Pin {
    file: PathBuf,
    digest: String,
    is_within_reach: bool,
    /// `None` for a user with no home.
    stored: Option<PathBuf>,
}

impl Pin {
    pub(super) fn of(read: &PipelineFile) -> Self {
        let name = Sha256::digest(read.path().as_os_str().as_encoded_bytes());
        Self {
            file: read.path().to_owned(),
            digest: format!("{:x}", Sha256::digest(read.text())),
            is_within_reach: read.is_in_work_tree(),
            stored: state_folder().map(|state| state.join(format!("pipelines/files/{name:.32x}"))),
        }
    }

    /// Refuses a file that is not the pinned one.
    pub(super) fn check(&self) -> Result<(), String> {
        match self.pinned() {
            Some(pinned) if pinned != self.digest => {
                Err(format!("{}: {EDITED}", self.file.display()))
            }
            _ => Ok(()),
        }
    }

    /// For before a worker starts.
    pub(super) fn set(&self) -> io::Result<()> {
        let is_needed = self.is_within_reach && self.pinned().as_ref() != Some(&self.digest);
        let Some(stored) = self.stored.as_ref().filter(|_| is_needed) else { return Ok(()) };
        stored.parent().map(fs::create_dir_all).transpose()?;
        // By a rename, so that a tick beside this one never reads half of it.
        let draft = stored.with_extension(std::process::id().to_string());
        fs::write(&draft, &self.digest)?;
        fs::rename(draft, stored)
    }

    /// Takes the file as it is, on a person's word. Says whether it had been edited.
    pub(super) fn accept(&self) -> io::Result<bool> {
        let was_edited = self.check().is_err();
        if was_edited {
            self.remove()?;
            self.set()?;
        }
        Ok(was_edited)
    }

    /// For once the worker is gone. If it left the file alone, any later edit is a person's.
    pub(super) async fn release(&self) -> io::Result<()> {
        if self.pinned().is_some()
            && PipelineFile::read(&self.file).await.is_ok_and(|now| Self::of(&now).check().is_ok())
        {
            self.remove()?;
        }
        Ok(())
    }

    fn pinned(&self) -> Option<String> {
        fs::read_to_string(self.stored.as_ref()?).ok()
    }

    fn remove(&self) -> io::Result<()> {
        match self.stored.as_ref().map(fs::remove_file) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}
