//! Feeds a parser damaged copies of real input. Each target is a `fuzz.rs` beside its parser.
//!
//! A plain test run tries the same few inputs every time. `scripts/fuzz` sets `SEATS_FUZZ_SECONDS`
//! and `SEATS_FUZZ_SEED` for a long one.

mod mutate;

use std::time::{Duration, Instant};
use std::{env, thread};

pub use fastrand::Rng;

/// One target's inputs.
#[derive(Debug)]
#[must_use]
pub struct Fuzzer {
    name: &'static str,
    corpus: Vec<Vec<u8>>,
    words: Vec<String>,
}

impl Fuzzer {
    /// A target that starts from these inputs.
    pub fn new(name: &'static str, corpus: impl IntoIterator<Item: Into<Vec<u8>>>) -> Self {
        let corpus: Vec<_> = corpus.into_iter().map(Into::into).collect();
        assert!(!corpus.is_empty(), "{name} has no corpus");
        Self { name, corpus, words: Vec::new() }
    }

    /// Adds words that mean something to the parser.
    pub fn words(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    /// Adds what a source file has in quotes, so that the words keep up with the parser.
    pub fn words_quoted_in(self, source: &str) -> Self {
        let quoted = source.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
        self.words(quoted.filter(|word| !word.is_empty() && !word.contains('\\')))
    }

    /// Checks the corpus, and then `quick` mutants or as many as a long run has time for.
    ///
    /// `check` panics if a property fails. It returns whether the parser made something of the
    /// input, and a target fails if next to none get that far.
    pub fn run(self, quick: u64, mut check: impl FnMut(&[u8], &mut Rng) -> bool) {
        let (seed, began) = (number("SEATS_FUZZ_SEED").unwrap_or(0), Instant::now());
        let length = number("SEATS_FUZZ_SECONDS").map(Duration::from_secs).unwrap_or_default();
        let mut rng = Rng::with_seed(seed);
        let mut attempt = |input: &[u8], rng: &mut Rng| {
            let _witness = Witness { name: self.name, seed, input };
            check(input, rng)
        };
        for input in &self.corpus {
            attempt(input, &mut rng);
        }
        let (mut tried, mut understood) = (0, 0);
        while tried < quick || began.elapsed() < length {
            let input = mutate::mutant(&self.corpus, &self.words, &mut rng);
            understood += u64::from(attempt(&input, &mut rng));
            tried += 1;
        }
        println!("fuzzed {}: {tried} inputs, {understood} understood", self.name);
        assert!(understood * 50 >= tried, "{} hardly reaches its parser", self.name);
    }

    /// The same, for a parser that takes text.
    pub fn run_text(self, quick: u64, mut check: impl FnMut(&str, &mut Rng) -> bool) {
        self.run(quick, |input, rng| check(&String::from_utf8_lossy(input), rng));
    }
}

/// The bytes as reads of a pipe might bring them.
pub fn chunks<'a>(mut bytes: &'a [u8], rng: &mut Rng) -> Vec<&'a [u8]> {
    let mut chunks = Vec::new();
    while !bytes.is_empty() {
        let longest = 1 << rng.u8(..15);
        let chunk;
        (chunk, bytes) = bytes.split_at(rng.usize(1..=longest).min(bytes.len()));
        chunks.push(chunk);
    }
    chunks
}

/// Asserts that a message for a person is one short line, whatever input it quotes.
#[track_caller]
pub fn assert_short_line(message: &str) {
    let length = message.chars().count();
    assert!(length <= 1500, "a message has {length} characters: {message:.200}");
    assert!(!message.contains(char::is_control), "a message has a control character: {message:?}");
}

fn number(variable: &str) -> Option<u64> {
    let text = env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} must be a whole number")))
}

/// Prints the input that was being checked when a property failed.
struct Witness<'a> {
    name: &'a str,
    seed: u64,
    input: &'a [u8],
}

impl Drop for Witness<'_> {
    fn drop(&mut self) {
        let Self { name, seed, input } = self;
        if thread::panicking() {
            eprintln!("{name} failed with seed {seed}, on:\nb\"{}\"", input.escape_ascii());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fuzzer() -> Fuzzer {
        Fuzzer::new("engine", [r#"{"kind":"plain","count":1}"#]).words(["magic"])
    }

    #[test]
    #[should_panic(expected = "found")]
    fn a_fault_that_needs_two_edits_is_found() {
        fuzzer().run(50_000, |input, _| {
            let json: serde_json::Value = serde_json::from_slice(input).unwrap_or_default();
            assert!(json["kind"] != "magic" || json["count"] != u64::MAX, "found");
            true
        });
    }

    #[test]
    #[should_panic(expected = "hardly reaches")]
    fn a_target_that_understands_nothing_fails() {
        fuzzer().run(100, |_, _| false);
    }

    #[test]
    fn a_seed_gives_the_same_inputs() {
        let inputs = || {
            let mut inputs = Vec::new();
            fuzzer().run(100, |input, _| {
                inputs.push(input.to_vec());
                true
            });
            inputs
        };
        assert_eq!(inputs()[..100], inputs()[..100]);
    }
}
