//! The two tools: what they take, and how a [`Post`] answers them.

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
    Implementation, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool, ToolAnnotations, object,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use seats_core::pairing::{Post, PostError};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const SERVER: &str = "seats_pair";
pub(crate) const WATCH: &str = "watch";
pub(crate) const STEER: &str = "steer";

pub(super) struct Tools(pub(super) Post);

/// A tool error, which the model reads. A protocol error might never reach it.
#[derive(Serialize)]
struct Refusal {
    error: &'static str,
    message: String,
}

impl Tools {
    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        match tool {
            WATCH => Ok(json!(self.0.watch(serde_json::from_value(arguments)?).await?)),
            STEER => Ok(json!(self.0.steer(serde_json::from_value(arguments)?).await?)),
            _ => {
                let message = format!("the only tools are `{WATCH}` and `{STEER}`");
                Err(Refusal { error: "unknown_tool", message })
            }
        }
    }
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ListToolsResult::with_all_items(vec![watch(), steer()]);
        Ok(tools.with_ttl_ms(0).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = self.call(&request.name, request.arguments.unwrap_or_default().into());
        let text = |value: Value| vec![ContentBlock::text(value.to_string())];
        match context.ct.run_until_cancelled(call).await {
            Some(Ok(answer)) => Ok(CallToolResult::success(text(answer)).into()),
            Some(Err(refusal)) => Ok(CallToolResult::error(text(json!(refusal))).into()),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}

impl From<PostError> for Refusal {
    fn from(error: PostError) -> Self {
        Self { error: error.name(), message: error.to_string() }
    }
}

impl From<serde_json::Error> for Refusal {
    fn from(error: serde_json::Error) -> Self {
        Self { error: "bad_arguments", message: error.to_string() }
    }
}

fn watch() -> Tool {
    let description = "Waits for a worker, then returns its state, its latest messages, the names \
        of its tools, the steer count and a cursor. If the host allows it, `calls` has its latest \
        commands and how they ended. Running out of time only sets `timed_out`.";
    let schema = json!({
        "type": "object",
        "properties": {
            "subject": subject("whichever has news"),
            "after": {
                "type": "integer",
                "minimum": 0,
                "description": "The `cursor` of your last watch. Leave it out the first time.",
            },
            "until": {
                "type": "string",
                "enum": ["milestone", "end"],
                "description": "Wake at the next milestone (the default), or only at the end.",
            },
            "timeout": {
                "type": "string",
                "description": "The longest wait, such as `30s`. The default is `2m`, the most `10m`.",
            },
        },
        "additionalProperties": false,
    });
    let hints = ToolAnnotations::new().read_only(true).open_world(false);
    Tool::new(WATCH, description, object(schema)).annotate(hints)
}

fn steer() -> Tool {
    let description = "Gives a worker guidance in your name. Steers are few: spend one only when \
        the worker is going wrong.";
    let text = |description| json!({"type": "string", "description": description});
    let schema = json!({
        "type": "object",
        "properties": {
            "kind": {
                "type": "string",
                "enum": ["nudge", "interrupt"],
                "description": "A nudge lets the turn go on. An interrupt stops it and its tools.",
            },
            "reason": text("What you saw, in up to 1,000 characters."),
            "guidance": text("What the worker should do, in up to 8,000 characters."),
            "command_id": text("A new id for each steer. Repeating one sends and spends nothing."),
            "subject": subject("the one that you last watched"),
        },
        "required": ["kind", "reason", "guidance", "command_id"],
        "additionalProperties": false,
    });
    let hints = ToolAnnotations::new().idempotent(true).open_world(false);
    Tool::new(STEER, description, object(schema)).annotate(hints)
}

fn subject(default: &str) -> Value {
    json!({"type": "string", "description": format!("A worker's name. The default is {default}.")})
}
