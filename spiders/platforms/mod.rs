//! Software that several publishers run. The TOML files here are definitions that spiders extend.

pub mod google_drive;
