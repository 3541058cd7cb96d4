//! A tool that the host serves to the agent.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt};
use serde_json::Value;

type Serve = dyn Fn(Value) -> BoxFuture<'static, Result<String, String>> + Send + Sync;

/// A tool that runs in the host's own process, with no server and no port.
///
/// The agent calls it without asking for permission. Each call runs in a task of its own, has the
/// tool window, and is dropped if the turn ends first. An error or a panic is shown to the model as
/// the tool's failure. The input comes from the model, and may not fit the schema.
///
/// ```
/// # use seats_core::{HostTool, Task};
/// let schema = serde_json::json!({"type": "object", "properties": {"id": {"type": "integer"}}});
/// let tool = HostTool::new("ticket", "Reads a ticket", schema, |input| async move {
///     match input["id"].as_u64() {
///         Some(7) => Ok("The login page is blank.".to_owned()),
///         _ => Err("there is no such ticket".to_owned()),
///     }
/// });
/// let task = Task::new("fix ticket 7").with_tool(tool);
/// ```
#[derive(Clone)]
pub struct HostTool(Arc<Definition>);

struct Definition {
    name: String,
    description: String,
    schema: Value,
    /// Wrapped so that a `Task` stays unwind safe.
    serve: AssertUnwindSafe<Box<Serve>>,
}

impl HostTool {
    /// `name` has 1 to 50 ASCII letters, digits, `_` or `-`. `schema` is the JSON Schema of the
    /// input, which is an object.
    pub fn new<F>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        serve: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, String>> + Send + 'static,
    {
        let serve: Box<Serve> = Box::new(move |input| serve(input).boxed());
        let (name, description, serve) = (name.into(), description.into(), AssertUnwindSafe(serve));
        Self(Arc::new(Definition { name, description, schema, serve }))
    }

    /// The name by which the agent calls it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What the model is told of it.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The JSON Schema of its input.
    pub fn schema(&self) -> &Value {
        &self.0.schema
    }

    pub(crate) async fn call(&self, input: Value) -> Result<String, String> {
        (self.0.serve.0)(input).await
    }
}

/// Compares what the agent is told, and not the code behind it.
impl PartialEq for HostTool {
    fn eq(&self, other: &Self) -> bool {
        (self.name(), self.description(), self.schema())
            == (other.name(), other.description(), other.schema())
    }
}

impl fmt::Debug for HostTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostTool").field("name", &self.name()).finish_non_exhaustive()
    }
}
