//! Reading a file that claude wrote, in bounded memory.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// `None` if it has more bytes than that. Bad UTF-8 costs only itself.
pub(super) fn read_up_to(path: &Path, largest: u64) -> io::Result<Option<String>> {
    let mut bytes = Vec::new();
    let length = File::open(path)?.take(largest + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= largest).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}
