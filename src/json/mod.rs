//! Reads JSON of any size, in one pass, without building it.
//!
//! A [`Walker`] knows only white space and punctuation along the path that its caller takes. Every key and value is
//! checked by serde_json, and handed over as the text that it came as, so numbers keep their spelling and memory
//! follows the largest value asked for. [`select`] walks to the values that JSON Pointers name.

mod containers;
mod error;
mod glance;
mod select;
#[cfg(test)]
mod tests;
mod walker;
mod window;

pub use containers::{Items, Key, Members};
pub use error::{Error, Position, Problem};
pub use glance::glance;
pub use select::{Container, Match, Segment, Selection, select, select_in};
pub use walker::Walker;
