//! A picture that goes with a prompt.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, path};

const MOST_BYTES: usize = 20 << 20;

/// A PNG, JPEG, GIF or WebP image of up to 20 MiB. Cloning is cheap.
///
/// It is held in memory, so it lasts through retries and reaches a remote worker.
#[derive(Clone, PartialEq, Eq)]
pub struct Image {
    bytes: Arc<[u8]>,
    media_type: &'static str,
    file: Option<PathBuf>,
}

/// Why something cannot be attached as an image.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImageError {
    /// The file cannot be read.
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// The bytes are of another format.
    #[error("it is not a PNG, JPEG, GIF or WebP image; convert it to one of those")]
    UnknownFormat,
    /// It is over the limit.
    #[error("it is over 20 MiB; scale it down")]
    TooLarge,
}

impl Image {
    /// The image in these bytes.
    pub fn new(bytes: impl Into<Arc<[u8]>>) -> Result<Self, ImageError> {
        let bytes = bytes.into();
        let media_type = match &*bytes {
            bytes if bytes.len() > MOST_BYTES => return Err(ImageError::TooLarge),
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return Err(ImageError::UnknownFormat),
        };
        Ok(Self { bytes, media_type, file: None })
    }

    /// Reads a file. This blocks; in async code, call it within [`unblock`](crate::unblock).
    pub fn read(file: impl AsRef<Path>) -> Result<Self, ImageError> {
        let (file, mut bytes) = (path::absolute(file)?, Vec::new());
        File::open(&file)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(Self { file: Some(file), ..Self::new(bytes)? })
    }

    /// The image itself.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its type, such as `image/png`.
    pub fn media_type(&self) -> &'static str {
        self.media_type
    }

    /// The absolute path that it was read from, for an agent that takes only files.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({}, {} bytes)", self.media_type, self.bytes.len())
    }
}
