//! Collects public data from publishers that are slow, odd and unreliable.

pub mod ocds;

pub mod model;

pub mod json;
#[path = "../spiders/mod.rs"]
pub mod spiders;

#[path = "../pipelines/mod.rs"]
pub mod pipelines;
