//! Turns a crawl into something usable.
//!
//! A [`Source`] gives a crawl's entries as JSON, each once. A [`Target`] says where they go.

mod source;
mod target;

pub use source::{Form, Selection, Source, Tally};
pub use target::{FileFormat, Target};
