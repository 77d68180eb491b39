//! `crawl pluck`

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use bytesize::ByteSize;
use clap::Args;

use super::crawling::{self, Ran};
use super::fetching::Fetching;
use super::get::pointer;
use super::global::App;
use super::{Exit, Usage, logging, positive, summary, table};
use crate::engine::{Ending, Outcome};
use crate::model::settings::parse_duration;
use crate::pluck::{self, Plucked, Pointer};

const SKIPPED: &str = "pluck_skipped.json";
const EXAMPLES: &str = "\
Examples:
  crawl pluck
  crawl pluck georgia_releases france --package-pointer /publisher/name
  crawl pluck --release-pointer /date --truncate 10

The values also go in a file named for the pointer, such as pluck-release-date.csv.
Exit status: 0 every source gave a package, 3 some did, 1 none did, 2 usage, 130 interrupted.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Pluck {
    /// The spiders [default: all that don't duplicate another]
    #[arg(value_name = "SPIDER")]
    spiders: Vec<String>,
    /// Take the value at this JSON Pointer in the first package
    #[arg(long, short, value_name = "POINTER", value_parser = pointer, conflicts_with = "release_pointer")]
    package_pointer: Option<String>,
    /// Take the greatest value at this one among that package's releases
    #[arg(long, short, value_name = "POINTER", value_parser = pointer, default_value = "/date")]
    release_pointer: String,
    /// Cut each value to N characters
    #[arg(long, short, value_name = "N", value_parser = positive::<NonZeroUsize>)]
    truncate: Option<NonZeroUsize>,
    /// Read no more of a plain JSON download than this: 10000, 1MB
    #[arg(long, value_name = "SIZE")]
    max_bytes: Option<ByteSize>,
    /// Stop waiting for the remaining sources after this long: 90s, 2h
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    max_time: Option<Duration>,
    #[command(flatten)]
    fetching: Fetching,
}

impl Pluck {
    pub(super) fn run(self, app: App) -> Exit {
        let (registry, crawler) = (app.registry()?, self.fetching.crawler(&app)?);
        let pointer =
            self.package_pointer.clone().map_or(Pointer::Release(self.release_pointer.clone()), Pointer::Package);
        let (all, max_bytes) = (self.spiders.is_empty(), self.max_bytes.map(|size| size.0).filter(|size| *size > 0));
        let mut names: Vec<_> =
            if all { registry.names().collect() } else { self.spiders.iter().map(String::as_str).collect() };
        names.sort_unstable();
        names.dedup();
        let (mut crawls, mut pluckers, mut skipped) = (Vec::new(), BTreeMap::new(), Vec::new());
        for name in names {
            let spider = match registry.get(name) {
                Err(unknown) if !all => return Err(Usage(unknown).into()),
                spider => spider,
            };
            let prepared = spider.and_then(|spider| match spider.describe().skip_pluck.clone().filter(|_| all) {
                Some(reason) => Err(reason),
                None => pluck::prepare(&crawler, spider, &pointer, max_bytes).map_err(|error| error.to_string()),
            });
            match prepared {
                Ok((crawl, plucker)) => {
                    crawls.push(crawl);
                    pluckers.insert(name, plucker);
                }
                Err(reason) => skipped.push((name, reason)),
            }
        }
        if let (true, Some((name, reason))) = (crawls.is_empty(), skipped.first()) {
            return Err(Usage(format!("{name} is skipped, which leaves nothing to pluck: {reason}")).into());
        }

        let folder = Path::new(&app.settings.paths.pluck);
        let path = folder.join(pointer.file_name());
        let unwritable = || format!("can't write {}", path.display());
        // Now, so that a folder that can't be written doesn't waste the requests.
        let open = fs::create_dir_all(folder).and_then(|()| File::options().create(true).append(true).open(&path));
        let file = open.with_context(unwritable)?;
        if all {
            write_skipped(&skipped).with_context(|| format!("can't write {SKIPPED}"))?;
        }

        let (ran, interrupted) = crawling::run_all(crawls, self.max_time)?;
        let plucked = |one: &Ran| pluckers.get(one.spider.as_str()).and_then(|plucker| plucker.plucked());
        let mut rows: Vec<_> =
            ran.iter().map(|one| [one.spider.clone(), self.cell(&pointer, plucked(one), one)]).collect();
        write_values(file, &rows, folder.as_os_str().is_empty()).with_context(unwritable)?;
        rows.sort();
        rows.extend(skipped.iter().map(|(name, reason)| [name.to_string(), format!("skipped: {reason}")]));
        // A reader that has gone mustn't hide the exit status.
        table::print(["SPIDER", "VALUE"], rows).ok();

        let answered = ran.iter().filter_map(plucked).count();
        if logging::is_chatty() {
            let (asked, skipped, path) = (ran.len(), skipped.len(), path.display());
            logging::say(&format!(
                "{answered} of {asked} gave a package, {skipped} skipped. The values are in {path}."
            ));
        }
        let outcome = match answered {
            _ if interrupted => Outcome::Interrupted,
            _ if answered == ran.len() => Outcome::Complete,
            0 => Outcome::Failed,
            _ => Outcome::Incomplete,
        };
        Ok(outcome.exit_status())
    }

    fn cell(&self, pointer: &Pointer, plucked: Option<&Plucked>, ran: &Ran) -> String {
        match plucked {
            Some(Plucked::Text(text) | Plucked::Json(text)) => {
                text.chars().take(self.truncate.map_or(usize::MAX, NonZeroUsize::get)).collect()
            }
            Some(Plucked::Absent) => format!("error: {} not found", pointer.text()),
            Some(Plucked::NotInInitialBytes) => format!("error: {} not found within initial bytes", pointer.text()),
            None => why_nothing(ran),
        }
    }
}

fn why_nothing(ran: &Ran) -> String {
    match &ran.result {
        Some(Ok(finished)) if !matches!(finished.summary.ending, Some(Ending::Interrupted | Ending::OutOfTime)) => {
            let first = finished.summary.groups.iter().flat_map(|group| &group.examples).next();
            let cause =
                first.map(|failure| failure.message.clone()).or_else(|| summary::main_trouble(&finished.summary));
            format!("error: {}", cause.as_deref().unwrap_or("no data was found"))
        }
        Some(Err(error)) => format!("error: {error}"),
        _ => "closed: shutdown".to_owned(),
    }
}

fn write_values(file: File, rows: &[[String; 2]], replace: bool) -> std::io::Result<()> {
    if replace {
        file.set_len(0)?;
    }
    let mut out = csv::Writer::from_writer(file);
    for [spider, value] in rows {
        // A spreadsheet would run a publisher's text as a formula.
        let is_formula = value.starts_with(['=', '+', '-', '@', '\t', '\r']) && value.parse::<f64>().is_err();
        out.write_record([&format!("{}{value}", if is_formula { "'" } else { "" }), spider])?;
    }
    out.flush()
}

fn write_skipped(skipped: &[(&str, String)]) -> std::io::Result<()> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    skipped.iter().for_each(|(name, reason)| by_reason.entry(reason).or_default().push(name));
    fs::write(SKIPPED, format!("{:#}\n", serde_json::json!(by_reason)))
}
