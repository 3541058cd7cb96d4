//! Unified diffs in one form, whatever an agent reports.

use std::time::Duration;

use similar::TextDiff;

/// A codec runs in the supervisor's loop. Past this, the diff is right but not the shortest.
const LONGEST_SEARCH: Duration = Duration::from_millis(20);

/// The two lines that name a file before and after. `None` is a file that does not exist.
pub(crate) fn header(before: Option<&str>, after: Option<&str>) -> String {
    let name = |path: Option<&str>| match path {
        // As git does, so that a name cannot pass for a line of the diff.
        Some(path) if path.contains(char::is_control) => format!("{path:?}"),
        path => path.unwrap_or("/dev/null").to_owned(),
    };
    format!("--- {}\n+++ {}\n", name(before), name(after))
}

/// The diff of one file from its text before and after. `None` is a file that does not exist.
pub(crate) fn between(path: &str, before: Option<&str>, after: Option<&str>) -> String {
    let (old, new) = (before.unwrap_or_default(), after.unwrap_or_default());
    let diff = TextDiff::configure().timeout(LONGEST_SEARCH).diff_lines(old, new);
    format!("{}{}", header(before.and(Some(path)), after.and(Some(path))), diff.unified_diff())
}

#[test]
fn a_new_file_comes_from_dev_null() {
    assert_eq!(between("a", None, Some("x\n")), "--- /dev/null\n+++ a\n@@ -0,0 +1 @@\n+x\n");
    assert_eq!(header(Some("a\n+b"), None), "--- \"a\\n+b\"\n+++ /dev/null\n");
}
