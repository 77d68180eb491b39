//! Turns a crawl into something usable.
//!
//! A [`Source`] gives a crawl's entries as JSON, each once. A [`Target`] says where they go.

pub mod postgres;
pub(crate) mod process;
mod source;
pub mod steps;
mod target;

pub use source::{Form, Selection, Source, Tally};
pub use target::{FileFormat, Target};

#[cfg(not(feature = "hand-offs"))]
fn needs_hand_offs(what: &str) -> String {
    format!("{what} needs the feature hand-offs. Install it with: cargo install --locked --path . --features hand-offs")
}
