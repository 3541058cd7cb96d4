//! The sink that writes the stored format.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::contract::transcript::Line;
use crate::supervise::Sink;
use crate::support::blocking::{unblock, unblock_or_inline};
use crate::support::panics::lock;

/// Writes each line as JSON. Clones share the writer, so one file can hold many runs.
#[derive(Clone)]
pub struct JsonLines(Arc<Mutex<dyn Write + Send>>);

impl JsonLines {
    /// Writes to anything, such as stdout, off the runtime's threads. It is flushed as it goes.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(writer)))
    }

    /// Appends to a file. A new one is readable by its owner alone.
    pub async fn append(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref().to_owned();
        let open = move || {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let mut file = options.read(true).append(true).create(true).open(path)?;
            // A host that was killed may have left half a line, which must not spoil the next.
            let mut last = [b'\n'];
            if file.metadata()?.len() > 0 {
                file.seek(SeekFrom::End(-1))?;
                file.read_exact(&mut last)?;
            }
            file.write_all(if last == [b'\n'] { b"" } else { b"\n" })?;
            Ok(Self::new(file))
        };
        unblock(open).await?
    }
}

#[async_trait]
impl Sink for JsonLines {
    async fn write(&self, lines: Vec<Line>) -> io::Result<()> {
        let writer = Arc::clone(&self.0);
        let write = move || {
            // One write of whole lines, so that runs which share a file do not cut into each other.
            let mut bytes = Vec::new();
            for line in lines {
                serde_json::to_writer(&mut bytes, &line)?;
                bytes.push(b'\n');
            }
            let mut writer = lock(&writer);
            writer.write_all(&bytes)?;
            writer.flush()
        };
        unblock_or_inline(write).await?
    }
}

impl fmt::Debug for JsonLines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonLines").finish_non_exhaustive()
    }
}
