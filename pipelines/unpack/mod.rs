//! Opens archives and compressed files, which are known by their content, whatever their names.

mod expansion;
mod gzip;
mod parallel;
mod rar;
mod signature;
mod tar;
mod zip;

use std::collections::HashSet;
use std::io::{self, BufReader, Read};

use expansion::Expansion;
pub(super) use parallel::in_parallel;
use signature::Signature;
pub(super) use signature::foreign_type;
use xxhash_rust::xxh3::xxh3_64;

use super::names;
use super::recipe::Recipe;
use crate::model::layout::with_hash;
use crate::model::settings::Limits;
use crate::model::{Body, Cause, Content, Fault, File, FileError, Halt, Reader, Workspace};

/// A payload, or a member of an archive.
#[derive(Clone)]
pub(super) struct Unit {
    /// The name that its data files' names are made from.
    pub name: String,
    /// Its path within the payload. Empty for the payload itself.
    pub place: String,
    pub content: Content,
    /// How many archives and compressed files it is in.
    depth: u32,
    /// Whether to try reading it into memory, where it is quicker to work on.
    may_be_small: bool,
}

impl Unit {
    pub fn payload(file: &File) -> Self {
        Self {
            name: file.name.clone(),
            place: String::new(),
            content: file.body.clone().into(),
            depth: 0,
            may_be_small: false,
        }
    }

    /// Says what it is, and brings it into memory if it proves small.
    fn look(&mut self) -> io::Result<Signature> {
        if !self.may_be_small {
            return Ok(Signature::of(&self.content.head(signature::LENGTH)?));
        }
        let mut head = Vec::with_capacity(256 * 1024);
        let whole = match self.content.reader()?.take(Content::SMALL as u64).read_to_end(&mut head) {
            // The lines before the cut are sound, and the next reader meets the cut again.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && !head.is_empty() => false,
            read => read? < Content::SMALL,
        };
        let signature = Signature::of(&head);
        if whole {
            self.content = Body::from(head).into();
        }
        Ok(signature)
    }
}

/// Takes what comes out of archives.
pub(super) trait Sink {
    /// Takes a file that is no archive.
    fn file(&mut self, unit: &Unit) -> Result<(), Fault>;

    /// Takes a member that can't be used.
    fn refuse(&mut self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt>;
}

type Dispatch<'a> = &'a mut dyn FnMut(Unit) -> Result<(), Halt>;

/// Opens the archives of one payload.
pub(super) struct Unpacker<'a> {
    recipe: &'a Recipe,
    limits: Limits,
    expansion: Expansion,
    workspace: &'a dyn Workspace,
}

impl<'a> Unpacker<'a> {
    pub fn new(recipe: &'a Recipe, limits: Limits, payload: &Body, workspace: &'a dyn Workspace) -> Self {
        Self { recipe, limits, expansion: Expansion::new(payload, limits), workspace }
    }

    /// Gives `dispatch` each member of an archive. Anything else is given back, uncompressed, unless it is filler.
    pub fn open(&self, mut unit: Unit, dispatch: Dispatch) -> Result<Option<Unit>, Fault> {
        let mut outer = Signature::Plain;
        loop {
            let signature = unit.look()?;
            match signature {
                Signature::Filler if !unit.place.is_empty() => return Ok(None),
                Signature::Filler | Signature::Plain => return Ok(Some(unit)),
                // A compressed tar is one archive.
                Signature::Tar if outer != Signature::Plain => {}
                _ => unit.depth = self.deeper(unit.depth)?,
            }
            let mut members = Members { unpacker: self, archive: &unit, count: 0, names: HashSet::new(), dispatch };
            let content = match signature {
                Signature::Zip => return Ok((!zip::open(&mut members)?).then_some(unit)),
                Signature::Tar => return tar::open(&mut members).map(|()| None),
                Signature::Rar => return rar::open(&mut members).map(|()| None),
                Signature::Bzip2 => {
                    unit.content.map(|reader| Ok(bzip2::bufread::MultiBzDecoder::new(buffered(reader))))
                }
                _ => unit.content.map(|reader| Ok(gzip::Gunzip::new(reader))),
            };
            let name = names::uncompressed(&unit.name).to_owned();
            unit = Unit { name, content: self.expansion.metered(content), may_be_small: true, ..unit };
            outer = signature;
        }
    }

