//! A task's schema and images, which `exec` takes only as files.

use std::ffi::OsString;
use std::{fs, io};

use seats_core::{Failure, FailureKind, Task, unblock};
use tempfile::TempDir;

/// The files last as long as this does.
#[derive(Default)]
pub(in crate::codex) struct Attachments {
    pub(super) arguments: Vec<OsString>,
    _folder: Option<TempDir>,
}

impl Attachments {
    pub(in crate::codex) fn are_needed_by(task: &Task) -> bool {
        task.schema().is_some() || !task.images().is_empty()
    }

    pub(in crate::codex) async fn write(task: &Task) -> Result<Self, Failure> {
        if !Self::are_needed_by(task) {
            return Ok(Self::default());
        }
        let task = task.clone();
        unblock(move || Self::of(&task)).await.flatten().map_err(|error| {
            let detail = format!("cannot write the schema or images for `codex exec`: {error}");
            Failure::new(FailureKind::Setup, detail).with_source(error)
        })
    }

    fn of(task: &Task) -> io::Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("seats-").permissions(private).tempdir()?;
        // codex would split such a path in two, and go on without the image.
        if !task.images().is_empty() && folder.path().to_string_lossy().contains(',') {
            return Err(io::Error::other("TMPDIR has a comma in its path"));
        }
        let mut arguments = Vec::new();
        let mut attach = |flag: &str, name: &str, bytes: &[u8]| {
            let (path, mut argument) = (folder.path().join(name), OsString::from(flag));
            argument.push(&path);
            arguments.push(argument);
            fs::write(path, bytes)
        };
        if let Some(schema) = task.schema() {
            attach("--output-schema=", "schema.json", schema.to_string().as_bytes())?;
        }
        for (number, image) in (1..).zip(task.images()) {
            let name = image.media_type().replace('/', &format!("-{number}."));
            attach("--image=", &name, image.bytes())?;
        }
        Ok(Self { arguments, _folder: Some(folder) })
    }
}
