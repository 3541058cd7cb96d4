//! What a program has printed to its terminal, as plain lines.

#[cfg(test)]
mod fuzz;

use std::collections::VecDeque;

const KEPT_BYTES: usize = 8 << 20;
const LONGEST_LINE: usize = 1 << 20;
const MOST_ECHOES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Printout {
    text: Text,
}

impl Printout {
    /// The terminal will show this line, though the program did not print it.
    pub(super) fn expect_echo(&mut self, line: &str) {
        if self.text.echoes.len() < MOST_ECHOES {
            self.text.echoes.push_back(line.to_owned());
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.text.push(byte));
    }

    pub(super) fn has_new_lines(&self) -> bool {
        self.text.untaken > 0
    }

    pub(super) fn take_new_lines(&mut self) -> String {
        let length = std::mem::take(&mut self.text.untaken);
        self.text.last(length)
    }

    /// Returns all that is kept.
    pub(super) fn finish(&mut self) -> String {
        self.text.keep_line();
        self.text.last(KEPT_BYTES)
    }
}

/// Terminal output without its escape sequences, its overwritten lines and the echo of seats' typing.
#[derive(Default)]
struct Text {
    kept: VecDeque<u8>,
    untaken: usize,
    line: Vec<u8>,
    state: State,
    has_returned: bool,
    echoes: VecDeque<String>,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    Parameters,
    /// A title or the like, up to a bell or an escape.
    String,
}

impl Text {
    fn push(&mut self, byte: u8) {
        self.state = match (self.state, byte) {
            (_, 0x1b) => State::Escape,
            (State::Escape, b'[') | (State::Parameters, 0x20..0x40) => State::Parameters,
            (State::Escape, b']' | b'P' | b'_' | b'k') => State::String,
            (State::Escape, 0x20..0x30) => State::Escape,
            // A sequence is ASCII, so this begins a character.
            (State::Escape | State::Parameters, 0x80..) => {
                self.print(byte);
                State::Text
            }
            (State::String, 0x07) | (State::Escape | State::Parameters, _) => State::Text,
            (State::String, _) => State::String,
            (State::Text, _) => return self.print(byte),
        };
    }

    fn print(&mut self, byte: u8) {
        match byte {
            b'\r' => self.has_returned = true,
            b'\n' => self.end_line(),
            0x08 => while self.line.pop().is_some_and(continues_a_character) {},
            b'\t' | 0x20.. => {
                if std::mem::take(&mut self.has_returned) {
                    self.line.clear();
                }
                if self.line.len() == LONGEST_LINE {
                    self.keep_line();
                }
                self.line.push(byte);
            }
            _ => {}
        }
    }

    fn end_line(&mut self) {
        self.has_returned = false;
        let line = &self.line;
        let is_echo =
            |echo: &String| line.ends_with(echo.as_bytes()) && echo.is_empty() == line.is_empty();
        match self.echoes.front().is_some_and(is_echo).then(|| self.echoes.pop_front()) {
            Some(echo) => self.line.truncate(line.len() - echo.unwrap_or_default().len()),
            None => {
                self.line.push(b'\n');
                self.keep_line();
            }
        }
    }

    fn keep_line(&mut self) {
        self.untaken = KEPT_BYTES.min(self.untaken + self.line.len());
        self.kept.extend(self.line.drain(..));
        self.kept.drain(..self.kept.len().saturating_sub(KEPT_BYTES));
    }

    fn last(&self, length: usize) -> String {
        let bytes = self.kept.range(self.kept.len().saturating_sub(length)..).copied();
        // Keeping only the end may have cut a character in two.
        let bytes: Vec<_> = bytes.skip_while(|byte| continues_a_character(*byte)).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

fn continues_a_character(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

#[test]
fn only_what_the_program_left_in_sight_is_kept() {
    let mut text = Text { echoes: ["typed".to_owned()].into(), ..Text::default() };
    let printed = "typed\r\n\x1b]0;title\x07\x1b[1;31mred\x1b(B\x1b[m\r\n10%\r99%\r\x1b[Kdoné\r\n";
    printed.bytes().for_each(|byte| text.push(byte));
    assert_eq!(text.last(KEPT_BYTES), "red\ndoné\n");
}

#[test]
fn a_backspace_or_a_broken_escape_leaves_no_half_of_a_character() {
    let mut text = Text::default();
    "é⠋\x08⠙\x08ok \x1b[1é\n".bytes().for_each(|byte| text.push(byte));
    assert_eq!(text.last(KEPT_BYTES), "éok é\n");
}
