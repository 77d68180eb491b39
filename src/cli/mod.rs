//! The command line: a file for each command, and what they share.
//!
//! A program with spiders of its own gets all of it by calling [`main`] with its registry.

mod cache;
mod check;
mod compile;
mod convert;
mod crawling;
mod export;
mod fetching;
mod get;
mod global;
mod list;
mod logging;
mod new;
mod pluck;
mod portion;
mod progress;
mod report;
mod run;
mod serve;
mod serving;
mod several;
mod shell;
mod show;
mod spotcheck;
mod status;
mod summary;
mod table;
mod test;
mod unflatten;
mod upgrade;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::{IntErrorKind, ParseIntError};
use std::process::ExitCode;
use std::str::FromStr;

use clap::{CommandFactory, Parser, Subcommand};

use crate::engine;
use crate::middlewares::{Middleware, OwnLayers};
use crate::spiders::Registry;
use global::{App, Global};

/// Collects public data, first of all government contracting data (OCDS), and tells the truth about what it got.
#[derive(Parser)]
#[command(name = "crawl", version, max_term_width = 120, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

const EXAMPLES: &str = "\
Examples:
  crawl list mexico
  crawl run mexico_cdmx --from-date 2020-01 --until-date 2021-06
  crawl status mexico_cdmx";

#[derive(Subcommand)]
enum Command {
    /// List the spiders, or those that match some words
    List(list::List),
    /// Describe a spider: its publisher, dates, arguments, pace and caveats
    Show(show::Show),
    /// Crawl one or more publishers
    #[command(alias = "crawl")]
    Run(run::Run),
    /// Crawl URLs or files, without a spider
    Get(get::Get),
    /// Take one value from each publisher, such as its latest date
    Pluck(pluck::Pluck),
    /// Say whether a crawl is complete, and if not, why
    Status(status::Status),
    /// Turn a crawl into one dataset: JSON Lines, CSV, XLSX, SQLite, Parquet or PostgreSQL
    Export(export::Export),
    /// Write one HTML page on whether crawls are complete, and what they hold
    Report(report::WriteReport),
    /// Turn spreadsheets into OCDS
    Unflatten(unflatten::Unflatten),
    /// Merge each contracting process's releases into one
    Compile(compile::Compile),
    /// Upgrade OCDS 1.0 to 1.1
    Upgrade(upgrade::Upgrade),
    /// Check data against the standard's schemas
    Check(check::Check),
    /// Start a spider of your own, or draft one from a URL
    New(new::New),
    /// Replay a spider's recording, and compare what it stores with what is expected
    Test(test::Test),
    /// Print five random entries of a crawl, and how often each field is filled
    Spotcheck(spotcheck::Spotcheck),
    /// List, count, show or clear cached responses
    Cache(cache::Cache),
    /// Run crawls as jobs, behind Scrapyd's API
    Serve(serve::Serve),
    /// Run the jobs of a server that has --nats
    Worker(worker::Worker),
    /// Print every setting, with its default and meaning
    #[command(after_help = "Example:\n  crawl settings > settings.toml")]
    Settings,
    /// Print a shell's completion script, with the spiders' names
    Completions(shell::Completions),
    /// Print the manual page, or write one for each command
    Man(shell::Man),
}

/// A mistake in the command, which ends it with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// What a command comes to: its exit status, or the error that ended it.
type Exit = anyhow::Result<u8>;

/// The definition of the command line.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Runs the command that this process was given, with the spiders in `registry` and the user's own.
pub fn main(registry: Registry) -> ExitCode {
    Program::new(registry).main()
}

/// The command line, for a program that has middlewares of its own too.
pub struct Program {
    registry: Registry,
    middlewares: OwnLayers,
}

impl Program {
    /// With the spiders in `registry`, and the user's own.
    pub fn new(registry: Registry) -> Self {
        Self { registry, middlewares: OwnLayers::default() }
    }

    /// With one more middleware. It sees every spider's requests: each attempt and redirect, before secrets are put in.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middlewares.push(middleware);
        self
    }

    /// Runs the command that this process was given.
    pub fn main(self) -> ExitCode {
        self.run(std::env::args_os())
    }

    /// Runs the command of these words, the first of which is the program's name.
    pub fn run(self, words: impl IntoIterator<Item: Into<OsString> + Clone>) -> ExitCode {
        let Cli { command, global } = Cli::parse_from(words);
        let outcome = global.start(self).and_then(|app| command.run(app));
        ExitCode::from(outcome.unwrap_or_else(|error| report(&error)))
    }
}

impl Command {
    fn run(self, app: App) -> Exit {
        match self {
            Self::List(command) => command.run(&app),
            Self::Show(command) => command.run(&app),
            Self::Run(command) => command.run(app),
            Self::Get(command) => command.run(app),
            Self::Pluck(command) => command.run(app),
            Self::Cache(command) => command.run(&app),
            Self::Status(command) => command.run(&app),
            Self::Export(command) => command.run(&app),
            Self::Report(command) => command.run(&app),
            Self::Unflatten(command) => command.run(&app),
            Self::Compile(command) => command.run(&app),
            Self::Upgrade(command) => command.run(&app),
            Self::Check(command) => command.run(&app),
            Self::New(command) => command.run(&app),
            Self::Test(command) => command.run(&app),
            Self::Spotcheck(command) => command.run(&app),
            Self::Serve(command) => command.run(&app),
            Self::Worker(command) => command.run(&app),
            Self::Completions(command) => command.run(&app),
            Self::Man(command) => command.run(),
            Self::Settings => Ok(io::stdout().write_all(crate::model::settings::DEFAULTS.as_bytes()).map(|()| 0)?),
        }
    }
}

fn report(error: &anyhow::Error) -> u8 {
    let closed_pipe = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(engine::Error::Io(error)) => error.kind() == io::ErrorKind::BrokenPipe,
        _ => cause.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe),
    };
    if error.chain().any(closed_pipe) {
        return 0;
    }
    // An error that names its cause in its own text would otherwise say it twice.
    let mut text = String::new();
    for cause in error.chain().map(ToString::to_string) {
        if !text.ends_with(&cause) {
            text += &if text.is_empty() { cause } else { format!(": {cause}") };
        }
    }
    logging::fatal(&text);
    if error.is::<Usage>() || matches!(error.downcast_ref(), Some(engine::Error::Usage(_))) { 2 } else { 1 }
}

/// Reads an option that counts from 1, for which the standard message is in Rust's terms.
fn positive<T: FromStr<Err = ParseIntError>>(text: &str) -> Result<T, &'static str> {
    text.parse().map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow => "it is too large",
        _ => "it must be a whole number, from 1",
    })
}
