//! `seats classify`.

use std::io::{self, BufRead, Read, Write};

use seats_core::{Classifier, Observation, Precedence};
use serde_json::{Deserializer, Map, Value, json};

use crate::Mistake;

const LARGEST_OBJECT: u64 = 1 << 20;

pub(crate) fn classify() -> u8 {
    match answer_each(&mut io::stdin().lock(), &mut io::stdout().lock()) {
        Ok(()) => 0,
        Err(Mistake(problem)) => {
            writeln!(io::stderr(), "{}", json!({"error": problem})).ok();
            Mistake::EXIT_CODE
        }
    }
}

/// Answers as it reads, so that a caller can keep the pipe open.
fn answer_each(input: &mut impl BufRead, output: &mut impl Write) -> Result<(), Mistake> {
    match input.fill_buf()? {
        [0xef, 0xbb, 0xbf, ..] => input.consume(3),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err("the input is UTF-16; save it as UTF-8")?,
        _ => {}
    }
    for number in 1_u64.. {
        let Some(observation) = next(input).map_err(|why| format!("object {number}: {why}"))?
        else {
            return if number == 1 {
                Err("expected a JSON object on stdin".into())
            } else {
                Ok(())
            };
        };
        match writeln!(output, r#"{{"state": "{}"}}"#, Precedence.classify(&observation)) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}

fn next(input: &mut impl Read) -> Result<Option<Observation>, String> {
    let mut input = input.take(LARGEST_OBJECT);
    let object = Deserializer::from_reader(&mut input).into_iter::<Map<_, _>>().next();
    if input.limit() == 0 {
        return Err("it is larger than 1 MiB".to_owned());
    }
    let Some(object) = object.transpose().map_err(|error| error.to_string())? else {
        return Ok(None);
    };
    let read = |object: Map<String, Value>| serde_json::from_value::<Observation>(object.into());
    read(object.clone()).map(Some).map_err(|error| {
        // A type error does not say where it is, so each key is tried alone.
        let culprit =
            object.into_iter().find(|field| read(Map::from_iter([field.clone()])).is_err());
        format!("`{}`: {error}", culprit.unwrap_or_default().0)
    })
}
