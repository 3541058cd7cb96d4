//! Benchmarks of seats beside its peers.

fn main() {}
