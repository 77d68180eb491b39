//! For writing spiders: the files that one starts from, a draft from a URL, a test by replay, and a look at a crawl.

pub mod draft;
mod entries;
pub mod scaffold;
pub mod spotcheck;
pub mod trial;
