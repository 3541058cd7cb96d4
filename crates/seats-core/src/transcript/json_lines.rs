//! The sink that writes the stored format.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use crate::contract::transcript::Line;
use crate::supervise::Sink;
use crate::support::blocking::{unblock, unblock_or_inline};
use crate::support::files::private_file;
use crate::support::panics::lock;

/// Writes each line as JSON. Clones share the writer, so one file can hold many runs.
pub struct JsonLines {
    /// This clone's whole lines, which are written at once so that runs do not cut into each other.
    buffer: Arc<Mutex<Vec<u8>>>,
    writer: Arc<Mutex<dyn Write + Send>>,
}

impl JsonLines {
    /// Writes to anything, such as stdout, off the runtime's threads. It is flushed as it goes.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self { buffer: Arc::default(), writer: Arc::new(Mutex::new(writer)) }
    }

    /// Appends to a file. A new one is readable by its owner alone.
    pub async fn append(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref().to_owned();
        let open = move || {
            let mut file = private_file().read(true).append(true).create(true).open(path)?;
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
    async fn write(&self, line: Line) -> io::Result<()> {
        let json = serde_json::to_vec(&line)?;
        let mut buffer = lock(&self.buffer);
        buffer.extend(json);
        buffer.push(b'\n');
        Ok(())
    }

    async fn flush(&self) -> io::Result<()> {
        let (buffer, writer) = (Arc::clone(&self.buffer), Arc::clone(&self.writer));
        let write = move || {
            let mut writer = lock(&writer);
            let bytes = std::mem::take(&mut *lock(&buffer));
            writer.write_all(&bytes)?;
            writer.flush()
        };
        unblock_or_inline(write).await?
    }
}

impl Clone for JsonLines {
    fn clone(&self) -> Self {
        Self { buffer: Arc::default(), writer: Arc::clone(&self.writer) }
    }
}

impl fmt::Debug for JsonLines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JsonLines").finish_non_exhaustive()
    }
}
