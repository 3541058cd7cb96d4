//! Takes a remote shell's marks out of what its program prints.

/// No word in a mark is longer.
const LONGEST_WORD: usize = 16;

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    Output(&'a [u8]),
    Mark(&'a [u8]),
}

pub(super) struct Marks {
    start: Vec<u8>,
    /// The end of the last read, which may be the start of a mark.
    held: Vec<u8>,
}

impl Marks {
    /// `start` begins with a byte that is rare in text.
    pub(super) fn new(start: Vec<u8>) -> Self {
        Self { start, held: Vec::new() }
    }

    pub(super) fn push(&mut self, bytes: &[u8], mut take: impl FnMut(Piece<'_>)) {
        let bytes = [&self.held, bytes].concat();
        let (mut from, mut until) = (0, bytes.len());
        for at in memchr::memchr_iter(self.start[0], &bytes) {
            let rest = &bytes[at..bytes.len().min(at + self.start.len() + LONGEST_WORD)];
            let after = rest.strip_prefix(&*self.start);
            if let Some(word) = after.and_then(|it| Some(&it[..memchr::memchr(b'\n', it)?])) {
                take(Piece::Output(&bytes[from.min(at)..at]));
                take(Piece::Mark(word));
                from = at + self.start.len() + word.len() + 1;
            } else if after.map_or(self.start.starts_with(rest), |it| it.len() < LONGEST_WORD) {
                until = at;
                break;
            }
        }
        take(Piece::Output(&bytes[from.min(until)..until]));
        self.held = bytes[until..].to_vec();
    }
}

#[test]
fn marks_do_not_depend_on_how_the_bytes_arrive() {
    let text = b"a\x1e\x1eid one\nb\x1eidle\n\x1eid a line that is too long\nc\x1eid 0\n";
    for chunk in 1..=text.len() {
        let (mut marks, mut seen) = (Marks::new(b"\x1eid ".to_vec()), Vec::new());
        for chunk in text.chunks(chunk) {
            marks.push(chunk, |piece| match piece {
                Piece::Output(bytes) => seen.extend(bytes),
                Piece::Mark(word) => seen.extend([b"<", word, b">"].concat()),
            });
        }
        assert_eq!(seen, b"a\x1e<one>b\x1eidle\n\x1eid a line that is too long\nc<0>", "{chunk}");
    }
}
