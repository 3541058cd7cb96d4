//! The `seats` command.
fn main() {}
