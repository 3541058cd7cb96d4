//! The usual `mcpServers` JSON. An error names a key and never its value, which may be a credential.

use std::path::Path;

use seats_core::McpServerSpec;
use serde_json::Value;

use super::named_file;

pub(super) fn read(path: &Path) -> Result<Vec<(String, McpServerSpec)>, String> {
    let Some(Value::Object(entries)) = named_file::json_object(path)?.remove("mcpServers") else {
        return Err("it needs the key `mcpServers`, with an entry for each server".to_owned());
    };
    let enabled = entries.into_iter().filter(|(_, entry)| entry["disabled"] != true);
    let read = |(name, entry)| match server(entry) {
        Ok(server) => Ok((name, server)),
        Err(problem) => Err(format!("in the server `{name}`, {problem}")),
    };
    enabled.map(read).collect()
}

fn server(entry: Value) -> Result<McpServerSpec, String> {
    for (key, value) in entry.as_object().ok_or("the entry must be an object")? {
        let (fits, shape) = match key.as_str() {
            "type" | "command" | "url" | "description" => (value.is_string(), "a string"),
            "args" => {
                let is_words = value.as_array().is_some_and(|all| all.iter().all(Value::is_string));
                (is_words, "a list of strings")
            }
            "env" | "headers" => {
                let is_table =
                    value.as_object().is_some_and(|it| it.values().all(Value::is_string));
                (is_table, "an object of strings")
            }
            "disabled" => (value.is_boolean(), "true or false"),
            _ => return Err(format!("`{key}` is not a key that every agent has; remove it")),
        };
        if !fits {
            return Err(format!("`{key}` must be {shape}"));
        }
    }
    let mut server: McpServerSpec =
        serde_json::from_value(entry).map_err(|_| "the entry cannot be read")?;
    let McpServerSpec { command, args, env, url, headers, .. } = &mut server;
    let tables = env.values_mut().chain(headers.values_mut());
    for text in command.iter_mut().chain(args).chain(url).chain(tables) {
        *text = expanded(text)?;
    }
    Ok(server)
}

/// Fills in `${NAME}` and `${NAME:-default}`. claude does so in such a file, and codex would not.
fn expanded(mut text: &str) -> Result<String, String> {
    let mut done = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((inner, after)) = rest.split_once('}')
    {
        let (name, default) = inner.split_once(":-").map_or((inner, None), |(n, d)| (n, Some(d)));
        let value = std::env::var(name).ok().filter(|it| !it.is_empty() || default.is_none());
        let value = value.as_deref().or(default);
        done.extend([before, value.ok_or_else(|| format!("the variable `{name}` is not set"))?]);
        text = after;
    }
    Ok(done + text)
}
