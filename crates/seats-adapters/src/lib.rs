//! seats-adapters
