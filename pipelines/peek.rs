//! Looks into a payload whose format isn't known yet.

use std::io::Read;

use bytes::Bytes;

use super::encoding::Text;
use super::into_io;
use super::job::Folder;
use super::recipe::Recipe;
use super::unpack::{Sink, Unit, Unpacker};
use crate::model::settings::Limits;
use crate::model::{Decode, Fault, File, FileError, Format, Halt, Stage, UnflattenOptions, Workspace};

/// The start of a file that is no archive.
#[derive(Clone, Debug)]
pub struct Glimpse {
    /// Its path within the payload's archive. Empty if there is none.
    pub place: String,
    /// Its first bytes, less any byte order mark.
    pub bytes: Bytes,
}

/// Up to `length` bytes of the payload, uncompressed, or of each of its first few members.
pub fn peek(payload: &File, limits: Limits, (members, length): (usize, usize)) -> std::io::Result<Vec<Glimpse>> {
    // Without that stage, a workbook would be refused.
    let format = Format { stages: vec![Decode::Unflatten(UnflattenOptions::default())], ..Format::default() };
    let (recipe, folder) = (Recipe::new(&format, limits).map_err(std::io::Error::other)?, tempfile::tempdir()?);
    let workspace = Folder(folder.path());
    let unpacker = Unpacker::new(&recipe, limits, &payload.body, &workspace);
    let mut seen = Seen { glimpses: Vec::new(), members, length, workspace: &workspace };
    let plain = unpacker.open(Unit::payload(payload), &mut |member| unpacker.member(member, &mut seen));
    match plain.and_then(|plain| plain.map_or(Ok(()), |file| seen.file(&file))) {
        Ok(()) | Err(Fault::Halt(Halt::Stopped)) => Ok(seen.glimpses),
        Err(fault) => Err(into_io(fault)),
    }
}

struct Seen<'a> {
    glimpses: Vec<Glimpse>,
    members: usize,
    length: usize,
    workspace: &'a dyn Workspace,
}

impl Sink for Seen<'_> {
    fn file(&mut self, unit: &Unit) -> Result<(), Fault> {
        let bytes = Text::Utf8.apply(unit.content.clone(), self.workspace)?.head(self.length)?;
        self.glimpses.push(Glimpse { place: unit.place.clone(), bytes });
        if self.glimpses.len() < self.members { Ok(()) } else { Err(Halt::Stopped.into()) }
    }

    fn refuse(&mut self, _: FileError, _: &mut dyn Read) -> Result<(), Halt> {
        Ok(())
    }
}
