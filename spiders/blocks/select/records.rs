//! Turns a listing's entries into raw keyed records.

use std::io::{self, Write};

use serde::Serialize;
use tempfile::NamedTempFile;

use super::super::entries::Entry;
use super::super::json;
use super::{Found, Select, Values};
use crate::model::{Body, Cause, File, FileError, Output, ParseError, Response};

/// More bytes of records than this wait on disk.
const IN_MEMORY: usize = 4 << 20;
/// It tells the pipeline that the text is UTF-8 already, whatever encoding the format declares.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

impl Select {
    /// Stores each entry that is due as a keyed record: the whole entry, if its format has members, then its fields,
    /// then those of `context` that it lacks. A field with several values is a list.
    pub fn store<S: Serialize>(
        &self,
        response: &Response,
        context: &Values,
        out: &mut Output<'_, S>,
    ) -> Result<Found, ParseError> {
        let (mut found, mut array, mut failure) = (Found::default(), Array::default(), None);
        let is_misread = super::is_misread(response);
        self.entries.read(response, |entry| {
            found.entries += 1;
            let record = match self.record(&entry, context, out, &mut found) {
                Ok(Some(record)) if record.contains('\u{fffd}') && *is_misread => Err(super::misread(&record)),
                other => other,
            };
            match record {
                Ok(record) => failure = failure.take().or(record.and_then(|record| array.push(&record).err())),
                Err(cause) => out.error(FileError::new(Cause::Listing, cause).at(format!("entry {}", found.entries))),
            }
        })?;
        self.report(&found, response, out)?;
        if let Some(body) = failure.map_or_else(|| array.finish(), Err)? {
            out.file(File { body, ..response.file() });
        }
        Ok(found)
    }

    /// An entry's record, unless it isn't due.
    fn record<S: Serialize>(
        &self,
        entry: &Entry<'_>,
        context: &Values,
        out: &Output<'_, S>,
        found: &mut Found,
    ) -> Result<Option<String>, String> {
        let texts = self.fields.iter().zip(entry.texts.clone()?);
        let fields: Vec<_> = texts.map(|((name, field), texts)| (name, field.refine(texts))).collect();
        let mut record = (entry.whole)();
        let mut fill = || {
            for (name, texts) in &fields {
                match &texts[..] {
                    [] => {}
                    [one] => record.set(name, one)?,
                    several => record.set(name, &several)?,
                }
            }
            if record.is_empty() {
                let entry = json::excerpt(&(entry.show)());
                return Err(ParseError::unexpected(format!("none of the record's fields is in {entry}")));
            }
            found.digest =
                super::xxh3_64_with_seed(&serde_json::to_vec(&record).map_err(io::Error::from)?, found.digest);
            for (name, value) in context {
                if record.get::<serde::de::IgnoredAny>(name).is_none() {
                    record.set(name, value)?;
                }
            }
            Ok(serde_json::to_string(&record).map_err(io::Error::from)?)
        };
        let record = fill().map_err(|error: ParseError| error.to_string());
        let firsts = fields.iter().filter_map(|(name, texts)| Some(((*name).clone(), texts.first()?.clone())));
        if !self.admits(&firsts.collect(), out.plan(), found) {
            return Ok(None);
        }
        record.inspect(|_| found.used += 1).map(Some)
    }
}

/// A JSON array of any length.
#[derive(Default)]
struct Array {
    pending: Vec<u8>,
    file: Option<NamedTempFile>,
}

impl Array {
    fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.file.is_none()
    }

    fn push(&mut self, item: &str) -> io::Result<()> {
        let before: [&[u8]; 2] = if self.is_empty() { [BYTE_ORDER_MARK, b"["] } else { [b",", b"\n"] };
        before.into_iter().chain([item.as_bytes()]).for_each(|bytes| self.pending.extend_from_slice(bytes));
        if self.pending.len() > IN_MEMORY {
            let file = self.file.take().map_or_else(NamedTempFile::new, Ok)?;
            self.file.insert(file).write_all(&self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<Option<Body>> {
        if self.is_empty() {
            return Ok(None);
        }
        self.pending.push(b']');
        let Some(mut file) = self.file else { return Ok(Some(self.pending.into())) };
        file.write_all(&self.pending).map(|()| Some(Body::temporary(file.into_temp_path())))
    }
}
