//! seats-testkit

pub mod conformance;
mod home;
mod provider;

pub use home::AgentHome;
pub use provider::{FakeProvider, ProviderError, Request, Response, Wire};
pub mod escape;
mod scripted;

pub use scripted::{Script, Scripted};
pub mod golden;
