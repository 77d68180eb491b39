//! The spiders.

mod registry;
mod urls;

pub use registry::Registry;
pub use urls::Urls;
