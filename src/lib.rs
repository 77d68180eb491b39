//! Collects public data from publishers that are slow, odd and unreliable, and tells the truth about what it got.
//!
//! A [`Spider`](model::Spider) says what to ask for. Its requests go through the [`middlewares`], and the files that
//! come back through the [`pipelines`] into a crawl directory. The [`engine`] keeps a journal of it all, from which a
//! crawl resumes. A [`Crawler`] joins them, and [`export`] turns the result into one dataset.
//!
//! # Running a spider
//!
//! This replays a recording of made-up data. With [`Crawler::default`], it would ask the publisher.
//!
//! ```
//! use crawl::middlewares::{Recording, Route};
//! use crawl::spiders::Registry;
//! use crawl::{Config, Crawler, Options};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let output = &folder.path().to_string_lossy();
//! let mut config = Config::default();
//! config.set("paths.output", output)?;
//! let recording = Recording::open("examples/mexico_cdmx.har".as_ref())?;
//! let crawler = Crawler::new(config, Route::Replay(recording.into()));
//!
//! let options = Options { from: Some("2020-01".parse()?), until: Some("2021-06".parse()?), ..Options::default() };
//! let summary = crawler.run(Registry::builtin().get("mexico_cdmx")?, &options).await?;
//!
//! // A request that failed is no `Err`. It is in the summary, and the crawl isn't complete.
//! assert!(summary.is_complete());
//! assert_eq!(summary.entries, 45);
//! # Ok(())
//! # }
//! ```
//!
//! # Writing one
//!
//! A spider does no I/O. It gives its first requests, and turns each answer into more. A program that registers one
//! gets the whole command line, with resuming, pace, validation and exports.
//!
//! ```no_run
//! use crawl::spiders::Registry;
//! use crawl::spiders::prelude::*;
//!
//! struct Tenders(Description);
//!
//! impl Spider for Tenders {
//!     /// What a request remembers. With several kinds of page, it would be an enum.
//!     type Step = ();
//!
//!     fn description(&self) -> &Description {
//!         &self.0
//!     }
//!
//!     fn start<'a>(&'a self, _: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
//!         only(get("https://publisher.example/files.json")?.then(()))
//!     }
//!
//!     fn parse(&self, (): (), index: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
//!         for href in json::all::<String>(index, "/files/*/url")? {
//!             out.download(Request::get(index.link(&href)?));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let mut registry = Registry::builtin();
//!     registry.register(Tenders(Description { name: "tenders".into(), ..Description::default() }));
//!     crawl::cli::main(registry)
//! }
//! ```
//!
//! # Where to look
//!
//! | To | Use |
//! | --- | --- |
//! | Page through a source, or select from JSON, HTML or XML | [`spiders::blocks`] |
//! | Get one URL, with a crawl's retries, pace and cache | [`Crawler::get_json`], [`Crawler::get_html`] |
//! | Add a tower layer | [`middlewares::Middleware`] |
//! | Add a pipeline stage | [`model::Stage`] |
//! | Ask whether a crawl is complete | [`engine::Summary::read`] |
//! | Unflatten, compile, upgrade or check OCDS | [`ocds`] |
//! | Read JSON of any size | [`json`], [`pipelines::read_entries`] |

mod authoring;
pub mod cli;
pub mod crawler;
pub mod engine;
pub mod export;
mod jobs;
pub mod json;
#[path = "../middlewares/mod.rs"]
pub mod middlewares;
pub mod model;
pub mod ocds;
#[path = "../pipelines/mod.rs"]
pub mod pipelines;
mod pluck;
#[path = "../spiders/mod.rs"]
pub mod spiders;
mod state;

pub use crawler::{Config, Crawler, Options};
