//! The `triplewire` command.

fn main() {}
