//! `crawl cache`

use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use clap::{Args, Subcommand};
use indicatif::DecimalBytes;
use jiff::Timestamp;

use super::global::App;
use super::{Exit, Usage, logging, summary, table};
use crate::middlewares::{self, CacheEntry, CacheError, CacheFilter, Vault};
use crate::model::{MaxAge, Request};

const EXAMPLES: &str = "\
Examples:
  crawl cache list --spider germany
  crawl cache count --host publisher.example --path '/v1/releases/*'
  crawl cache show 'https://publisher.example/v1/releases?page=2'
  crawl cache clear --older-than 30d";
/// A table is held in memory to be aligned.
const MOST_ROWS: u64 = 50_000;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Cache {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the responses
    List {
        /// Print a JSON object on each line
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        which: Which,
    },
    /// Print how many responses there are
    Count(Which),
    /// Print the body of the newest response
    Show(Which),
    /// Remove responses, with the older ones to the same requests
    Clear(Which),
}

#[derive(Args)]
#[command(next_help_heading = "Which responses")]
struct Which {
    /// A request's URL, or a response's number in the list
    #[arg(value_name = "URL|ID")]
    target: Option<String>,
    /// From this host
    #[arg(long)]
    host: Option<String>,
    /// With a path like this: '/v1/releases/*'
    #[arg(long, value_name = "GLOB")]
    path: Option<String>,
    /// With this HTTP status
    #[arg(long, value_name = "CODE")]
    status: Option<u16>,
    /// Fetched by this spider
    #[arg(long, value_name = "NAME")]
    spider: Option<String>,
    /// Older than a duration or a date: 30d, 2020-01-31
    #[arg(long, value_name = "AGE", value_parser = age)]
    older_than: Option<MaxAge>,
    /// Newer than a duration or a date
    #[arg(long, value_name = "AGE", alias = "max-age", value_parser = age)]
    newer_than: Option<MaxAge>,
    /// Those that a refresh has replaced, too
    #[arg(long)]
    history: bool,
}

/// An unset variable in a script mustn't clear everything.
fn age(text: &str) -> Result<MaxAge, String> {
    Some(text.parse()?).filter(|age| *age != MaxAge::Unlimited).ok_or_else(|| "it can't be empty".to_owned())
}

impl Which {
    fn filter(&self, app: &App) -> Result<CacheFilter, Usage> {
        let id = self.target.as_ref().and_then(|target| target.parse().ok());
        let masked = |url: &String| {
            let url =
                url.parse().map_err(|_| Usage("Name a response by its whole URL, or by its number.".to_owned()))?;
            let mut request = Request::get(url);
            Vault::new(&app.settings.secrets.parameters).conceal(&mut request);
            Ok(request.url)
        };
        let limit = |age: MaxAge| age.limit(Timestamp::now()).unwrap_or(Timestamp::UNIX_EPOCH);
        Ok(CacheFilter {
            id,
            url: self.target.as_ref().filter(|_| id.is_none()).map(masked).transpose()?,
            host: self.host.clone(),
            path: self.path.clone(),
            status: self.status,
            spider: self.spider.clone(),
            until: self.older_than.map(limit),
            after: self.newer_than.map(limit),
            history: self.history,
        })
    }
}

impl Cache {
    pub(super) fn run(self, app: &App) -> Exit {
        let (Action::List { which, .. } | Action::Count(which) | Action::Show(which) | Action::Clear(which)) =
            &self.action;
        let (filter, directory) = (which.filter(app)?, &app.settings.cache.directory);
        let outcome = middlewares::Cache::open(directory).and_then(|cache| self.action.run(cache.as_ref(), &filter));
        match outcome {
            Ok(true) => Ok(0),
            Ok(false) => {
                anyhow::bail!("No response in {} matches. `crawl cache list` lists them.", directory.display())
            }
            // A closed pipe is known by its type.
            Err(CacheError::Io(error)) => Err(error.into()),
            Err(error) => Err(anyhow::anyhow!("{error}")).context(format!("The cache in {}", directory.display())),
        }
    }
}

impl Action {
    /// Gives whether there was what it needed.
    fn run(&self, cache: Option<&middlewares::Cache>, filter: &CacheFilter) -> Result<bool, CacheError> {
        let mut out = io::BufWriter::new(io::stdout());
        let count = || cache.map_or(Ok(0), |cache| cache.count(filter));
        match (self, cache) {
            (Self::Count(_), _) => writeln!(out, "{}", count()?)?,
            (Self::List { json: true, .. }, Some(cache)) => {
                cache.each(filter, |entry| writeln!(out, "{}", serde_json::json!(entry)))?;
            }
            (Self::List { .. }, Some(cache)) if count()? > 0 => print_table(cache, filter)?,
            (Self::List { .. }, _) => tracing::info!("No cached response matches. `crawl run --cache` keeps them."),
            (Self::Show(_), _) => match cache.map_or(Ok(None), |cache| cache.body(filter))? {
                None => return Ok(false),
                Some(body) if io::stdout().is_terminal() && body.in_memory().is_some() => {
                    let text = String::from_utf8_lossy(&body.bytes()?).replace('\r', "").replace('\t', "    ");
                    writeln!(out, "{}", logging::printable(&text))?;
                }
                Some(body) => _ = io::copy(&mut body.reader()?, &mut out)?,
            },
            (Self::Clear(_), _) => {
                let removed = cache.map_or(Ok(0), |cache| cache.clear(filter))?;
                tracing::info!("Removed {}.", summary::count(removed, "responses"));
            }
        }
        out.flush()?;
        Ok(true)
    }
}

fn print_table(cache: &middlewares::Cache, filter: &CacheFilter) -> Result<(), CacheError> {
    let print = |rows: &mut Vec<_>| {
        table::print([">ID", "CHECKED (UTC)", "SPIDER", ">STATUS", ">SIZE", "REQUEST"], rows.drain(..))
    };
    let mut rows = Vec::new();
    cache.each(filter, |CacheEntry { id, method, url, spider, mirror, status, checked, size, .. }| {
        if rows.len() as u64 == MOST_ROWS {
            print(&mut rows)?;
        }
        let time = checked.parse::<Timestamp>().map_or(checked, |time| time.strftime("%Y-%m-%d %H:%M").to_string());
        let request = format!("{method} {url}{}", mirror.map(|url| format!(" (from {url})")).unwrap_or_default());
        rows.push([id.to_string(), time, spider, status.to_string(), DecimalBytes(size).to_string(), request]);
        Ok(())
    })?;
    Ok(print(&mut rows)?)
}
