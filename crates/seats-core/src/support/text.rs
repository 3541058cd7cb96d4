//! Makes a worker's text fit to keep and to show.

/// One line of at most `limit` characters and an ellipsis, with nothing that a terminal acts on.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let is_plain = text.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic());
    if is_plain && text.len() <= limit && text.trim().len() == text.len() && !text.contains("  ") {
        return text.to_owned();
    }
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|w| !w.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}

#[test]
fn one_line_drops_control_characters_and_clips() {
    assert_eq!(one_line(" a\r\n\tb\x1b[2Jc ", 20), "a b [2Jc");
    assert_eq!(one_line("ééé", 3), "ééé");
    assert_eq!(one_line("éééé", 3), "ééé…");
}
