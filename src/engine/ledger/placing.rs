//! Puts data files in place, so that none overwrites another, and removes those that their request no longer makes.

use std::fs;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::Connection;

use super::Ledger;
use crate::engine::journal::{StoredFile, files};
use crate::engine::{Result, superseded, verify};
use crate::model::{Draft, layout};

impl Ledger {
    /// The name that a draft gets, and its own earlier version if that has the name now.
    fn find_name(&self, tables: &Connection, draft: &Draft) -> Result<(String, Option<StoredFile>)> {
        let mut name = draft.name.clone();
        for round in 1.. {
            let holder = files::named(tables, &name)?;
            let is_earlier_version = |file: &StoredFile| {
                file.request == self.job.id
                    && file.place == draft.place
                    && file.attempt != self.origin.attempt
                    && !file.kept
            };
            if holder.as_ref().is_none_or(is_earlier_version) {
                return Ok((name, holder));
            }
            name = layout::with_hash(&draft.name, &format!("{:x} {} {round}", self.job.request.key(), draft.place));
        }
        unreachable!("a name is found before the rounds run out")
    }

    /// `name`, with a hash in any part that is a folder where a file is due, or the reverse.
    fn unobstructed(&self, name: &str) -> String {
        let mut parts = name.split('/').peekable();
        let mut clear = parts.next().unwrap_or_default().to_owned();
        while let Some(part) = parts.next() {
            clear = format!("{clear}/{part}");
            let is_folder = parts.peek().is_some();
            while self.context.journal.path(&clear).metadata().is_ok_and(|there| there.is_dir() != is_folder) {
                clear = layout::with_hash(&clear, &clear);
            }
        }
        clear
    }

    pub(super) fn place(&self, tables: &Connection, mut draft: Draft) -> Result<()> {
        draft.name = self.unobstructed(&draft.name);
        let (mut name, mut earlier) = (draft.name.clone(), None);
        if !files::insert(tables, &name, &draft, self.origin, false)? {
            (name, earlier) = self.find_name(tables, &draft)?;
            match &earlier {
                Some(earlier) => files::replace(tables, earlier.id, &draft, self.origin)?,
                None => _ = files::insert(tables, &name, &draft, self.origin, false)?,
            }
        }
        let path = self.context.journal.path(&name);
        // Replacing a file makes some file systems flush it, and tells backups that it has changed.
        let is_there = earlier.is_some_and(|earlier| earlier.digest == Some(draft.digest))
            && verify::digest(&path).is_ok_and(|found| found == draft.digest);
        if !is_there {
            if let Some(folder) = path.parent().filter(|folder| draft.path.parent() != Some(folder)) {
                fs::create_dir_all(folder)?;
            }
            draft.path.persist(path).map_err(io::Error::from)?;
        }
        let progress = &self.context.control.progress;
        progress.files.fetch_add(1, Relaxed);
        progress.entries.fetch_add(draft.entries, Relaxed);
        Ok(())
    }

    /// In an update, keeps the files that these drafts will replace. It commits first, so that no kill can lose them.
    pub(super) fn preserve_replaced(&self, drafts: &[Draft]) -> Result<()> {
        if !self.context.header.updating || drafts.is_empty() {
            return Ok(());
        }
        self.context.journal.write(|tables| {
            for draft in drafts {
                if let (_, Some(earlier)) = self.find_name(tables, draft)?
                    && earlier.digest != Some(draft.digest)
                {
                    superseded::preserve(&self.context, tables, &earlier)?;
                }
            }
            Ok(())
        })
    }

    pub(super) fn has_stale(&self, tables: &Connection) -> Result<bool> {
        Ok(!files::stale(tables, self.origin, 0)?.is_empty())
    }

    pub(super) fn remove_stale(&self) -> Result<()> {
        let (journal, mut after) = (&self.context.journal, 0);
        loop {
            let stale = journal.read(|tables| files::stale(tables, self.origin, after))?;
            let Some(last) = stale.last() else { return Ok(()) };
            after = last.id;
            if self.context.header.updating {
                journal.write(|tables| {
                    stale.iter().try_for_each(|file| superseded::preserve(&self.context, tables, file))
                })?;
            }
            journal.write(|tables| stale.iter().try_for_each(|file| superseded::remove(journal, tables, file)))?;
        }
    }
}
