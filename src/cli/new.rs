//! `crawl new`

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use clap::Args;

use super::fetching::{Fetching, web_url};
use super::global::App;
use super::test::{Accept, test};
use super::{Exit, Usage, logging};
use crate::authoring::draft::{Draft, post};
use crate::authoring::scaffold::{Scaffold, is_checkout};
use crate::authoring::trial::Trial;
use crate::engine::Outcome;
use crate::middlewares::Recorder;
use crate::model::Request;

/// Names that `crawl` or Cargo has a use for.
const RESERVED: &[&str] =
    &["get", "crawl", "crate", "self", "super", "test", "serde", "build", "deps", "examples", "platforms", "blocks"];
const EXAMPLES: &str = "\
Examples:
  crawl new freedonia
  crawl new freedonia --from https://publisher.example/api/releases
  crawl new freedonia --from https://publisher.example/api/search --post '{\"page\": 1}'
  crawl new freedonia --rust

Exit status: 0 written, 3 drafted with something left to do, 1 failed, 2 usage.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct New {
    /// The spider's name, such as country_publisher
    #[arg(value_parser = name)]
    name: String,
    /// Draft the spider from what this URL gives: data, or a listing that leads to data
    // Text, because clap would repeat a bad value, and a URL may have a password.
    #[arg(long, value_name = "URL", conflicts_with = "rust")]
    from: Option<String>,
    /// Ask that URL by POST, with this body if it takes one: JSON, or name=value&…
    #[arg(long, value_name = "BODY", requires = "from", num_args = 0..=1, default_missing_value = "")]
    post: Option<String>,
    /// Write Rust: a module in a checkout of crawl, and elsewhere a Cargo project
    #[arg(long)]
    rust: bool,
    /// The checkout that a Cargo project depends on [default: the one that this program was built from]
    #[arg(long, value_name = "DIR", requires = "rust")]
    library: Option<PathBuf>,
    #[command(flatten)]
    fetching: Fetching,
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    if !text.starts_with(|first: char| first.is_ascii_lowercase()) || !text.chars().all(is_allowed) {
        Err("a name is small letters, digits and underscores, and starts with a letter: kenya_ppra")
    } else if RESERVED.contains(&text) || text.ends_with("_sample") || text.ends_with("_replay") {
        Err("crawl has its own use for that name")
    } else {
        Ok(text.to_owned())
    }
}

impl New {
    pub(super) fn run(self, app: &App) -> Exit {
        let (name, registry) = (&self.name, app.registry()?);
        let in_checkout = is_checkout(Path::new("."));
        let (scaffold, next) = match self.rust {
            false => (Scaffold::made_up(name, &app.settings.paths.spiders), format!("crawl test {name}")),
            true if in_checkout => (Scaffold::module(name), format!("cargo run -- test {name}")),
            true => (Scaffold::project(name, &self.library()?), format!("cd {name} && cargo test")),
        };
        if let Some(path) = scaffold.obstacle().or(registry.path(name)) {
            return Err(Usage(format!("{} exists, and is left as it is. Choose another name.", path.display())).into());
        }
        if registry.names().any(|other| other == name) {
            let advice = format!("To change it, write spiders/{name}.toml with extends = \"{name}\"");
            return Err(Usage(format!("There is a spider {name} already. {advice}; or choose another name.")).into());
        }
        if let Some(url) = &self.from {
            return self.draft(url, app);
        }
        write(&scaffold)?;
        tracing::info!("Its source is made up. Next: {next}");
        Ok(0)
    }

    fn library(&self) -> Result<PathBuf, Usage> {
        let folder = self.library.as_deref().unwrap_or(Path::new(env!("CARGO_MANIFEST_DIR")));
        let advice = || format!("The source of crawl isn't in {}: say where it is with --library.", folder.display());
        std::path::absolute(folder).ok().filter(|folder| is_checkout(folder)).ok_or_else(|| Usage(advice()))
    }

    fn draft(&self, url: &str, app: &App) -> Exit {
        let (name, url) = (&self.name, web_url(url).map_err(|why| Usage(format!("--from: {why}.")))?);
        let request = match &self.post {
            Some(body) => {
                post(url, body, &app.settings.secrets.parameters).map_err(|why| Usage(format!("--post: {why}.")))?
            }
            None => Request::get(url),
        };
        let (mut crawler, folder) = (self.fetching.crawler(app)?, tempfile::tempdir()?);
        let own = || Arc::new(Recorder::new(folder.path().join("draft.har")));
        let recorder = crawler.network.recorder.get_or_insert_with(own).clone();
        let draft = Draft::new(crawler, name, request)?;
        let har = std::fs::read_to_string(recorder.path()).context("can't read the recording back")?;
        let scaffold = Scaffold::toml(name, &app.settings.paths.spiders, draft.to_toml(), har);

        let mut out = io::stdout();
        let guesses = draft.guesses().map(|guess| format!("Guessed  {guess}"));
        let doubts = draft.doubts.iter().map(|doubt| format!("To do    {doubt}"));
        guesses.chain(doubts).for_each(|line| _ = writeln!(out, "{}", logging::printable(&line)));
        write(&scaffold)?;
        Trial::open(&scaffold.recording)?.ask(draft.asked.clone())?;
        let (passed, text) = test(app, &app.registry()?, name, &scaffold.recording, Accept::IfNothingFails)?;
        writeln!(out, "{text}").ok();
        tracing::info!("Read the draft, and then: crawl run {name} --sample 3 && crawl spotcheck {name}");
        Ok(if passed && draft.doubts.is_empty() { Outcome::Complete } else { Outcome::Incomplete }.exit_status())
    }
}

fn write(scaffold: &Scaffold) -> anyhow::Result<()> {
    scaffold.write()?;
    // A reader that has gone mustn't hide the exit status.
    scaffold.files.iter().for_each(|(path, _)| _ = writeln!(io::stdout(), "Wrote    {}", path.display()));
    Ok(())
}
