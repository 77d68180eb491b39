//! `crawl unflatten`: spreadsheets to a release package.

use std::ops::ControlFlow;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::convert::{OutputArgs, Progress, warn};
use super::global::App;
use super::summary::count;
use super::{Exit, Usage};
use crate::model::settings::LogLevel;
use crate::model::{UnflattenOptions, UnflattenSchema};
use crate::ocds::Version;
use crate::ocds::unflatten::{self, Observer, Repeats, Source, UnflattenError, Unflattener, Warning};

const EXAMPLES: &str = "\
A heading is a path such as awards/0/value/amount, a row is an object, and rows with the same ocid and id join.

Examples:
  crawl unflatten tenders.csv
  crawl unflatten tenders.xlsx --metatab-name Meta --metatab-vertical --output tenders.json
  crawl unflatten tables/ --no-schema --root-id '' --root-list-path rows";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Unflatten {
    /// A CSV, XLSX or ODS file, or a folder of CSV files
    #[arg(value_name = "FILE|FOLDER")]
    input: PathBuf,
    #[command(flatten)]
    output: OutputArgs,

    /// The version of OCDS that gives the fields' types: 1.0 or 1.1
    #[arg(long, value_name = "VERSION", default_value = "1.1", help_heading = "Fields")]
    ocds_version: Version,
    /// Take types and titles from this JSON Schema, in place of the standard's
    #[arg(long, value_name = "FILE", help_heading = "Fields")]
    schema: Option<PathBuf>,
    /// Let each cell keep the type that it has
    #[arg(long, conflicts_with = "schema", help_heading = "Fields")]
    no_schema: bool,
    /// Read headings as the titles of fields, such as Awards:0:Value:Amount
    #[arg(long, help_heading = "Fields")]
    convert_titles: bool,
    /// The field that groups rows, or '' for none [default: ocid]
    #[arg(long, value_name = "NAME", help_heading = "Fields")]
    root_id: Option<String>,
    /// The field by which rows and items join [default: id]
    #[arg(long, value_name = "NAME", help_heading = "Fields")]
    id_name: Option<String>,
    /// The key of the list in the result [default: releases]
    #[arg(long, value_name = "NAME", help_heading = "Fields")]
    root_list_path: Option<String>,

    /// The sheet that holds the package's own fields
    #[arg(long, value_name = "SHEET", help_heading = "Sheets")]
    metatab_name: Option<String>,
    /// That sheet has its headings in column A, and its values in column B
    #[arg(long, help_heading = "Sheets")]
    metatab_vertical: bool,
    /// The time zone of date cells, such as Europe/London [default: UTC]
    #[arg(long, value_name = "NAME", help_heading = "Sheets")]
    timezone: Option<String>,
    /// The encoding of CSV with no byte order mark [default: detected]
    #[arg(long, value_name = "LABEL", help_heading = "Sheets")]
    encoding: Option<String>,
}

impl Unflatten {
    pub(super) fn run(self, app: &App) -> Exit {
        let standard = if self.no_schema { UnflattenSchema::None } else { UnflattenSchema::Standard };
        let options = UnflattenOptions {
            schema: self.schema.map_or(standard, UnflattenSchema::File),
            convert_titles: self.convert_titles,
            root_id: self.root_id,
            id_name: self.id_name,
            root_list_path: self.root_list_path,
            metatab_name: self.metatab_name,
            metatab_vertical: self.metatab_vertical,
            timezone: self.timezone,
            encoding: self.encoding,
        };
        let unflattener = Unflattener::new(&options, self.ocds_version, app.settings.limits).map_err(explain)?;
        let mut output = self.output.open()?;

        let display = Display::new(app.settings.log.level >= LogLevel::Debug);
        let outcome = unflattener.unflatten(Source::Path(&self.input), &mut output, &display);
        display.finish();
        let summary = outcome.map_err(explain)?;
        output.finish()?;

        tracing::info!("Joined {} into {}.", count(summary.rows, "rows"), count(summary.objects, "objects"));
        Ok(0)
    }
}

fn explain(error: UnflattenError) -> anyhow::Error {
    match error {
        UnflattenError::UnknownTimeZone(_) | UnflattenError::UnknownEncoding(_) => Usage(error.to_string()).into(),
        // It names the output already, and a closed pipe is known by its kind.
        UnflattenError::Write(cause) => cause.into(),
        other => other.into(),
    }
}

/// Shows warnings and progress.
struct Display {
    /// `None` if every warning is wanted.
    repeats: Option<Mutex<Repeats>>,
    stage: Mutex<Stage>,
}

struct Stage {
    line: Progress,
    total: Option<u64>,
    rows: u64,
}

impl Stage {
    fn new(verb: &'static str, total: Option<u64>) -> Self {
        Self { line: Progress::new(verb, total).counting("rows"), total, rows: 0 }
    }
}

impl Display {
    fn new(every_warning: bool) -> Self {
        Self { repeats: (!every_warning).then(Mutex::default), stage: Mutex::new(Stage::new("Reading", None)) }
    }

    fn finish(self) {
        drop(self.stage);
        self.repeats.iter().for_each(|repeats| repeats.lock().held_back().for_each(|line| warn(&line)));
    }
}

impl Observer for Display {
    fn warn(&self, warning: Warning) {
        if self.repeats.as_ref().is_none_or(|repeats| repeats.lock().admit(&warning)) {
            warn(&warning.to_string());
        }
    }

    fn advance(&self, progress: unflatten::Progress) -> ControlFlow<()> {
        let mut stage = self.stage.lock();
        if stage.total != progress.total {
            *stage = Stage::new("Joining", progress.total);
        }
        stage.line.advance(progress.rows.saturating_sub(stage.rows));
        stage.rows = progress.rows;
        ControlFlow::Continue(())
    }
}
