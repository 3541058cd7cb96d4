//! seats-adapters

// Until the process driver uses `containment`.
#![allow(dead_code, unused_imports)]

mod containment;

pub use containment::Keeper;
