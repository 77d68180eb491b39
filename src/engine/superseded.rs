//! How an update loses nothing, though the publisher's pages shift.
//!
//! Before a file is replaced, it gets a second name, and stays a data file. When the run ends, these kept files are cut
//! down to the entries that no new file holds. So at worst, after a kill, an entry is there twice until the next run.

use std::fs;
use std::io::{self, BufWriter, Write};

use rusqlite::Connection;

use super::context::Context;
use super::directory::SCRATCH;
use super::journal::files::{self, Origin};
use super::journal::{Header, Journal, StoredFile};
use super::{Result, verify};
use crate::model::{Draft, layout, scratch_in};

/// In the name of each kept file.
pub(super) const MARK: &str = "-kept-";

fn kept_name(name: &str, digest: u128) -> String {
    let stem = name.strip_suffix(".json").unwrap_or(name);
    let stem = stem.rsplit_once(MARK).map_or(stem, |(stem, _)| stem);
    layout::with_hash(&format!("{}-kept.json", &stem[..stem.floor_char_boundary(200)]), &format!("{digest:x}"))
}

/// Gives a file a second name, as kept, unless it is damaged or missing.
pub(super) fn preserve(context: &Context, tables: &Connection, file: &StoredFile) -> Result<()> {
    let (journal, Some(digest)) = (&context.journal, file.digest) else { return Ok(()) };
    let name = kept_name(&file.name, digest);
    let (from, to) = (journal.path(&file.name), journal.path(&name));
    if file.entries > 0 && from.exists() && files::copy_as_kept(tables, file.id, &name, context.run)? {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::remove_file(&to).ok();
        // Some file systems have no links.
        fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
    }
    Ok(())
}

pub(super) fn remove(journal: &Journal, tables: &Connection, file: &StoredFile) -> Result<()> {
    match fs::remove_file(journal.path(&file.name)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => files::remove(tables, file.id),
    }
}

/// Drops from the kept files every entry that has been stored again.
pub(super) fn reconcile(context: &Context) -> Result<()> {
    let Context { journal, header, parts, control, .. } = context;
    let kept = || journal.files_where("id > ?1 AND kept AND digest IS NOT NULL", 0, 0);
    let fresh = || journal.files_where("id > ?1 AND NOT kept AND changed_run > ?2", 0, header.reconciled_run);
    let any_kept_is_new = journal.files_where("id > ?1 AND kept AND created_run > ?2", 0, header.reconciled_run).next();
    if header.pass > 1 && (any_kept_is_new.is_some() || (kept().next().is_some() && fresh().next().is_some())) {
        let sought = Sought::new()?;
        let mut last = 0;
        for file in kept() {
            let file = file?;
            last = file.id;
            // A damaged one is left as it is, for `status --verify` to report.
            if is_whole(journal, &file) {
                parts.pipeline.identify(&journal.path(&file.name), &mut |entry| sought.add(entry))?;
            }
        }
        for file in fresh().take_while(|_| !control.is_halted()) {
            let (path, mut matched) = (journal.path(&file?.name), false);
            parts.pipeline.identify(&path, &mut |entry| sought.find(entry).map(|new| matched |= new))?;
            // It is about to hold the only copy, which can't be fetched again.
            if matched {
                fs::File::options().append(true).open(&path)?.sync_data()?;
            }
        }
        for file in kept().take_while(|file| !control.is_halted() && file.as_ref().map_or(true, |file| file.id <= last))
        {
            trim(context, &file?, &sought)?;
        }
    }
    if control.is_halted() {
        return Ok(());
    }
    journal.write(|tables| Header::update(tables, |header| header.reconciled_run = context.run))
}

fn is_whole(journal: &Journal, file: &StoredFile) -> bool {
    verify::digest(&journal.path(&file.name)).ok() == file.digest
}

fn trim(context: &Context, file: &StoredFile, sought: &Sought) -> Result<()> {
    let (journal, path) = (&context.journal, context.journal.path(&file.name));
    if !is_whole(journal, file) {
        return Ok(());
    }
    let mut out = BufWriter::new(scratch_in(journal.directory(), SCRATCH)?);
    let entries = context.parts.pipeline.retain(&path, &mut |entry| sought.find(entry), &mut out)?;
    if entries == file.entries {
        return Ok(());
    }
    if entries > 0 {
        out.flush()?;
        let (written, scratch) = out.into_inner().map_err(io::Error::from)?.into_parts();
        written.sync_data()?;
        let (size, digest) = (written.metadata()?.len(), verify::digest(&scratch)?);
        let name = kept_name(&file.name, digest);
        let draft = Draft { name, place: file.place.clone(), path: scratch, size, digest, entries };
        let origin = Origin { request: file.request, attempt: file.attempt, run: context.run };
        journal.write(|tables| {
            files::insert(tables, &draft.name, &draft, origin, true)?;
            let path = journal.path(&draft.name);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            Ok(draft.path.persist(path).map_err(io::Error::from)?)
        })?;
    }
    // The row goes first: a kept file with no row is swept up, but a row with no file would be reported as a loss.
    journal.write(|tables| files::remove(tables, file.id))?;
    Ok(fs::remove_file(path)?)
}

/// The identities of kept entries that no other file has been seen to hold. It is on disk, as there may be millions.
struct Sought(Connection);

impl Sought {
    fn new() -> Result<Self> {
        let connection = Connection::open("")?;
        connection.execute_batch("CREATE TABLE sought (identity BLOB PRIMARY KEY) WITHOUT ROWID; BEGIN")?;
        Ok(Self(connection))
    }

    fn add(&self, entry: &[u128]) -> io::Result<()> {
        self.each("INSERT OR IGNORE INTO sought VALUES (?)", entry).map(drop)
    }

    /// Notes that an entry has a home, and says whether any part of it had none before.
    fn find(&self, entry: &[u128]) -> io::Result<bool> {
        self.each("DELETE FROM sought WHERE identity = ?", entry)
    }

    fn each(&self, sql: &str, entry: &[u128]) -> io::Result<bool> {
        let mut statement = self.0.prepare_cached(sql).map_err(io::Error::other)?;
        let changed =
            entry.iter().map(|identity| statement.execute([identity.to_be_bytes()])).sum::<Result<usize, _>>();
        Ok(changed.map_err(io::Error::other)? > 0)
    }
}
