//! The edits: to bytes, to lines, and to the members of JSON objects.

use std::ops::Range;

use fastrand::Rng;
use serde_json::value::RawValue;

const LARGEST: usize = 48 << 10;

const ODD_TEXT: &[&str] = &[
    "\0", "\r", "\n", "\r\n", "\t", " ", "\"", "'", "\\", "\x08", "\x1b", "\x1b[2m", "\u{85}",
    "\u{a0}", "\u{feff}", "\u{2028}", "é", "İ", "🦀", "\\ud83e", "\\u0000", "\\n",
];

const ODD_NUMBERS: &[&str] = &[
    "0",
    "-1",
    "0.5",
    "429",
    "65536",
    "4294967296",
    "253402300800",
    "9223372036854775807",
    "18446744073709551615",
    "18446744073709551616",
    "1e22",
    "1.7e308",
    "-1.7e308",
    "1e999",
];

const ODD_VALUES: &[&str] = &["null", "true", "false", "\"\"", "[]", "{}", "[null]", "\"\\udc00\""];

/// A copy of one input with up to eight edits, and mostly few.
pub(crate) fn mutant(corpus: &[Vec<u8>], words: &[String], rng: &mut Rng) -> Vec<u8> {
    let mut input = corpus[rng.usize(..corpus.len())].clone();
    let most = 1 << rng.u8(..4);
    for _ in 0..rng.u8(1..=most) {
        let donor = &corpus[rng.usize(..corpus.len())];
        let word = rng.choice(words).filter(|_| rng.u8(..4) > 0);
        let word = word.map_or_else(|| pick(ODD_TEXT, rng), String::as_str);
        let edit = match rng.u8(..5) {
            0 => Some(of_lines(&input, donor, rng)),
            1..4 => of_json(&input, donor, word, rng),
            _ => None,
        };
        let (span, new) = edit.unwrap_or_else(|| of_bytes(&input, donor, word, rng));
        input = [&input[..span.start], &new, &input[span.end..]].concat();
        input.truncate(LARGEST);
    }
    input
}

/// A span, and what takes its place.
type Edit = (Range<usize>, Vec<u8>);

fn of_bytes(input: &[u8], donor: &[u8], word: &str, rng: &mut Rng) -> Edit {
    let here = span(input, rng);
    let before = here.start..here.start;
    match rng.u8(..12) {
        0 => {
            let flipped = input.get(here.start).map(|byte| byte ^ (1 << rng.u8(..8)));
            (here.start..input.len().min(here.start + 1), flipped.into_iter().collect())
        }
        1 => (before, vec![rng.u8(..)]),
        2 => (here, Vec::new()),
        3 => (here.start..input.len(), Vec::new()),
        4 => (here, donor[span(donor, rng)].to_vec()),
        5 => (before, input[here].repeat(1 << rng.u8(..12))),
        6 => (before, word.repeat(1 << rng.u8(..12)).into()),
        7 => {
            let start = find(input, here.start, u8::is_ascii_digit);
            (
                start..find(input, start, |byte| !byte.is_ascii_digit()),
                pick(ODD_NUMBERS, rng).into(),
            )
        }
        8 => (here, word.into()),
        _ => (before, word.into()),
    }
}

fn of_lines(input: &[u8], donor: &[u8], rng: &mut Rng) -> Edit {
    let (here, other) = (line(input, rng), line(input, rng));
    let before = here.start..here.start;
    match rng.u8(..6) {
        0 => (here, Vec::new()),
        1 => (before, input[other].to_vec()),
        2 => (before, input[here].repeat(1 << rng.u8(..9))),
        3 if here.end <= other.start => {
            let swapped =
                [&input[other.clone()], &input[here.end..other.start], &input[here.clone()]];
            (here.start..other.end, swapped.concat())
        }
        4 => (here.start..input.len(), donor[line(donor, rng).start..].to_vec()),
        _ => (before, donor[line(donor, rng)].to_vec()),
    }
}

/// `None` if no member was found. Working on the text allows what no JSON writer would produce.
fn of_json(input: &[u8], donor: &[u8], word: &str, rng: &mut Rng) -> Option<Edit> {
    let (key, value) = member(input, rng)?;
    let whole = key..value.end;
    let as_string = |text: &str| serde_json::to_vec(text).ok();
    let is_number = input[value.start].is_ascii_digit();
    Some(match rng.u8(..11) {
        0..5 if is_number => (value, pick(ODD_NUMBERS, rng).into()),
        0..3 => (value, as_string(word)?),
        3 => (value, as_string(&word.repeat(1 << rng.u8(..12)))?),
        4 => (value, pick(ODD_NUMBERS, rng).into()),
        5 => (value, pick(ODD_VALUES, rng).into()),
        6 => (value, donor[member(donor, rng)?.1].to_vec()),
        7 => (value.clone(), [b"[", &input[value], b"]"].concat()),
        8 => (whole, b"\"gone\":0".to_vec()),
        9 => (key..key, [&input[key..value.start], &as_string(word)?, b","].concat()),
        _ => {
            let (their_key, their_value) = member(donor, rng)?;
            (key..key, [&donor[their_key..their_value.end], b","].concat())
        }
    })
}

/// Where some member's key starts, and its value.
fn member(json: &[u8], rng: &mut Rng) -> Option<(usize, Range<usize>)> {
    let colon_from = |from| Some(from + json[from..].windows(2).position(|pair| pair == b"\":")?);
    let key_end = colon_from(rng.usize(..=json.len())).or_else(|| colon_from(0))?;
    let key = json[..key_end].iter().rposition(|byte| *byte == b'"')?;
    let start = find(json, key_end + 2, |byte| !byte.is_ascii_whitespace());
    let mut values = serde_json::Deserializer::from_slice(&json[start..]).into_iter::<&RawValue>();
    Some((key, start..start + values.next()?.ok()?.get().len()))
}

fn span(bytes: &[u8], rng: &mut Rng) -> Range<usize> {
    let (start, longest) = (rng.usize(..=bytes.len()), 1 << rng.u8(..7));
    start..bytes.len().min(start + rng.usize(1..=longest))
}

/// With its newline.
fn line(text: &[u8], rng: &mut Rng) -> Range<usize> {
    let within = rng.usize(..=text.len());
    let start = text[..within].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    start..text.len().min(find(text, within, |byte| *byte == b'\n') + 1)
}

/// The end, if there is no such byte.
fn find(bytes: &[u8], from: usize, is_it: impl Fn(&u8) -> bool) -> usize {
    bytes[from..].iter().position(is_it).map_or(bytes.len(), |at| from + at)
}

fn pick(choices: &[&'static str], rng: &mut Rng) -> &'static str {
    choices[rng.usize(..choices.len())]
}
