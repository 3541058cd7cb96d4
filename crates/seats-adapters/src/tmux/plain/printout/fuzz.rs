//! What a program prints to its terminal.

use seats_fuzz::Fuzzer;

use super::*;

fn kept(printed: &[u8]) -> Vec<u8> {
    let mut text = Text::default();
    printed.iter().for_each(|byte| text.push(*byte));
    text.keep_line();
    text.kept.into()
}

#[test]
fn what_is_kept_is_plain_text_with_its_characters_whole() {
    let printed = [
        "\x1b]0;title\x07\x1b[1;31merror\x1b(B\x1b[m: déjà vu\r\n10%\r99%\r\x1b[Kdone\r\n",
        "|\x08/\x08-\x08\tok 🦀\r\n\x1bPquery\x1b\\\x1b[?25l\r\n",
    ];
    let words = ["\x1b[", "\x1b]", "\x1b\\", "\x07", "⠋"];
    Fuzzer::new("plain output", printed).words(words).run(1000, |printed, _| {
        let text = kept(printed);
        assert!(text.len() <= printed.len());
        assert!(text.iter().all(|byte| matches!(byte, b'\t' | b'\n' | b' '..)));
        assert_eq!(kept(&text), text);
        assert!(str::from_utf8(printed).is_err() || str::from_utf8(&text).is_ok());
        !text.is_empty()
    });
}
