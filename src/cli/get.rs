//! `crawl get`

use std::path::Path;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use url::Url;

use super::crawling::{self, Crawling};
use super::fetching::{Fetching, option_words};
use super::global::App;
use super::{Exit, Usage};
use crate::model::{Decode, Format, Kind, OcdsVersion, UnflattenOptions};
use crate::spiders::Urls;

const EXAMPLES: &str = "\
Examples:
  crawl get https://example.org/releases.json --follow /links/next
  crawl get releases.jsonl.gz --data-type release --line-delimited";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Get {
    /// URLs, files or folders. Archives are opened
    #[arg(value_name = "URL|PATH", required = true)]
    targets: Vec<String>,
    /// What each value is
    #[arg(long, value_enum, default_value = "release-package", help_heading = "Format")]
    data_type: DataType,
    /// Where the data is, as a dotted path; `item` is each item of an array: results.item
    #[arg(long, value_name = "PATH", help_heading = "Format")]
    root_path: Option<String>,
    /// There is a value on each line
    #[arg(long, help_heading = "Format")]
    line_delimited: bool,
    /// Values follow each other
    #[arg(long, conflicts_with = "line_delimited", help_heading = "Format")]
    concatenated: bool,
    /// Store a big package as packages of 100
    #[arg(long, help_heading = "Format")]
    resize: bool,
    /// The text's encoding, if it isn't UTF-8: iso-8859-1
    #[arg(long, value_name = "LABEL", help_heading = "Format")]
    encoding: Option<String>,
    /// The files are spreadsheets: CSV, XLSX or ODS
    #[arg(long, help_heading = "Format")]
    unflatten: bool,
    /// The version that bare releases or records are packaged under [default: 1.1]
    #[arg(long, value_name = "VERSION", value_parser = ["1.0", "1.1"], help_heading = "Format")]
    ocds_version: Option<String>,
    /// Follow next links, found at this JSON Pointer: /links/next
    #[arg(long, value_name = "POINTER", value_parser = pointer, help_heading = "Format")]
    follow: Option<String>,
    #[command(flatten)]
    crawling: Crawling,
    #[command(flatten)]
    fetching: Fetching,
}

#[derive(Clone, Copy, ValueEnum)]
enum DataType {
    Release,
    Record,
    #[value(alias = "release_package")]
    ReleasePackage,
    #[value(alias = "record_package")]
    RecordPackage,
}

/// Reads a JSON Pointer.
pub(super) fn pointer(text: &str) -> Result<String, String> {
    if text.starts_with('/') {
        Ok(text.to_owned())
    } else {
        Err(format!("a JSON Pointer starts with a slash, as in /{}", text.replace('.', "/")))
    }
}

impl Get {
    pub(super) fn run(self, app: App) -> Exit {
        app.config.check_names(app.registry()?.names(), |_| false).map_err(Usage)?;
        let mut options = self.crawling.options()?;
        for target in &self.targets {
            options.targets.extend(urls(target)?);
        }
        options.follow.clone_from(&self.follow);
        let head = ["crawl", "get"].map(str::to_owned);
        options.command = [&head[..], &self.words(), &options.command, &self.fetching.words(), &app.words].concat();
        let spider = Urls::new(options.targets.clone(), self.format(), self.follow);
        let crawl = self.fetching.crawler(&app)?.prepare(Arc::new(spider), &options)?;
        crawling::run_one(crawl, self.crawling.max_time)
    }

    fn format(&self) -> Format {
        let stages = [
            self.encoding.clone().map(Decode::Encoding),
            self.unflatten.then(|| Decode::Unflatten(UnflattenOptions::default())),
            self.line_delimited.then_some(Decode::LineDelimited),
            self.concatenated.then_some(Decode::Concatenated),
            self.root_path.clone().map(Decode::RootPath),
            self.resize.then_some(Decode::Resize),
        ];
        Format {
            kind: match self.data_type {
                DataType::Release => Kind::Release,
                DataType::Record => Kind::Record,
                DataType::ReleasePackage => Kind::ReleasePackage,
                DataType::RecordPackage => Kind::RecordPackage,
            },
            ocds_version: if self.ocds_version.as_deref() == Some("1.0") {
                OcdsVersion::V1_0
            } else {
                OcdsVersion::V1_1
            },
            stages: stages.into_iter().flatten().collect(),
            ..Format::default()
        }
    }

    /// The targets and format, as they would be typed again.
    fn words(&self) -> Vec<String> {
        let data_type = self.data_type.to_possible_value().map(|value| value.get_name().to_owned());
        let options = option_words([
            ("--data-type", data_type.filter(|name| name != "release-package")),
            ("--root-path", self.root_path.clone()),
            ("--encoding", self.encoding.clone()),
            ("--ocds-version", self.ocds_version.clone()),
            ("--follow", self.follow.clone()),
        ]);
        let flags = [
            ("--line-delimited", self.line_delimited),
            ("--concatenated", self.concatenated),
            ("--resize", self.resize),
            ("--unflatten", self.unflatten),
        ];
        let flags = flags.into_iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned());
        self.targets.iter().cloned().chain(options).chain(flags).collect()
    }
}

fn urls(target: &str) -> Result<Vec<Url>, Usage> {
    match Url::parse(target) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "file") => Ok(vec![url]),
        // The text may hold a password, so it isn't repeated.
        _ if target.contains("://") => Err(Usage("A URL must be valid, and start with http:// or https://.".into())),
        _ if !Path::new(target).exists() => {
            Err(Usage(format!("There is no file or folder {target}. A URL starts with https://.")))
        }
        _ => local_urls(Path::new(target)),
    }
}

/// The URL of a file, or of each file under a folder that isn't hidden. There is at least one.
pub(super) fn local_urls(path: &Path) -> Result<Vec<Url>, Usage> {
    let urls = Some(urls_under(path)?).filter(|urls| !urls.is_empty());
    urls.ok_or_else(|| {
        Usage(format!("There are no files in {}. Name a file, or a folder that has some.", path.display()))
    })
}

fn urls_under(path: &Path) -> Result<Vec<Url>, Usage> {
    let unreadable = |error| Usage(format!("Can't read {}: {error}.", path.display()));
    if !std::fs::metadata(path).map_err(unreadable)?.is_dir() {
        return Ok(Url::from_file_path(std::path::absolute(path).map_err(unreadable)?).into_iter().collect());
    }
    let mut children: Vec<_> = std::fs::read_dir(path).and_then(Iterator::collect).map_err(unreadable)?;
    children.retain(|child: &std::fs::DirEntry| !child.file_name().as_encoded_bytes().starts_with(b"."));
    children.sort_by_key(std::fs::DirEntry::file_name);
    Ok(children.iter().map(|child| urls_under(&child.path())).collect::<Result<Vec<_>, _>>()?.concat())
}
