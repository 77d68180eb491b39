//! The parts that spiders are built from, in Rust and in TOML alike.
//!
//! Most sources are a chain: start values ([`Each`]), a request made from them ([`RequestTemplate`]), its further pages
//! ([`Paging`]), and the entries that each page lists ([`Select`]), which are the values of the next request. Each block
//! is plain data that can be deserialised, and knows nothing of the others beyond the [`Values`] that they pass on.
//!
//! [`json`], [`html`] and [`xml`] read listings, and turn one that has changed into a failure that says how.

mod answer;
mod cycle;
mod each;
mod entries;
mod field;
pub mod html;
pub mod json;
mod paging;
pub mod periods;
mod request;
mod select;
mod shapes;
mod template;
pub mod xml;

pub use answer::{EmptyAnswer, ErrorAnswer};
pub use cycle::cycle;
pub use each::Each;
pub use field::{Field, Pattern};
pub use paging::{NextLink, Page, PageSize, Paging};
pub use request::{Name, RequestTemplate, link, with_segment};
pub use select::{Found, Select};
pub use shapes::{Fixed, Listed, get, only};
pub use template::{Template, Unusable, Values};
