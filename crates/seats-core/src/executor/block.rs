//! Finds the actions block in a reply's Markdown.

use super::MOST_BYTES;
use super::outcome::Refusal;

pub(super) const LABEL: &str = "supervisor-actions";

/// A line of the reply, and its number from 1.
pub(super) type Line<'a> = (usize, &'a str);

#[derive(Default)]
pub(super) struct Body<'a> {
    /// The block's lines, up to the size limit.
    pub(super) lines: Vec<Line<'a>>,
    pub(super) bytes: usize,
}

/// The one block, if there is one.
pub(super) fn find(reply: &str) -> Result<Option<Body<'_>>, Refusal> {
    let mut lines = Lines { rest: reply, number: 0, ended_with_cr: false };
    let mut block = None;
    while let Some((line, text)) = lines.next() {
        // Files that were joined may each bring a byte-order mark.
        match Fence::opening(text.trim_start_matches('\u{feff}')) {
            None => {}
            Some(fence) if !fence.is_for_actions() => fence.skip(&mut lines),
            Some(_) if block.is_some() => return Err(Refusal::SecondBlock { line }),
            Some(fence) => block = Some(fence.body(&mut lines).ok_or(Refusal::Unclosed { line })?),
        }
    }
    // UTF-16 that was read as UTF-8 has a NUL between any two letters, which hides its block.
    if block.is_none() && reply.contains('\0') { Err(Refusal::NotText) } else { Ok(block) }
}

/// Lines as Markdown has them: each ends with LF, CRLF or CR.
struct Lines<'a> {
    rest: &'a str,
    number: usize,
    /// Whether the last line ended with a CR alone.
    ended_with_cr: bool,
}

impl<'a> Lines<'a> {
    fn next_ending_with(&mut self, ends: &[char]) -> Option<Line<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, end) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        let after_crlf = end.strip_prefix("\r\n");
        self.ended_with_cr = end.starts_with('\r') && after_crlf.is_none();
        self.rest = after_crlf.or(end.get(1..)).unwrap_or_default();
        self.number += 1;
        Some((self.number, line.strip_suffix('\r').unwrap_or(line)))
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        self.next_ending_with(&['\n', '\r'])
    }
}

struct Fence<'a> {
    indent: usize,
    marks: &'a str,
    info: &'a str,
}

impl<'a> Fence<'a> {
    /// Any indentation will do, since agents put blocks in lists.
    fn opening(line: &'a str) -> Option<Self> {
        let text = line.trim_start();
        let numbered = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let item = text.strip_prefix(['-', '*', '+']).or(numbered.strip_prefix(['.', ')']));
        Self::at(line, item.filter(|rest| rest.starts_with(' ')).unwrap_or(text))
    }

    /// The fence with which `rest`, the end of `line`, begins.
    fn at(line: &'a str, rest: &'a str) -> Option<Self> {
        let rest = rest.trim_start();
        let mark = rest.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let (marks, info) = rest.split_at(rest.len() - rest.trim_start_matches(mark).len());
        let margin = &line[..line.len() - rest.len()];
        let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let is_inline_code = mark == '`' && info.contains('`');
        (marks.len() >= 3 && !is_inline_code).then_some(Self { indent, marks, info: info.trim() })
    }

    fn is_for_actions(&self) -> bool {
        self.info.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case(LABEL))
    }

    /// The fence on this line, if its marks and indentation would let it close this one.
    fn counterpart<'b>(&self, line: &'b str) -> Option<Fence<'b>> {
        Fence::at(line, line)
            .filter(|other| other.marks.starts_with(self.marks) && other.indent < self.indent + 4)
    }

    /// `None` if it is never closed.
    fn body(&self, lines: &mut Lines<'a>) -> Option<Body<'a>> {
        let mut body = Body::default();
        // Unless the fence's own line ends with one, a CR in a request is JSON's spacing.
        let ends: &[char] = if lines.ended_with_cr { &['\n', '\r'] } else { &['\n'] };
        while let Some((number, text)) = lines.next_ending_with(ends) {
            if self.counterpart(text).is_some_and(|fence| fence.info.is_empty()) {
                return Some(body);
            }
            body.bytes += text.len() + 1;
            if body.bytes <= MOST_BYTES {
                body.lines.push((number, text));
            }
        }
        None
    }

    /// Skips to the end of a fence that is not an actions block. Agents sometimes quote an actions
    /// block inside a fence of the same length. Strict Markdown would end the outer fence where the
    /// quoted block ends, and take a second quoted block for a real one, so quoted blocks are
    /// tracked here.
    fn skip(&self, lines: &mut Lines<'a>) {
        let mut is_in_quote = false;
        for fence in lines.filter_map(|(_, text)| self.counterpart(text)) {
            match fence.info {
                "" if is_in_quote => is_in_quote = false,
                "" => return,
                _ => is_in_quote |= fence.is_for_actions(),
            }
        }
    }
}

#[test]
fn a_block_that_is_too_large_is_measured_but_not_kept() {
    let reply = format!("```{LABEL}\n{}```", "\n".repeat(4 * MOST_BYTES));
    let body = find(&reply).unwrap().unwrap();
    assert_eq!((body.bytes, body.lines.len()), (4 * MOST_BYTES, MOST_BYTES));
}
