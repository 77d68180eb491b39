//! Collects public data from publishers that are slow, odd and unreliable.

pub mod cli;
pub mod crawler;
pub mod engine;
pub mod export;
pub mod jobs;
pub mod json;
#[path = "../middlewares/mod.rs"]
pub mod middlewares;
pub mod model;
pub mod ocds;
#[path = "../pipelines/mod.rs"]
pub mod pipelines;
pub mod pluck;
#[path = "../spiders/mod.rs"]
pub mod spiders;
pub mod state;

pub use crawler::{Config, Crawler, Options};
