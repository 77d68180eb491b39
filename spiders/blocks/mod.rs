//! The parts that spiders are built from, in Rust and in TOML alike.
//!
//! Most sources are a chain: start values ([`Each`]), a request made from them ([`RequestTemplate`]), its further pages
//! ([`Paging`]), and the entries that each page lists ([`Select`]), which are the values of the next request. Each block
//! is plain data that can be deserialised, and knows nothing of the others beyond the [`Values`] that they pass on.
//!
//! [`json`], [`yaml`], [`html`], [`xml`] and [`csv`] read listings, and turn one that has changed into a failure that says how.

mod answer;
pub mod csv;
mod cycle;
mod each;
mod entries;
mod field;
mod form;
pub mod html;
pub mod json;
mod name;
mod origin;
mod paging;
pub mod periods;
mod request;
mod select;
mod shapes;
mod spot;
mod template;
pub mod xml;
pub mod yaml;

pub use answer::{EmptyAnswer, ErrorAnswer};
pub use cycle::cycle;
pub use each::Each;
pub use field::{Field, Pattern};
pub use name::Name;
pub use origin::{Click, Origin};
pub use paging::{Counter, Lead, NextLink, Page, PageSize, Paging, Turn};
pub use request::{RequestTemplate, link, with_segment};
pub use select::{Found, Select};
pub use shapes::{Fixed, Listed, get, only};
pub use spot::{Seen, Source, Spot};
pub use template::{Template, Unusable, Values};
