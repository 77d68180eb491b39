//! The `crawl` command.

fn main() {}
