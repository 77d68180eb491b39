//! Turns spreadsheets (CSV, XLSX, ODS) into JSON: a heading is a path, a row is an object, and rows join by id.
//!
//! Any row may join any other, so every sheet is read before anything is written. The filled cells wait in a store that
//! moves to disk when it is large, and memory holds only an index of the rows.
//!
//! ```
//! use crawl::model::{Body, Settings, UnflattenOptions};
//! use crawl::ocds::Version;
//! use crawl::ocds::unflatten::{Source, Unflattener, Warning};
//!
//! let table = Body::from("ocid,id,tender/value/amount\nocds-213czf-1,1,1500.50\n");
//! let unflattener = Unflattener::new(&UnflattenOptions::default(), Version::V1_1, Settings::default().limits)?;
//! let mut json = Vec::new();
//! let warn = |warning: Warning| eprintln!("{warning}");
//! unflattener.unflatten(Source::Body { name: "tenders.csv", body: &table }, &mut json, &warn)?;
//! assert!(String::from_utf8_lossy(&json).contains(r#""tender":{"value":{"amount":1500.50}}"#));
//! # Ok::<(), crawl::ocds::unflatten::UnflattenError>(())
//! ```

mod commands;
mod date;
mod error;
mod heading;
mod join;
mod meta;
mod node;
mod number;
mod read;
mod sheet;
mod table;
#[cfg(test)]
mod tests;
mod value;
mod warning;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::Path;

use commands::Commands;
use encoding_rs::Encoding;
pub use error::UnflattenError;
use jiff::tz::TimeZone;
use meta::Meta;
pub(super) use number::Decimal;
use rayon::prelude::*;
use sheet::Store;
use table::{Rules, Table};
pub use warning::{Problem, Repeats, Warning};

use super::Version;
use super::schema::Schema;
use super::tree::write_string;
use crate::model::settings::Limits;
use crate::model::{Body, UnflattenOptions, UnflattenSchema, text};

/// A field that is no part of the data. Where ids are shared or missing, it tells which rows are of one object.
pub(super) const ROW_NUMBER: &str = "#row";

type Result<T, E = UnflattenError> = std::result::Result<T, E>;

/// What to unflatten. A file's format is known by its content.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A workbook, a CSV file, or a folder of CSV files.
    Path(&'a Path),
    /// A workbook or a CSV file that has been downloaded.
    Body {
        /// Its file name.
        name: &'a str,
        /// Its bytes.
        body: &'a Body,
    },
}

/// Hears of warnings and progress, from any thread. A closure that takes a [`Warning`] is one.
pub trait Observer: Sync {
    /// Takes a warning.
    fn warn(&self, warning: Warning);

    /// Takes word of progress, and says whether to carry on.
    fn advance(&self, _progress: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: Fn(Warning) + Sync> Observer for F {
    fn warn(&self, warning: Warning) {
        self(warning);
    }
}

/// How far the work has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The rows read so far or, once there is a total, the rows written.
    pub rows: u64,
    /// The rows to write. `None` while the sheets are being read.
    pub total: Option<u64>,
}

fn report(observer: &dyn Observer, progress: Progress) -> Result<()> {
    observer.advance(progress).continue_value().ok_or(UnflattenError::Stopped)
}

/// What was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The rows of data, on all sheets but the Meta sheet.
    pub rows: u64,
    /// The objects in the root list.
    pub objects: u64,
    /// Whether some heading names a field of the schema. True if there is no schema.
    pub fits_schema: bool,
}

/// Unflattens any number of spreadsheets with one set of options.
#[derive(Debug)]
pub struct Unflattener {
    options: UnflattenOptions,
    version: Version,
    limits: Limits,
    own_schema: Option<Schema>,
    zone: TimeZone,
    encoding: Option<&'static Encoding>,
}

impl Unflattener {
    /// Checks the options, and loads the schema that they name. `version` chooses among the standard's schemas, and
    /// `limits` bounds how far a workbook may expand.
    pub fn new(options: &UnflattenOptions, version: Version, limits: Limits) -> Result<Self> {
        let own_schema = match &options.schema {
            UnflattenSchema::File(path) => Some(Schema::from_file(path)?),
            UnflattenSchema::Standard | UnflattenSchema::None => None,
        };
        let zone = match &options.timezone {
            Some(name) => TimeZone::get(name).map_err(|_| UnflattenError::UnknownTimeZone(name.clone()))?,
            None => TimeZone::UTC,
        };
        let encoding = options
            .encoding
            .as_ref()
            .map(|label| text::named(label).map_err(|_| UnflattenError::UnknownEncoding(label.clone())));
        Ok(Self { options: options.clone(), version, limits, own_schema, zone, encoding: encoding.transpose()? })
    }

    /// Writes one JSON object: the Meta sheet's fields, then the root list with an object on each line. Nothing is
    /// written unless all of the input can be read.
    pub fn unflatten(&self, source: Source<'_>, out: &mut dyn Write, observer: &dyn Observer) -> Result<Summary> {
        let options = &self.options;
        let store = Store::new(observer);
        let mut sheets = read::Reader { store: &store, encoding: self.encoding, limits: self.limits }.read(source)?;
        let meta = Meta::take(&mut sheets, options, &store)?;
        let inherited = meta.as_ref().map(|meta| meta.commands.clone()).unwrap_or_default();

        let standard = options.schema == UnflattenSchema::Standard;
        let rules = Rules {
            schema: self.own_schema.as_ref().or_else(|| standard.then(|| Schema::builtin(self.version))),
            convert_titles: options.convert_titles,
            zone: &self.zone,
            root_id: Some(options.root_id.as_deref().unwrap_or("ocid")).filter(|name| !name.is_empty()),
            id_name: options.id_name.as_deref().or(inherited.id_name.as_deref()).unwrap_or("id"),
        };
        let list_key = options.root_list_path.as_deref().or(inherited.root_list_path.as_deref()).unwrap_or("releases");

        let mut tables = Vec::new();
        for mut sheet in sheets {
            let commands = Commands::take(&mut sheet, &store)?;
            tables.extend(Table::new(sheet, commands.as_ref().unwrap_or(&inherited), rules, &store)?);
        }
        tables.par_iter_mut().try_for_each(|table| table.learn_decimal_mark(&store))?;
        let order = join::Order::of(&tables, &store)?;

        let mut opening = String::from("{");
        if let Some(meta) = meta {
            let schema = standard.then(|| Schema::release_package(self.version));
            meta.write_fields(Rules { schema, ..rules }, list_key, &store, &mut opening)?;
        }
        write_string(list_key, &mut opening);
        opening.push_str(":[");
        out.write_all(opening.as_bytes()).map_err(UnflattenError::Write)?;
        let objects = order.write(&tables, &store, out)?;
        out.write_all(b"\n]}\n").and_then(|()| out.flush()).map_err(UnflattenError::Write)?;
        let fits_schema = rules.schema.is_none() || tables.iter().any(Table::names_a_field);
        Ok(Summary { rows: order.rows(), objects, fits_schema })
    }
}
