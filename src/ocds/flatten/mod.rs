//! Turns JSON objects into tables: a main one, and one for each list of objects.
//!
//! The columns aren't known until the last object has been seen. So each batch of objects is split into rows on a
//! worker, against a tree of its own paths; the trees are merged; and the rows wait in a temporary file, from which
//! [`Tables`] gives them a table at a time. Nothing here needs OCDS: a schema only refines the types.

mod cell;
mod chunk;
mod names;
mod paths;
mod split;
mod table;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use foldhash::fast::RandomState;

pub use cell::{Cell, ColumnType, Kind};
pub use chunk::Rows;
pub(crate) use names::Names;
pub use table::{Column, Table, Tables};

pub use super::parallel::Take;
use super::parallel::in_batches_of_lines;
use super::schema::Schema;
use super::unflatten::ROW_NUMBER;
use cell::Kinds;
use paths::{Paths, ROOT};
use split::Batch;

/// The most distinct paths. Data that uses its ids as field names has no end of them.
const MAX_PATHS: usize = 20_000;

/// With more objects than this, rows are numbered without looking further for a shared identity.
const MAX_IDENTITIES: usize = 800_000;

/// Who the tables are for.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Style {
    /// A spreadsheet, and `unflatten`: a heading is a whole path, and rows join by their ids, or by number where those won't do.
    Spreadsheet,
    /// SQL: a column has a short name, rows also have links that are unique, and a list of plain values is JSON.
    Database,
}

/// What is being flattened.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// What the objects are, in the plural. It names the main table.
    pub name: &'a str,
    /// The fields that identify an object, which are repeated in the rows of its lists.
    pub keys: &'a [&'a str],
    /// Their schema, if they have one.
    pub schema: Option<&'a Schema>,
}

/// Flattens the objects that `read` gives, each as JSON on one line, on every core, keeping their rows in `spool`.
pub fn flatten(
    read: impl FnOnce(Take<'_>) -> io::Result<()>,
    subject: Subject<'_>,
    style: Style,
    spool: File,
) -> io::Result<Tables> {
    let (mut paths, mut left_out) = (Paths::new(subject), Vec::new());
    let (mut out, mut written) = (BufWriter::with_capacity(1 << 20, &spool), 0);
    // The objects' identities, for as long as each has one of its own.
    let mut distinct = Some(HashSet::<_, RandomState>::default());
    in_batches_of_lines(
        read,
        |lines, first| Batch::split(lines, first, subject, style),
        |mut batch| {
            left_out.append(&mut batch.left_out);
            distinct.take_if(|seen| {
                seen.len() > MAX_IDENTITIES || !batch.identities.iter().all(|it| it.is_some_and(|it| seen.insert(it)))
            });
            let numbers = paths.merge(&batch.paths);
            if paths.len() > MAX_PATHS {
                let advice = "export it as JSON Lines";
                return Err(io::Error::other(format!("the data has more than {MAX_PATHS} distinct fields: {advice}")));
            }
            for (table, mut chunk) in batch.chunks {
                chunk.renumber(&numbers);
                let start = written;
                written += chunk.write(&mut out)?;
                paths[numbers[table]].chunks.push(start..written);
            }
            Ok(())
        },
    )?;
    out.flush()?;
    drop(out);
    if style == Style::Spreadsheet && distinct.is_some() {
        // A path with no kinds gets no column.
        let numbers = paths.named(ROOT, ROW_NUMBER);
        paths[numbers].kinds = Kinds::default();
    }
    Ok(Tables::new(&paths, subject, style, spool, left_out))
}
