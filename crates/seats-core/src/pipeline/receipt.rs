//! The file with which a worker says that its phase is done.

#[cfg(test)]
mod fuzz;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::contract::approval::Request;
use crate::contract::grant::Grant;
use crate::support::journal::sha256;
use crate::support::text::{decode_text, one_line};

/// Within the work tree, where a sandboxed agent can write.
pub(super) const FOLDER: &str = ".seats";

/// Begins the line `SEATS_DONE PATH SHA256`, with which a worker may ask for a check.
pub(super) const SENTINEL: &str = "SEATS_DONE";

const LARGEST: u64 = 1 << 20;
const SUMMARY_CHARS: usize = 2000;

/// The four values that must match.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub(super) packet: String,
    pub(super) phase: String,
    pub(super) attempt: String,
    pub(super) head: String,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Receipt {
    pub(super) digest: String,
    pub(super) summary: Option<String>,
}

/// Each attempt has its own, so that an old receipt is never read for a new one.
pub(super) fn path(work_tree: &Path, attempt: &str) -> PathBuf {
    work_tree.join(FOLDER).join(format!("receipt-{attempt}.json"))
}

/// Whether the request is only to write a receipt. This blocks, to follow links.
pub(super) fn is_written_by(request: &Request, work_tree: &Path) -> bool {
    let receipts = Grant::new([format!("write:{FOLDER}/receipt-*.json")]);
    matches!(request, Request::Write { .. })
        && receipts.is_ok_and(|receipts| receipts.allows(request, work_tree))
}

/// Makes the folder, which tells git to ignore it. It follows no link that a worker has put there.
pub(super) fn prepare(work_tree: &Path) -> io::Result<()> {
    let folder = work_tree.join(FOLDER);
    if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
        return Err(io::Error::other(format!("`{FOLDER}` is not a plain folder; remove it")));
    }
    let ignore = folder.join(".gitignore");
    match ignore.symlink_metadata() {
        Ok(file) if file.len() > 0 => return Ok(()),
        Ok(_) => fs::remove_file(&ignore)?,
        // Not `create_dir_all`, which would bring back a work tree that has been removed.
        Err(_) if !folder.exists() => fs::create_dir(folder)?,
        Err(_) => {}
    }
    File::create_new(ignore)?.write_all(b"*\n")
}

/// A function that calls [`prepare`] if need be, and otherwise makes one system call.
pub(super) fn keeping_folder(work_tree: &Path) -> impl Fn() + Send + use<> {
    let (work_tree, ignore) = (work_tree.to_owned(), work_tree.join(FOLDER).join(".gitignore"));
    move || {
        if !ignore.symlink_metadata().is_ok_and(|file| file.len() > 0) {
            prepare(&work_tree).ok();
        }
    }
}

/// The error says what is wrong with it.
pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let unreadable = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => "it wrote no receipt".to_owned(),
        _ => format!("its receipt cannot be read: {error}"),
    };
    // Opening a pipe would wait for ever.
    let file = path.metadata().map_err(unreadable)?;
    if !file.is_file() || file.len() > LARGEST {
        return Err("its receipt is not a plain file of at most 1 MiB".to_owned());
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LARGEST).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    Ok(bytes)
}

pub(super) fn check(bytes: &[u8], expected: &Claim) -> Result<Receipt, String> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(flatten)]
        claim: Claim,
        summary: Option<String>,
    }

    let json = decode_text(bytes).map_err(|error| format!("its receipt is malformed: {error}"))?;
    let Written { claim, summary } = serde_json::from_str(json).map_err(|error| {
        format!("its receipt is malformed: {}", one_line(&error.to_string(), 200))
    })?;
    let values = [
        ("packet", claim.packet, &expected.packet),
        ("phase", claim.phase, &expected.phase),
        ("attempt", claim.attempt, &expected.attempt),
        ("head", claim.head, &expected.head),
    ];
    if let Some((key, written, wanted)) = values.into_iter().find(|(_, a, b)| a != *b) {
        return Err(format!("its receipt's {key} is `{}`, not `{wanted}`", one_line(&written, 80)));
    }
    let summary = summary.map(|summary| one_line(&summary, SUMMARY_CHARS));
    Ok(Receipt { digest: sha256(bytes), summary })
}

/// The digest in the last sentinel of some output.
pub(super) fn announced_digest(output: &str) -> Option<&str> {
    let (_, rest) = output.rsplit_once(SENTINEL)?;
    // The work tree's own path may have a hash in it.
    let after_work_tree = rest.lines().next()?.rsplit_once(FOLDER).map(|(_, after)| after);
    let texts = after_work_tree.into_iter().chain([rest]);
    texts
        .flat_map(|text| text.split(|c: char| !c.is_ascii_hexdigit()))
        .find(|word| word.len() == 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_receipt_is_not_quoted_whole() {
        let [packet, phase, attempt, head] = ["p"; 4].map(String::from);
        let prose = format!("\"{}\"", "done ".repeat(100_000));
        let problem = check(prose.as_bytes(), &Claim { packet, phase, attempt, head }).unwrap_err();
        assert!(problem.starts_with("its receipt is malformed") && problem.len() < 300);
    }

    #[test]
    fn a_folder_named_by_a_hash_is_not_taken_for_the_digest() {
        let (folder, digest) = (sha256("folder"), sha256("receipt"));
        let sentinel = format!("{SENTINEL} /srv/{folder}/.seats/receipt-1.json {digest}");
        assert_eq!(announced_digest(&sentinel), Some(&*digest));
    }
}
