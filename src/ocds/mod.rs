//! The Open Contracting Data Standard: what it says about each field, and the conversions that follow from that.

pub mod check;
pub mod compile;
pub mod flatten;
mod input;
pub(crate) mod parallel;
pub mod schema;
mod sorter;
pub(crate) mod tree;
pub mod unflatten;
pub mod upgrade;
mod version;

pub use input::{List, Package, Part, Source, Visit};
pub use tree::ParseError;
pub use version::Version;