    /// Gives `sink` a member, or the files within it. One that is bad is refused, and is no reason to stop.
    pub fn member(&self, member: Unit, sink: &mut dyn Sink) -> Result<(), Halt> {
        self.workspace.proceed()?;
        let plain = self.open(member.clone(), &mut |inner| self.member(inner, sink));
        let error = match plain.and_then(|plain| plain.map_or(Ok(()), |file| sink.file(&file))) {
            Ok(()) => return Ok(()),
            Err(Fault::Halt(halt)) => return Err(halt),
            Err(Fault::Unit(error)) if error.cause == Cause::Limit => {
                return sink.refuse(error.at(member.place), &mut io::empty());
            }
            Err(Fault::Unit(error)) => error,
        };
        // Damage, or a limit further on, is a better explanation than the JSON that it spoilt.
        let (readable, damage) = self.measure(&member.content)?;
        let mut bytes: Reader = if readable > 0 { member.content.reader()? } else { Box::new(io::empty()) };
        sink.refuse(damage.unwrap_or(error).at(member.place), &mut bytes.by_ref().take(readable))
    }

    /// How many bytes can be read, and what is wrong after them.
    fn measure(&self, content: &Content) -> Result<(u64, Option<FileError>), Halt> {
        let mut readable = 0;
        let read = content.reader().map_err(Fault::from).and_then(|mut reader| {
            let mut chunk = [0; 8192];
            while let count @ 1.. = reader.read(&mut chunk)? {
                readable += count as u64;
                self.workspace.proceed()?;
            }
            Ok(())
        });
        match read {
            Ok(()) => Ok((readable, None)),
            Err(Fault::Unit(damage)) => Ok((readable, Some(damage))),
            Err(Fault::Halt(halt)) => Err(halt),
        }
    }

    fn deeper(&self, depth: u32) -> Result<u32, FileError> {
        let limit = self.limits.max_nesting;
        let message = || {
            format!("archives within archives are past the limit of {limit}; the setting limits.max_nesting raises it")
        };
        if depth > limit { Err(FileError::new(Cause::Limit, message())) } else { Ok(depth + 1) }
    }
}

/// Names one archive's members, in the archive's own order, and sends them on.
struct Members<'a, 'd> {
    unpacker: &'a Unpacker<'a>,
    archive: &'a Unit,
    count: u64,
    /// Hashes of the names so far.
    names: HashSet<u64>,
    dispatch: Dispatch<'d>,
}

impl Members<'_, '_> {
    fn wants(&self, path: &str) -> bool {
        let chosen = path.contains(&self.unpacker.recipe.members) || names::archive_stem(path).is_some();
        chosen && !path.starts_with("__MACOSX")
    }

    fn add(&mut self, path: &str, content: Content, may_be_small: bool) -> Result<(), Halt> {
        self.count += 1;
        let mut name = names::member_name(&self.archive.name, path);
        // Control characters in a place would reach the user's terminal.
        let path: String = path.chars().filter(|c| !c.is_control()).collect();
        let mut place = if self.archive.place.is_empty() { path } else { format!("{}/{path}", self.archive.place) };
        // Settled here, since which of two members is finished first is a matter of timing.
        let repeated = !self.names.insert(xxh3_64(names::json_name(names::uncompressed(&name)).as_bytes()));
        if repeated || place.is_empty() {
            place = format!("{place} (member {})", self.count).trim_start().to_owned();
            name = with_hash(&name, &place);
        }
        (self.dispatch)(Unit { name, place, content, depth: self.archive.depth, may_be_small })
    }
}

/// The content of a member that can't be read.
fn unreadable(message: String) -> Content {
    Content::lazy(move || Err(io::Error::other(Fault::invalid(message.clone()))))
}

fn buffered<R: Read>(reader: R) -> BufReader<R> {
    BufReader::with_capacity(64 * 1024, reader)
}

trait Seekable: Read + io::Seek + Send {}

impl<T: Read + io::Seek + Send> Seekable for T {}

fn open_seekable(body: &Body) -> io::Result<Box<dyn Seekable>> {
    Ok(match body.seekable()? {
        crate::model::Seekable::Memory(bytes) => Box::new(io::Cursor::new(bytes)),
        // Headers are read in small parts, between seeks that empty the buffer.
        crate::model::Seekable::File(path) => Box::new(BufReader::with_capacity(512, std::fs::File::open(path)?)),
    })
}
