//! Finds the actions block in a reply's Markdown.

use super::MOST_BYTES;
use super::outcome::Refusal;
use crate::support::text::decode_text;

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
    let mut lines = (1..).zip(decode_text(reply.as_bytes()).unwrap_or(reply).lines());
    let mut block = None;
    while let Some((line, text)) = lines.next() {
        match Fence::opening(text) {
            None => {}
            Some(fence) if !fence.is_for_actions() => fence.skip(&mut lines),
            Some(_) if block.is_some() => return Err(Refusal::SecondBlock { line }),
            Some(fence) => block = Some(fence.body(&mut lines).ok_or(Refusal::Unclosed { line })?),
        }
    }
    Ok(block)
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
    fn body(&self, lines: &mut impl Iterator<Item = Line<'a>>) -> Option<Body<'a>> {
        let mut body = Body::default();
        for (number, text) in lines {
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
    fn skip(&self, lines: &mut impl Iterator<Item = Line<'a>>) {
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
