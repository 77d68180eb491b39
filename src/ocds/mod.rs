//! The Open Contracting Data Standard: what it says about each field, and the conversions that follow from that.

pub mod schema;
mod version;

pub use version::Version;
