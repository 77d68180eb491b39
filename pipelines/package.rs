//! Writes entries into packages: wraps bare ones, merges small packages, and resizes big ones.

use std::borrow::Cow;
use std::io::{BufWriter, Write};

use super::document::Document;
use super::names::within;
use super::repair::with_ocid;
use super::store::{Pending, Writer};
use super::validate::{Outline, members_text};
use crate::model::{FileItem, Halt};

/// How many items of an array, or entries of a big package, make one piece.
const PIECE: u64 = 100;

/// Entries are merged only if their packages agree on these, since they say how an entry may be read and used.
const TERMS: [&str; 5] = ["version", "extensions", "license", "publisher", "publicationPolicy"];

/// Makes the files of one document.
pub(super) struct Packager<'a> {
    document: &'a Document<'a>,
    /// Whether the document is stored in numbered pieces, rather than as one file.
    numbered: bool,
    max_entries: u64,
    pieces: u64,
    open: Option<Piece>,
    pending: Pending<'a>,
    /// How many items of an array are in this piece, whether or not they had entries.
    items: u64,
    /// The values of [`TERMS`] in the packages that are being merged.
    terms: [Option<String>; TERMS.len()],
    /// How many of a big package's members came before its first entry, and so are written before the entries.
    leading_members: Option<usize>,
    /// What follows the last entry of each piece. It may be known only at the end of the document.
    ending: String,
}

struct Piece {
    out: BufWriter<Writer>,
    entries: u64,
}

impl<'a> Packager<'a> {
    pub fn new(document: &'a Document<'a>) -> Self {
        let stages = document.job.stages;
        let numbered = stages.recipe.resize || stages.recipe.root_path.has_items();
        let capped = stages.recipe.resize || (numbered && stages.sample.is_some());
        Self {
            document,
            numbered,
            max_entries: stages.sample.unwrap_or(u64::MAX).min(if capped { PIECE } else { u64::MAX }),
            pieces: 0,
            open: None,
            pending: Pending::new(document.job),
            items: 0,
            terms: Default::default(),
            leading_members: None,
            ending: "]}".to_owned(),
        }
    }

    /// Adds a release or record that has no package.
    pub fn add_bare(&mut self, entry: &[u8]) -> Result<(), Halt> {
        let version = self.document.job.stages.recipe.version;
        self.write(entry, || format!("\"version\":\"{}\",", version.number()))
    }

    /// Adds an entry of the document's one package, whose members after the array aren't yet known.
    pub fn add(&mut self, entry: &[u8], so_far: &Outline) -> Result<(), Halt> {
        let leading = *self.leading_members.get_or_insert(so_far.members.len());
        self.write(entry, || members_text(&so_far.members[..leading], "", ","))
    }

    /// Takes the rest of that package's members, which every piece gets.
    pub fn end_package(&mut self, package: &Outline) -> Result<(), Halt> {
        let (leading, trailing) = package.members.split_at(self.leading_members.unwrap_or(package.members.len()));
        self.ending = format!("]{}}}", members_text(trailing, ",", ""));
        if self.pieces == 0 && !self.numbered {
            self.open = Some(self.begin(&members_text(leading, "", ","))?);
        }
        Ok(())
    }

    /// Adds the entries of one of many packages. A piece has the metadata of its first package.
    pub fn merge<'e>(&mut self, package: &Outline, entries: impl Iterator<Item = &'e [u8]>) -> Result<(), Halt> {
        let terms = TERMS.map(|name| package.get(name));
        let agrees = terms.iter().zip(&self.terms).all(|(new, old)| same_value(*new, old.as_deref()));
        let metadata = || members_text(&package.members, "", ",");
        // A package with no entries has nothing to put under the wrong terms.
        if !agrees && (package.entries > 0 || self.open.is_none()) {
            if self.open.take_if(|piece| piece.entries == 0).is_some() {
                self.pieces -= 1;
            } else if self.open.is_some() {
                self.close()?;
            }
            self.terms = terms.map(|text| text.map(str::to_owned));
        }
        let stages = self.document.job.stages;
        if self.open.is_none() && !stages.recipe.skip_empty && !stages.recipe.resize && stages.sample.is_none() {
            self.open = Some(self.begin(&metadata())?);
        }
        entries.into_iter().try_for_each(|entry| self.write(entry, metadata))
    }

    /// Counts an item of an array, whatever became of it.
    pub fn count_item(&mut self) -> Result<(), Halt> {
        self.items += 1;
        if self.items >= PIECE && self.max_entries == u64::MAX { self.close() } else { Ok(()) }
    }

    /// Whether the document is stored as one file, and that holds all that a sample allows.
    pub fn has_enough(&self) -> bool {
        self.open.as_ref().is_some_and(|piece| piece.entries >= self.max_entries)
    }

    /// Keeps all the pieces, now that the document has proved valid.
    pub fn finish(mut self) -> Result<(), Halt> {
        self.pending.keep_all(self.ending.as_bytes())?;
        self.open.take().map_or(Ok(()), |piece| self.keep(piece))
    }

    fn write(&mut self, entry: &[u8], metadata: impl FnOnce() -> String) -> Result<(), Halt> {
        if entry == b"null" || self.has_enough() {
            return Ok(());
        }
        let entry = if self.document.job.stages.recipe.ocid_from_id { with_ocid(entry) } else { Cow::from(entry) };
        let piece = self.open.take().map_or_else(|| self.begin(&metadata()), Ok)?;
        let piece = self.open.insert(piece);
        piece.out.write_all(if piece.entries > 0 { b"," } else { b"" })?;
        piece.out.write_all(&entry)?;
        piece.entries += 1;
        if self.numbered && self.has_enough() { self.close() } else { Ok(()) }
    }

    fn begin(&mut self, metadata: &str) -> Result<Piece, Halt> {
        let Document { job, name, place, .. } = self.document;
        self.pieces += 1;
        let (name, place) = match self.numbered {
            true => (FileItem::piece_name(name, self.pieces), within(place, format_args!("piece {}", self.pieces))),
            false => (name.clone(), place.clone()),
        };
        let mut out = BufWriter::with_capacity(256 * 1024, Writer::new(job.store, name, place)?);
        write!(out, "{{{metadata}\"{}\":[", job.stages.recipe.kind.entries())?;
        Ok(Piece { out, entries: 0 })
    }

    fn close(&mut self) -> Result<(), Halt> {
        self.items = 0;
        match self.open.take() {
            None => Ok(()),
            Some(piece) if self.document.job.stages.sample.is_some() => self.keep(piece),
            Some(piece) => self.pending.park(flushed(piece.out)?, piece.entries),
        }
    }

    fn keep(&self, mut piece: Piece) -> Result<(), Halt> {
        piece.out.write_all(self.ending.as_bytes())?;
        self.document.job.store.keep(flushed(piece.out)?.finish(piece.entries))
    }
}

fn flushed(out: BufWriter<Writer>) -> Result<Writer, Halt> {
    out.into_inner().map_err(|error| error.into_error().into())
}

/// Whether two members are equal, whatever their layout and the order of their keys.
fn same_value(one: Option<&str>, other: Option<&str>) -> bool {
    let parsed = |text: Option<&str>| serde_json::from_str::<serde_json::Value>(text.unwrap_or("null")).ok();
    one == other || parsed(one).is_some_and(|value| Some(value) == parsed(other))
}
