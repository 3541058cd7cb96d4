//! The protocol's messages, as far as seats uses them. Both directions share these types.
//!
//! What seats writes fits the published schema. What it reads may not: unknown fields are ignored,
//! unknown words have a variant, and an optional field of the wrong shape counts as absent.

mod calls;
mod content;
mod requests;
mod rpc;
mod sessions;
mod updates;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub(super) use self::calls::*;
pub(super) use self::content::*;
pub(super) use self::requests::*;
pub(super) use self::rpc::*;
pub(super) use self::sessions::*;
pub(super) use self::updates::*;

pub(super) const PROTOCOL_VERSION: u16 = 1;

/// For an optional field, whose odd shape should not cost the whole message.
fn or_default<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(serde_json::from_value(Value::deserialize(from)?).unwrap_or_default())
}
