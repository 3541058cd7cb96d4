//! A task's schema in the one dialect that claude takes. It ignores a schema that has any other word.

use serde_json::{Map, Value};

/// The keywords of draft 7 whose value is a schema, or a list of them.
const WITH_SCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items \
    not oneOf propertyNames then";

/// Those whose value has a schema for each name.
const WITH_NAMED_SCHEMAS: &str = "$defs definitions dependencies patternProperties properties";

const OTHERS: &str = "$comment $id $ref const default deprecated description enum examples \
    exclusiveMaximum exclusiveMinimum format maxItems maxLength maxProperties maximum minItems \
    minLength minProperties minimum multipleOf pattern readOnly required title type uniqueItems \
    writeOnly";

/// Leaves out what draft 7 cannot say. The answer is still checked against the whole schema.
pub(super) fn in_draft_7(schema: &Value) -> Value {
    let fields = match schema {
        Value::Object(fields) => fields,
        Value::Array(schemas) => return schemas.iter().map(in_draft_7).collect(),
        other => return other.clone(),
    };
    let mut kept = Map::new();
    for (keyword, value) in fields {
        let keyword = match keyword.as_str() {
            "prefixItems" => "items",
            "items" if fields.contains_key("prefixItems") => "additionalItems",
            other => other,
        };
        let is_among = |keywords: &str| keywords.split(' ').any(|known| known == keyword);
        let value = match value {
            Value::Object(named) if is_among(WITH_NAMED_SCHEMAS) => {
                named.iter().map(|(name, schema)| (name.clone(), in_draft_7(schema))).collect()
            }
            _ if is_among(WITH_SCHEMAS) => in_draft_7(value),
            _ if is_among(OTHERS) => value.clone(),
            _ => continue,
        };
        kept.insert(keyword.to_owned(), value);
    }
    kept.into()
}
