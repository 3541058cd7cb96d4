//! What a client sends to a workflow.

use seats_core::Failure;
use serde::de::DeserializeOwned;
use serde_json::Value;
use temporalio_common::data_converters::{
    GenericPayloadConverter, PayloadConversionError, SerializationContext, TemporalDeserializable,
    TemporalSerializable,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;

use crate::refusal::setup;

/// The JSON input of a workflow or a signal; null if there was none.
///
/// It reads any payload, since the SDK would retry for ever a workflow whose input does not fit.
///
/// ```
/// let input = seats_temporal::Input::from(serde_json::json!({"agent": "codex", "prompt": "hi"}));
/// ```
#[derive(Debug, Clone, Default)]
pub struct Input(pub(crate) Value);

impl Input {
    /// Names the key that is wrong.
    pub(crate) fn parse<T: DeserializeOwned>(self) -> Result<T, Failure> {
        if !self.0.is_object() {
            return Err(setup("the input must be a JSON object"));
        }
        serde_path_to_error::deserialize(self.0).map_err(|why| setup(format!("bad input: {why}")))
    }
}

impl From<Value> for Input {
    fn from(json: Value) -> Self {
        Self(json)
    }
}

impl TemporalSerializable for Input {
    fn to_payload(
        &self,
        ctx: &SerializationContext<'_>,
    ) -> Result<Payload, PayloadConversionError> {
        ctx.converter.to_payload(ctx, &self.0)
    }
}

impl TemporalDeserializable for Input {
    fn from_payloads(
        _: &SerializationContext<'_>,
        payloads: Vec<Payload>,
    ) -> Result<Self, PayloadConversionError> {
        let data = payloads.first().map(|payload| &payload.data).filter(|data| !data.is_empty());
        let text = |data| String::from_utf8_lossy(data).into();
        let json = data.map(|data| serde_json::from_slice(data).unwrap_or_else(|_| text(data)));
        Ok(Self(json.unwrap_or_default()))
    }
}
