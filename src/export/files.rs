//! Exports to standard output, a file or a folder.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

use super::staging::{Destination, Staging};
use super::tables::{self, Work};
use super::{Exported, FileFormat, Replace, Source, Step, Tally, Watch};
use crate::ocds::flatten::{Style, Take, flatten};
use crate::ocds::parallel::in_batches_of_lines;

const BUFFER: usize = 256 << 10;

/// Fails if an export of one of `crawls` couldn't be written to `path`.
pub(super) fn check(format: FileFormat, path: &Path, replace: Replace, crawls: &Path) -> Result<()> {
    Destination { format, path, replace, crawls }.stage().map(drop).with_context(|| cannot_write(path))
}

pub(super) fn write(
    source: &Source,
    format: FileFormat,
    path: &Path,
    replace: Replace,
    watch: Watch,
) -> Result<Exported> {
    let crawl = source.directory().canonicalize()?;
    let destination = Destination { format, path, replace, crawls: crawl.parent().unwrap_or(&crawl) };
    let whole = || {
        let staging = destination.stage()?;
        let as_tables = |style, write| write_tables(source, &staging, style, write, watch);
        let exported = match format {
            FileFormat::JsonLines => write_lines(source, File::create_new(staging.path())?, watch)?,
            FileFormat::GzippedJsonLines => write_gzipped(source, File::create_new(staging.path())?, watch)?,
            FileFormat::Csv => as_tables(Style::Spreadsheet, tables::write_csv as WriteTables)?,
            FileFormat::Xlsx => as_tables(Style::Spreadsheet, tables::write_xlsx)?,
            FileFormat::Sqlite => as_tables(Style::Database, tables::write_sqlite)?,
            FileFormat::Parquet => as_tables(Style::Database, tables::write_parquet)?,
        };
        watch(Step::Waiting)?;
        destination.commit(staging, &crawl).map(|()| exported)
    };
    whole().with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("can't export to {}", path.display())
}

pub(super) fn write_lines(source: &Source, out: impl Write, watch: Watch) -> io::Result<Exported> {
    let mut out = BufWriter::with_capacity(BUFFER, out);
    let tally = source.read(watch, |json| out.write_all(json.as_bytes()).and_then(|()| out.write_all(b"\n")))?;
    out.flush()?;
    Ok(Exported::of(source, tally, 0))
}

/// Compresses on every core, since gzip's members can follow one another.
fn write_gzipped(source: &Source, mut out: File, watch: Watch) -> io::Result<Exported> {
    let mut tally = Tally::default();
    let compress = |lines: &str, _| {
        let mut member = GzEncoder::new(Vec::new(), Compression::new(3));
        member.write_all(lines.as_bytes()).and_then(|()| member.finish())
    };
    in_batches_of_lines(
        |take| source.read(watch, take).map(|read| tally = read),
        compress,
        |member| out.write_all(&member?),
    )?;
    Ok(Exported::of(source, tally, 0))
}

type WriteTables = fn(Work<'_>, &Path) -> Result<()>;

fn write_tables(
    source: &Source,
    staging: &Staging,
    style: Style,
    write: WriteTables,
    watch: Watch,
) -> Result<Exported> {
    let (source, mut tally) = (source.of_releases(), Tally::default());
    let entries = |take: Take| source.read(watch, take).map(|read| tally = read);
    let tables = flatten(entries, source.subject(), style, staging.spool()?)?;
    tables.left_out.iter().for_each(|warning| tracing::warn!("{warning}"));
    tally.entries -= tables.left_out.len() as u64;
    tally.lost += tables.left_out.len() as u64;
    write(Work { tables: &tables, watch }, &staging.path())?;
    Ok(Exported::of(&source, tally, tables.all.len()))
}
