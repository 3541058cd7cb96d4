//! tmux's answers, which are also how the other targets come by their screens.

use seats_fuzz::Fuzzer;

use super::*;

pub(crate) const CLAUDE: &str = include_str!("../../../tests/golden/panes/claude.screens");
pub(crate) const CODEX: &str = include_str!("../../../tests/golden/panes/codex.screens");

pub(crate) fn answers(recorded: &str) -> impl Iterator<Item = String> {
    recorded.lines().map(|line| serde_json::from_str(line).unwrap())
}

pub(crate) fn screen(answer: &str) -> Option<Screen> {
    let client = Client { bin: "tmux".into(), socket: "unused".into() };
    Some(Pane::new(client, "%0")?.parse(answer)?.screen)
}

#[test]
fn rows_are_plain_text_that_no_style_changes() {
    let words = ["\x1b[", "\x1b[38;5;2m", "\x1b]8;;link\x1b\\", "m", ";", "%1"];
    let fuzzer = Fuzzer::new("pane capture", answers(CLAUDE).chain(answers(CODEX)));
    fuzzer.words(words).run_text(300, |answer, _| {
        let Some(seen) = screen(answer) else { return false };
        assert!(answer.starts_with("%0 "));
        assert_eq!(seen.rows.len(), answer.lines().count() - 1);
        for row in &seen.rows {
            assert!(!row.contains(char::is_control) && !row.ends_with(' '), "{row:?}");
            assert_eq!(unstyle(&format!("\x1b[38;5;2m{row}\x1b[0m ")), (row.clone(), false));
        }
        true
    });
}
