//! One HTML page about some crawls. It has no script, and loads nothing.

mod calendar;
mod data;
mod html;
mod ranking;
mod state;
mod survey;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use indicatif::{DecimalBytes, HumanCount};

use super::steps::CheckResults;
use super::{Form, Selection, Source, Step, Tally, Watch};
use crate::engine::journal::Journal;
use crate::engine::{self, Summary, directory};
use crate::model::Granularity;
use crate::model::settings::Limits;
use html::{Page, Text};
use survey::Survey;

const WARNINGS_SHOWN: usize = 10;

/// A page about some crawls.
pub struct Report {
    /// The whole page.
    pub html: String,
    /// Whether no crawl is known to lack anything.
    pub complete: bool,
}

/// All that the page says of one crawl.
struct Crawl {
    name: String,
    directory: PathBuf,
    summary: Option<Summary>,
    warnings: Vec<String>,
    /// Or else why it couldn't be checked.
    check: Option<Result<CheckResults, String>>,
    tally: Tally,
    survey: Survey,
}

impl Report {
    /// Whether the first kilobyte of a file is that of a report.
    pub fn is_start_of_one(head: &[u8]) -> bool {
        memchr::memmem::find(head, html::SIGNATURE.as_bytes()).is_some()
    }

    /// Reads the crawls in these directories, which may be running, or have no journal.
    pub fn of(directories: &[PathBuf], limits: Limits, watch: Watch<'_>) -> anyhow::Result<Self> {
        let crawls: Vec<_> = directories.iter().map(|one| Crawl::read(one, limits, watch)).collect::<Result<_, _>>()?;
        let title = match &crawls[..] {
            [one] => one.name.clone(),
            all => format!("{} crawls", all.len()),
        };
        let mut page = Page::start(&title)?;
        if crawls.len() > 1 {
            overview(&mut page, &title, &crawls)?;
        }
        for (crawl, number) in crawls.iter().zip(1..) {
            crawl.write(&mut page, number)?;
        }
        Ok(Self { html: page.finish()?, complete: !crawls.iter().any(Crawl::lacks_data) })
    }
}

impl Crawl {
    fn read(directory: &Path, limits: Limits, watch: Watch<'_>) -> Result<Self, engine::Error> {
        let (mut summary, mut warnings, mut check) = (None, Vec::new(), None);
        if engine::journal::exists(directory) {
            summary = Some(Summary::read(directory)?);
            let journal = Journal::open(directory)?;
            (warnings, check) = (journal.warnings(WARNINGS_SHOWN)?, CheckResults::read(&journal)?);
        }
        let (survey, tally) = if summary.as_ref().is_some_and(|summary| !summary.header.kind.is_ocds()) {
            Default::default()
        } else {
            let selection = Selection { form: Form::Releases, ..Selection::default() };
            Survey::of(&Source::open(directory, selection, limits)?, watch)?
        };
        let check_now = || CheckResults::of(directory, limits, watch).map_err(|error| format!("{error:#}"));
        let is_ocds = summary.as_ref().is_none_or(|summary| summary.header.kind.is_ocds());
        let check = (is_ocds && tally.entries > 0).then(|| check.map_or_else(check_now, Ok));
        // Being told to stop mustn't pass for a check that failed.
        watch(Step::Waiting)?;
        let spider =
            directory.canonicalize()?.parent().and_then(Path::file_name).map(|name| name.display().to_string());
        Ok(Self {
            name: spider.unwrap_or_default(),
            directory: directory.to_owned(),
            summary,
            warnings,
            check,
            tally,
            survey,
        })
    }

    fn lacks_data(&self) -> bool {
        self.tally.lost > 0 || self.summary.as_ref().is_some_and(|summary| !summary.complete)
    }

    /// When it began, by the name of its directory.
    fn time(&self) -> String {
        directory::time_of(&self.directory)
            .map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
            .unwrap_or_default()
    }

    fn write(&self, page: &mut Page, number: usize) -> std::fmt::Result {
        let (name, badge) = (Text(&self.name), state::badge(self));
        write!(
            page,
            r#"<article id="crawl-{number}"><header><h1>{name} {badge}</h1><p class="note">Crawl of {}"#,
            self.time()
        )?;
        if let Some(range) = self.summary.as_ref().and_then(|summary| summary.range) {
            write!(page, ", asking for {}", range.describe(Granularity::Date))?;
        }
        write!(page, "</p></header>")?;
        state::verdict(page, self)?;
        self.figures(page)?;
        if self.tally.entries > 0 {
            calendar::write(page, self)?;
        }
        state::failures(page, self)?;
        if self.tally.entries > 0 {
            data::organizations(page, &self.survey)?;
            data::coverage(page, &self.survey, self.tally.entries)?;
        }
        self.check.iter().try_for_each(|results| data::check(page, results))?;
        write!(page, "</article>")
    }

    fn figures(&self, page: &mut Page) -> std::fmt::Result {
        let mut figures = Vec::new();
        if self.tally.records > 0 {
            figures.push(("Records", HumanCount(self.tally.records).to_string()));
        }
        if self.tally.entries > 0 {
            let counts = [
                ("Releases", self.tally.entries),
                ("Processes", self.survey.processes),
                ("Repeats", self.tally.repeats),
            ];
            figures.extend(counts.map(|(label, number)| (label, HumanCount(number).to_string())));
        }
        if let Some(summary) = &self.summary {
            figures.push(("Files", HumanCount(summary.files).to_string()));
            figures.push(("Size", DecimalBytes(summary.bytes).to_string()));
            figures.push(("Failures", HumanCount(summary.failures).to_string()));
        }
        write!(page, r#"<dl class="figures">"#)?;
        figures.iter().try_for_each(|(label, value)| write!(page, "<div><dt>{label}</dt><dd>{value}</dd></div>"))?;
        write!(page, "</dl>")
    }
}

fn overview(page: &mut Page, title: &str, crawls: &[Crawl]) -> std::fmt::Result {
    write!(page, "<header><h1>{title}</h1></header><section>")?;
    page.table(
        &["Spider", "State", ">Releases", ">Failures", "Release dates", "Crawled"],
        crawls.iter().zip(1..),
        |(crawl, number)| {
            vec![
                format!(r##"<a href="#crawl-{number}">{}</a>"##, Text(&crawl.name)),
                state::badge(crawl),
                HumanCount(crawl.tally.entries).to_string(),
                crawl.summary.as_ref().map(|summary| HumanCount(summary.failures).to_string()).unwrap_or_default(),
                calendar::span(&crawl.survey),
                format!("<time>{}</time>", crawl.time()),
            ]
        },
    )?;
    write!(page, "</section>")
}
