//! `seats classify`.

use std::io::{self, BufRead, Read};

use seats_core::{Classifier, Observation, Precedence, TextError, abridged, decode_text};
use serde_json::{Deserializer, Map, Value, json};

use crate::console;
use crate::mistake::Mistake;

const LARGEST_OBJECT: u64 = 1 << 20;
const MARK_BYTES: u64 = 3;

pub(crate) fn classify() -> u8 {
    match answer_each(&mut console::stdin()) {
        Ok(()) => 0,
        Err(Mistake(problem)) => {
            console::complain(&format!("{}\n", json!({"error": abridged(&problem)})));
            Mistake::EXIT_CODE
        }
    }
}

/// Answers as it reads, so that a caller can keep the pipe open.
fn answer_each(input: &mut impl BufRead) -> Result<(), Mistake> {
    if !finds_more(input)? {
        Err("expected a JSON object on stdin")?;
    }
    for number in 1_u64.. {
        let observation = next(input).map_err(|why| format!("object {number}: {why}"))?;
        let state = Precedence.classify(&observation);
        match console::deliver(&format!("{{\"state\": \"{state}\"}}\n")) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
        if !finds_more(input)? {
            break;
        }
    }
    Ok(())
}

/// Skips to the next value. Files that were joined may each bring a byte order mark.
fn finds_more(input: &mut impl BufRead) -> Result<bool, Mistake> {
    for _ in 0..=LARGEST_OBJECT {
        match input.fill_buf()? {
            [] => return Ok(false),
            [b' ' | b'\t' | b'\r' | b'\n', ..] => input.consume(1),
            [0, ..] => Err("the input has a NUL byte, so it is not text; save it as UTF-8")?,
            // No JSON value begins so, which leaves only a byte-order mark.
            [0x80..=0xff, ..] => {
                let mut mark = Vec::new();
                input.take(MARK_BYTES).read_to_end(&mut mark)?;
                match decode_text(&mark) {
                    Ok("") => {}
                    Err(error @ TextError::Utf16) => Err(format!("the input: {error}"))?,
                    _ => Err("the input is not valid JSON")?,
                }
            }
            _ => return Ok(true),
        }
    }
    Err("expected a JSON object, and found more than 1 MiB of blank space".into())
}

fn next(input: &mut impl Read) -> Result<Observation, String> {
    let mut input = input.take(LARGEST_OBJECT);
    let value = Deserializer::from_reader(&mut input).into_iter().next();
    let object = match value.transpose() {
        Ok(Some(Value::Object(object))) => object,
        _ if input.limit() == 0 => Err("it is larger than 1 MiB")?,
        Ok(_) => Err(r#"expected a JSON object, such as {"working": true}"#)?,
        Err(error) => Err(format!("not valid JSON: {error} of that object"))?,
    };
    let read = |object: Map<String, Value>| serde_json::from_value::<Observation>(object.into());
    read(object.clone()).map_err(|error| {
        // A type error does not say where it is, so each key is tried alone.
        let culprit =
            object.into_iter().find(|field| read(Map::from_iter([field.clone()])).is_err());
        let error = error.to_string().replace("expected u64", "expected an integer from 0");
        format!("`{}`: {error}", culprit.unwrap_or_default().0)
    })
}
