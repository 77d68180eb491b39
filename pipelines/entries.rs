//! Reads the releases and records of any input, for the commands that work on data rather than collect it.

use std::io::{self, Read};
use std::ops::Range;
use std::{env, fmt};

use super::job::Folder;
use super::recipe::Recipe;
use super::split::next_start;
use super::unpack::{Sink, Unit, Unpacker};
use super::validate::{ARRAYS, Outline, Take, members_text};
use crate::json::{Position, Walker};
use crate::model::settings::Limits;
use crate::model::{Body, Content, Fault, File, FileError, Halt, Kind, Workspace};

/// A larger package isn't held in memory, but read twice, since its metadata may follow its entries.
const LARGEST_HELD: u64 = if cfg!(test) { 200 } else { 4 << 20 };

/// Something in an input.
#[derive(Debug)]
pub enum Found<'a> {
    /// A package, whose entries come next.
    Package(&'a Package<'a>),
    /// A release.
    Release(Entry<'a>),
    /// A record.
    Record(Entry<'a>),
    /// JSON that is none of those, such as an error message, or an item of a package's array that isn't an object.
    Other(Entry<'a>),
    /// A file, member or value that isn't JSON, or is past a limit. Nothing else is given of it, and reading goes on.
    Unreadable(FileError),
}

/// A package, less its entries.
#[derive(Debug)]
pub struct Package<'a> {
    /// The key of its array: `releases` or `records`.
    pub array: &'static str,
    /// A JSON object with all its other members, whether they came before or after the array.
    pub metadata: String,
    /// How many items of the array aren't null.
    pub entries: u64,
    /// Where it starts.
    pub place: Place<'a>,
}

/// A value, as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Its JSON text.
    pub text: &'a str,
    /// Its package, unless it is bare.
    pub package: Option<&'a Package<'a>>,
    /// Its index in the package's array, from 0.
    pub index: u64,
    /// Where its package starts, or where it does if it is bare.
    pub place: Place<'a>,
}

/// Where a value is in an input.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The member of an archive, or nothing.
    pub member: &'a str,
    /// The line and column.
    pub at: Position,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&super::names::within(self.member, self.at))
    }
}

/// Gives `visit` what is in a body, in order, holding only a few megabytes or one entry at a time.
///
/// The body may hold packages of either kind, or bare releases or records: alone, in an array, on lines or concatenated,
/// and in archives or compressed files. It is read more than once, so a pipe must first be copied to a file.
///
/// ```
/// use crawl::pipelines::{Found, read_entries};
///
/// let body = r#"{"releases": [{"id": "1"}], "version": "1.1"} {"ocid": "bare"}"#.into();
/// let mut releases = Vec::new();
/// read_entries(&body, crawl::model::Settings::default().limits, |found| {
///     if let Found::Release(entry) = found {
///         releases.push((entry.text.to_owned(), entry.package.map(|package| package.metadata.clone())));
///     }
///     Ok::<_, std::io::Error>(())
/// })?;
/// assert_eq!(releases[0], (r#"{"id": "1"}"#.into(), Some(r#"{"version":"1.1"}"#.into())));
/// assert_eq!(releases[1], (r#"{"ocid": "bare"}"#.into(), None));
/// # Ok::<(), std::io::Error>(())
/// ```
pub fn read_entries<E: From<io::Error>>(
    body: &Body,
    limits: Limits,
    mut visit: impl FnMut(Found) -> Result<(), E>,
) -> Result<(), E> {
    let (recipe, folder, mut refusal) = (Recipe::default(), env::temp_dir(), None);
    let workspace = Folder(&folder);
    let mut emit = |found: Found| {
        refusal = visit(found).err();
        if refusal.is_some() { Err(Halt::Stopped) } else { Ok(()) }
    };
    let mut reading = Reading { recipe: &recipe, workspace: &workspace, max_value: limits.max_value, emit: &mut emit };
    let unpacker = Unpacker::new(&recipe, limits, body, &workspace);
    let payload = Unit::payload(&File { name: String::new(), body: body.clone() });
    let plain = unpacker.open(payload, &mut |member| unpacker.member(member, &mut reading));
    match plain.and_then(|plain| plain.map_or(Ok(()), |file| reading.file(&file))) {
        Err(Fault::Unit(error) | Fault::Halt(Halt::Rejected(error))) => visit(Found::Unreadable(error)),
        Err(Fault::Halt(Halt::Io(error))) => Err(error.into()),
        Ok(()) | Err(Fault::Halt(Halt::Stopped)) => refusal.map_or(Ok(()), Err),
    }
}

type Emit<'a> = &'a mut dyn FnMut(Found) -> Result<(), Halt>;

struct Reading<'a> {
    recipe: &'a Recipe,
    workspace: &'a dyn Workspace,
    max_value: u64,
    emit: Emit<'a>,
}

