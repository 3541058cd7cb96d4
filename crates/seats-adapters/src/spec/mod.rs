//! Agents as data: the one description that command lines, files and workflows share.

mod agent;
mod kind;
mod known;
mod mcp_file;
mod named_file;
mod one_or_many;
mod options;
mod via;
mod worker;

pub use self::agent::AgentSpec;
pub use self::kind::AgentKind;
pub use self::known::CliInfo;
pub use self::options::{SchemaSource, TaskOptions};
pub use self::via::Via;
pub use self::worker::WorkerSpec;
