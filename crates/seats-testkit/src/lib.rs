//! Test tools for people who write adapters and runners on [seats](seats_core).
//!
//! | To test | Use |
//! |---|---|
//! | A runner, on a paused clock | [`Scripted`] |
//! | A real agent's CLI, with no account | [`FakeProvider`] and [`AgentHome`] |
//! | An adapter's contract | [`conformance`] |
//! | A codec, against what a CLI really printed | `golden`, a default feature |
//! | That no process is left behind | `escape`, on Linux |

pub mod conformance;
pub mod escape;
#[cfg(feature = "golden")]
pub mod golden;
mod home;
mod provider;
mod scripted;

pub use home::{AgentHome, Credential};
pub use provider::{FakeProvider, ProviderError, ProviderRequest, Response, Wire};
pub use scripted::{Script, Scripted};
