//! Reading a code-mode script that does nothing but make one call.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// What may surround the call, beside the name of its result: enough to print that, and no more.
const WORDS: [&str; 7] = ["const", "let", "await", "text", "JSON", "stringify", "output"];
const PUNCTUATION: &str = "=();.";

/// The tool's name and its input as a direct call would give them, if both are literal.
pub(super) fn sole_call(script: &str) -> Option<(&str, String)> {
    let (before, call) = script.split_once("await tools.")?;
    let (name, mut rest) = call.split_once('(').filter(|(name, _)| name.chars().all(is_in_name))?;
    let input = match rest.trim_start().strip_prefix('{') {
        Some(fields) => {
            rest = fields;
            Value::Object(object(&mut rest)?).to_string()
        }
        None => literal(&mut rest)?,
    };
    let around = format!("{before} {}", rest.trim_start().strip_prefix(')')?);
    let words = around.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c));
    let variable = before.trim().strip_suffix('=').and_then(|s| s.split_whitespace().nth(1));
    let variable = variable.filter(|name| name.chars().all(is_in_name));
    let is_harmless = |word| WORDS.contains(&word) || Some(word) == variable;
    words.filter(|word| !word.is_empty()).all(is_harmless).then_some((name, input))
}

/// Takes an object's fields and its closing brace. Unlike in JSON, a key may be bare.
fn object(rest: &mut &str) -> Option<Map<String, Value>> {
    let mut fields = Map::new();
    loop {
        if let Some(after) = rest.trim_start().strip_prefix('}') {
            *rest = after;
            return Some(fields);
        }
        let (key, after) = rest.split_once(':')?;
        let key = Some(key.trim().trim_matches('"')).filter(|key| key.chars().all(is_in_name))?;
        *rest = after;
        fields.insert(key.to_owned(), literal(rest)?);
        *rest = rest.trim_start().strip_prefix(',').unwrap_or(rest);
    }
}

/// Takes one JSON value.
fn literal<T: DeserializeOwned>(rest: &mut &str) -> Option<T> {
    let mut values = serde_json::Deserializer::from_str(rest).into_iter();
    let value = values.next()?.ok()?;
    *rest = rest.get(values.byte_offset()..)?;
    Some(value)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_literal_call_is_read() {
        let command = Some(("exec_command", r#"{"cmd":"ls","n":1}"#.to_owned()));
        assert_eq!(sole_call(r#"text(await tools.exec_command({cmd:"ls",n:1}))"#), command);
        let stored =
            "const r = await tools.exec_command({ \"cmd\": \"ls\", n: 1, });\ntext(r.output)";
        assert_eq!(sole_call(stored), command);
        let patch = Some(("apply_patch", "a\nb".to_owned()));
        assert_eq!(sole_call(r#"await tools.apply_patch("a\nb");"#), patch);

        for script in [
            r#"await tools.exec_command({cmd: "ls" + more})"#,
            r#"await tools.exec_command({cmd: "ls", ...more})"#,
            r#"await tools.exec_command({cmd: "ls"}); await tools.exec_command(other)"#,
            r#"await tools.a; other`x`; await tools.exec_command({cmd: "ls"})"#,
            r#"other(); await tools.exec_command({cmd: "ls"})"#,
        ] {
            assert_eq!(sole_call(script), None, "{script}");
        }
    }
}
