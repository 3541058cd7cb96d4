//! Bounded reads of `/proc`. Whatever is too large reads as missing, never as shorter.

use std::fs::{self, File};
use std::io::Read;

const MOST_BYTES: usize = 4 << 20;

pub(super) fn text(path: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(1024);
    File::open(path).ok()?.take(MOST_BYTES as u64).read_to_end(&mut bytes).ok()?;
    (bytes.len() < MOST_BYTES).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

/// The entries of a folder of threads or descriptors.
pub(super) fn numbered(folder: &str, most: usize) -> Option<Vec<i32>> {
    let entries = fs::read_dir(folder).ok()?.take(most + 1);
    let numbers = entries.map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    numbers.collect::<Option<Vec<_>>>().filter(|numbers| numbers.len() <= most)
}

pub(super) fn link(path: &str) -> Option<String> {
    Some(fs::read_link(path).ok()?.to_string_lossy().into_owned())
}

/// The name of the file that a link leads to.
pub(super) fn name_behind(path: &str) -> Option<String> {
    Some(base_name(link(path)?.trim_end_matches(" (deleted)")).to_owned())
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
