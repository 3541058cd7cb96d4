//! seats-core