impl Sink for Reading<'_> {
    fn file(&mut self, unit: &Unit) -> Result<(), Fault> {
        let content = self.recipe.decode(unit.content.clone(), self.workspace)?;
        let mut walker = match content.in_memory() {
            Some(bytes) => Walker::in_memory(bytes, self.max_value),
            None => Walker::reading(content.reader()?, self.max_value),
        };
        let mut values = Values { content: &content, member: &unit.place, scout: None, emit: self.emit };
        while next_start(&mut walker)?.is_some() {
            if walker.peek()? == Some(b'[') {
                values.array(&mut walker)?
            } else {
                values.next(&mut walker).map(drop)?
            }
        }
        Ok(())
    }

    fn refuse(&mut self, error: FileError, _: &mut dyn Read) -> Result<(), Halt> {
        (self.emit)(Found::Unreadable(error))
    }
}

/// The values at the top of one file.
struct Values<'a> {
    content: &'a Content,
    member: &'a str,
    /// A second walker, which goes ahead through large packages.
    scout: Option<Walker<'static>>,
    emit: Emit<'a>,
}

impl Values<'_> {
    fn array(&mut self, walker: &mut Walker) -> Result<(), Fault> {
        let mut items = walker.array()?;
        while items.next(walker)? {
            if walker.peek()? == Some(b'n') {
                walker.skip()?;
            } else if !self.next(walker)? {
                if walker.peek()?.is_none() {
                    break;
                }
                items.resume();
            }
        }
        Ok(())
    }

    /// Passes a value. If it is broken, passes up to the next line that starts an object, and gives false.
    fn next(&mut self, walker: &mut Walker) -> Result<bool, Fault> {
        let place = Place { member: self.member, at: walker.position() };
        match self.value(walker, place) {
            Err(Fault::Unit(error)) => {
                io::copy(&mut walker.until_line(b"{"), &mut io::sink())?;
                (self.emit)(Found::Unreadable(error.at(self.member)))?;
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    fn value(&mut self, walker: &mut Walker, place: Place) -> Result<(), Fault> {
        let (start, mut spans) = (walker.offset(), Vec::new());
        let mut on_item = |so_far: &Outline, _: &str, span: Range<u64>| {
            spans.push((so_far.array, (span.start - start) as usize..(span.end - start) as usize));
            if span.end - start > LARGEST_HELD { Err(Fault::Halt(Halt::Stopped)) } else { Ok(()) }
        };
        let (outline, bytes) = match walker.capture(|walker| Outline::of(walker, ARRAYS, Take::Items(&mut on_item))) {
            Err(Fault::Halt(Halt::Stopped)) => return self.large_value(walker, place),
            captured => captured?,
        };
        let text = simdutf8::basic::from_utf8(bytes).map_err(|error| Fault::invalid(error.to_string()))?;
        let Some(package) = self.package(&outline, place)? else { return self.bare(&outline, text, place) };
        (0..).zip(spans).try_for_each(|(index, (array, span))| self.item(&package, array, &text[span], index))
    }

    fn large_value(&mut self, walker: &mut Walker, place: Place) -> Result<(), Fault> {
        let scout = match self.scout.take().filter(|scout| scout.offset() <= walker.offset()) {
            Some(scout) => scout,
            None => Walker::reading(self.content.reader()?, walker.max_value()),
        };
        let scout = self.scout.insert(scout);
        scout.jump_to(walker.offset())?;
        let outline = Outline::of::<Fault>(scout, ARRAYS, Take::Metadata)?;
        let Some(package) = self.package(&outline, place)? else { return self.bare(&outline, walker.value()?, place) };
        let mut indexes = 0..;
        let mut on_item = |so_far: &Outline, text: &str, _| {
            self.item(&package, so_far.array, text, indexes.next().unwrap_or_default())
        };
        Outline::of(walker, ARRAYS, Take::Items(&mut on_item)).map(drop)
    }

    /// Announces a value if it is a package.
    fn package<'p>(&mut self, outline: &Outline, place: Place<'p>) -> Result<Option<Package<'p>>, Halt> {
        let is_package = matches!(outline.kind(), Some(Kind::ReleasePackage | Kind::RecordPackage));
        let Some(array) = outline.array.filter(|_| is_package) else { return Ok(None) };
        let metadata = format!("{{{}}}", members_text(&outline.members, "", ",").trim_end_matches(','));
        let package = Package { array, metadata, entries: outline.entries, place };
        (self.emit)(Found::Package(&package)).map(|()| Some(package))
    }

    fn item(&mut self, package: &Package, array: Option<&str>, text: &str, index: u64) -> Result<(), Fault> {
        let entry = Entry { text, package: Some(package), index, place: package.place };
        Ok((self.emit)(match array {
            _ if !text.starts_with('{') => Found::Other(entry),
            Some("records") => Found::Record(entry),
            _ => Found::Release(entry),
        })?)
    }

    fn bare(&mut self, outline: &Outline, text: &str, place: Place) -> Result<(), Fault> {
        let entry = Entry { text, package: None, index: 0, place };
        Ok((self.emit)(match outline.kind() {
            Some(Kind::Release) => Found::Release(entry),
            Some(Kind::Record) => Found::Record(entry),
            _ => Found::Other(entry),
        })?)
    }
}
