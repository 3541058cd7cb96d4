//! seats-testkit
