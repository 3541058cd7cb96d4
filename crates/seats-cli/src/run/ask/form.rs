//! An MCP server's form, field by field.

use seats_core::{Answer, Form};
use serde_json::{Map, Value};

use super::terminal::{Dialog, NoAnswer};
use super::{choose, numbered};

pub(super) fn fill_in(dialog: &Dialog<'_>, form: &Form) -> Result<Answer, NoAnswer> {
    dialog.say(&format!("seats: the MCP server `{}` asks:", form.server));
    dialog.quote(&form.message);
    if let Some(url) = &form.url {
        dialog.say("seats: it wants you to open:");
        dialog.quote(url);
    }
    let fields = form.schema.as_ref().map(Field::all_in).unwrap_or_default();
    let yes = if fields.is_empty() { "accept" } else { "fill it in" };
    if choose(dialog, &[("y", yes), ("n", "decline")])? == "n" {
        return Ok(Answer::deny("The user declined."));
    }
    let mut values = Map::new();
    for field in fields {
        if let Some(description) = field.schema["description"].as_str() {
            dialog.quote(description);
        }
        for ((_, label), number) in field.choices().iter().zip(1..) {
            dialog.say(&format!("  {number}. {label}"));
        }
        let value = dialog.ask(&field.prompt(), |line| field.read(line))?;
        values.extend(value.map(|value| (field.name.to_owned(), value)));
    }
    Ok(Answer::Form { values })
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl<'a> Field<'a> {
    fn all_in(form: &'a Value) -> Vec<Self> {
        let field = |(name, schema): (&'a String, &'a Value)| {
            let is_required = items(&form["required"]).iter().any(|required| required == name);
            Self { name, schema, is_required }
        };
        form["properties"].as_object().into_iter().flatten().map(field).collect()
    }

    fn kind(&self) -> &str {
        self.schema["type"].as_str().unwrap_or("string")
    }

    /// Each value that it may have and its label, in any of the ways that MCP lists them.
    fn choices(&self) -> Vec<(Value, String)> {
        let one = if self.kind() == "array" { &self.schema["items"] } else { self.schema };
        let plain = items(&one["enum"]).iter().zip(0..).map(|(it, at)| (it, &one["enumNames"][at]));
        let titled = items(&one["oneOf"]).iter().chain(items(&one["anyOf"]));
        let titled = titled.filter_map(|choice| Some((choice.get("const")?, &choice["title"])));
        let labelled = |(value, title): (&Value, &Value)| {
            (value.clone(), shown(if title.is_string() { title } else { value }))
        };
        plain.chain(titled).map(labelled).collect()
    }

    fn wanted(&self) -> &str {
        match (self.kind(), self.choices().is_empty()) {
            ("array", false) => "numbers from the list",
            (_, false) => "a number from the list",
            ("boolean", _) => "y or n",
            ("integer", _) => "a whole number",
            ("number", _) => "a number",
            ("string", _) => self.schema["format"].as_str().unwrap_or("text"),
            _ => "JSON",
        }
    }

    fn prompt(&self) -> String {
        let if_empty = match &self.schema["default"] {
            Value::Null if self.is_required => String::new(),
            Value::Null => "; Enter skips".to_owned(),
            default => format!("; Enter gives {}", shown(default)),
        };
        let title = self.schema["title"].as_str().unwrap_or(self.name);
        format!("{title} ({}{if_empty}):", self.wanted())
    }

    /// The value that a line stands for, or `None` to leave the field out.
    fn read(&self, line: &str) -> Result<Option<Value>, String> {
        if line.is_empty() {
            return match &self.schema["default"] {
                Value::Null if self.is_required => Err("This one is required.".to_owned()),
                Value::Null => Ok(None),
                default => Ok(Some(default.clone())),
            };
        }
        let value = self.parse(line).ok_or_else(|| format!("Type {}.", self.wanted()))?;
        // A schema that cannot be used is for its server to enforce.
        let validator = jsonschema::options().should_validate_formats(true).build(self.schema);
        match validator.map(|it| it.validate(&value).map_err(|error| error.to_string())) {
            Ok(Err(objection)) => Err(objection),
            _ => Ok(Some(value)),
        }
    }

    fn parse(&self, line: &str) -> Option<Value> {
        let choices: Vec<_> = self.choices().into_iter().map(|(value, _)| value).collect();
        match self.kind() {
            "array" if !choices.is_empty() => numbered(line, &choices).map(Value::from),
            _ if !choices.is_empty() => numbered(line, &choices).filter(|it| it.len() == 1)?.pop(),
            "boolean" => match line.to_lowercase().as_str() {
                "y" | "yes" | "true" => Some(true.into()),
                "n" | "no" | "false" => Some(false.into()),
                _ => None,
            },
            "integer" => line.parse::<i64>().ok().map(Value::from),
            "number" => line.parse().ok().map(Value::Number),
            "string" => Some(line.into()),
            _ => serde_json::from_str(line).ok(),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[test]
fn a_line_becomes_a_value_of_the_fields_type() {
    use serde_json::json;

    let titled = json!([{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]);
    for (schema, good, value, bad) in [
        (json!({"type": "string", "minLength": 2}), "12", json!("12"), "1"),
        (json!({"type": "string", "format": "date"}), "2030-01-31", json!("2030-01-31"), "soon"),
        (json!({"type": "integer", "maximum": 9}), "-3", json!(-3), "10"),
        (json!({"type": "integer", "default": 5}), "", json!(5), "1.5"),
        (json!({"type": "number"}), "1.5", json!(1.5), "1,5"),
        (json!({"type": "boolean"}), "No", json!(false), ""),
        (json!({"type": "string", "enum": ["a", "b"]}), "2", json!("b"), "3"),
        (json!({"type": "string", "oneOf": titled}), "1", json!("s"), "1 2"),
        (json!({"type": "array", "items": {"anyOf": titled}}), "2, 1", json!(["l", "s"]), "0"),
    ] {
        let field = Field { name: "field", schema: &schema, is_required: true };
        assert_eq!(field.read(good), Ok(Some(value)), "{schema}");
        assert!(field.read(bad).is_err(), "{schema}");
    }
    assert_eq!(Field { name: "field", schema: &json!({}), is_required: false }.read(""), Ok(None));
}
