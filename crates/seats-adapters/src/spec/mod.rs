//! Agents as data: the one description that command lines, files and workflows share.

mod agent;
mod kind;
mod known;
mod worker;

pub use self::agent::AgentSpec;
pub use self::kind::AgentKind;
pub use self::known::CliInfo;
pub use self::worker::WorkerSpec;
