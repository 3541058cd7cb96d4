//! Compares text with a golden file.
//!
//! Not insta: its snapshots belong to a macro's call site and its settings to the whole workspace,
//! neither of which a library should choose for its users. `similar` makes insta's diffs too.

use std::path::Path;
use std::{env, fs};

use similar::TextDiff;

const UPDATE: &str = "SEATS_UPDATE_GOLDENS";

/// Asserts that the file at `golden` holds `actual`. With `SEATS_UPDATE_GOLDENS=1` in the
/// environment, and only then, it writes the file instead.
///
/// ```no_run
/// # use seats_adapters::Claude;
/// # use seats_testkit::golden::{Replay, Transcript, assert_matches};
/// let transcript = Transcript::read("tests/golden/reply.jsonl")?;
/// let replayed = Replay::new(Claude::new(), Claude::codec).run(&transcript);
/// assert_matches("tests/golden/reply.txt", &replayed.timeline);
/// # std::io::Result::Ok(())
/// ```
///
/// # Panics
///
/// If the file is missing, or with a diff if it differs.
#[track_caller]
pub fn assert_matches(golden: impl AsRef<Path>, actual: &str) {
    let golden = golden.as_ref();
    if env::var_os(UPDATE).is_some_and(|value| value == "1") {
        let folder = golden.parent().map_or(Ok(()), fs::create_dir_all);
        if let Err(why) = folder.and_then(|()| fs::write(golden, actual)) {
            panic!("cannot write {}: {why}", golden.display());
        }
    } else if let Some(mismatch) = mismatch(golden, actual) {
        panic!("{}: {mismatch}\nTo accept this, run again with {UPDATE}=1.", golden.display());
    }
}

fn mismatch(golden: &Path, actual: &str) -> Option<String> {
    let expected = match fs::read_to_string(golden) {
        // git may have converted the line endings.
        Ok(text) => text.replace("\r\n", "\n"),
        Err(why) => return Some(format!("{why}; it would hold:\n{actual}")),
    };
    (expected != actual).then(|| {
        let diff = TextDiff::from_lines(expected.as_str(), actual);
        format!("differs:\n{}", diff.unified_diff().header("golden", "actual"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_equal_file_matches() {
        let folder = tempfile::tempdir().unwrap();
        let golden = folder.path().join("golden.txt");
        assert!(mismatch(&golden, "").is_some(), "a missing file is not an empty one");

        fs::write(&golden, "same\r\nold\r\n").unwrap();
        assert_eq!(mismatch(&golden, "same\nold\n"), None);
        assert!(mismatch(&golden, "same\nnew\n").unwrap().ends_with(" same\n-old\n+new\n"));
    }
}
