//! A unified diff as the protocol has one: the text before and after, for each hunk.

use std::path::Path;

use seats_core::transcript::FileChange;

use crate::acp::wire::CallContent;

pub(super) fn of(change: &FileChange, folder: &Path) -> Vec<CallContent> {
    let mut hunks = Vec::<[String; 2]>::new();
    let mut last_sides = 0..0;
    for line in change.diff.split_inclusive('\n') {
        if line.starts_with("@@") {
            hunks.push(Default::default());
            last_sides = 0..0;
            continue;
        }
        let Some(hunk) = hunks.last_mut() else { continue };
        let (sides, text) = match line.split_at_checked(1) {
            Some(("-", text)) => (0..1, text),
            Some(("+", text)) => (1..2, text),
            Some((" ", text)) => (0..2, text),
            // "\ No newline at end of file" is about the line before it.
            Some(("\\", _)) => {
                hunk[std::mem::take(&mut last_sides)].iter_mut().for_each(|side| _ = side.pop());
                continue;
            }
            _ => (0..2, line),
        };
        hunk[sides.clone()].iter_mut().for_each(|side| side.push_str(text));
        last_sides = sides;
    }
    let path = folder.join(&change.path).display().to_string();
    let is_new = change.diff.starts_with("--- /dev/null\n");
    let diff = |[old, new_text]: [String; 2]| CallContent::Diff {
        path: path.clone(),
        old_text: (!is_new).then_some(old),
        new_text,
    };
    hunks.into_iter().map(diff).collect()
}

#[test]
fn a_diff_gives_back_the_texts_that_it_was_made_from() {
    let cases = [(None, "é\n"), (Some("-- a\n@@\n"), "++ b\n@@\n"), (Some("a\nb"), "a\nb\nc")];
    for (old, new) in cases {
        let change = FileChange::new("f", crate::diff::between("f", old, Some(new)));
        let (path, old_text, new_text) = ("/w/f".into(), old.map(Into::into), new.into());
        assert_eq!(of(&change, Path::new("/w")), [CallContent::Diff { path, old_text, new_text }]);
    }
}
