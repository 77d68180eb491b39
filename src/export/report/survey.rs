//! Counts what a crawl's releases hold, in one pass on every core.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::io;

use foldhash::fast::RandomState;
use jiff::fmt::temporal::Pieces;
use xxhash_rust::xxh3::xxh3_128;

use super::ranking::Ranking;
use crate::export::source::Seen;
use crate::export::{Source, Tally, Watch};
use crate::ocds::parallel::in_batches_of_lines;
use crate::ocds::tree::Json;

const ORGANIZATIONS_KEPT: usize = 10;
/// The most fields that are listed.
pub(super) const FIELDS_KEPT: usize = 1500;
/// A name is counted by this many of its bytes.
const LONGEST_NAME: usize = 200;

/// A year and a month.
pub(super) type Month = (i16, i8);

#[derive(Default)]
pub(super) struct Survey {
    pub processes: u64,
    /// Releases, by the month of their date as it is written.
    pub months: BTreeMap<Month, u64>,
    /// By their contracting processes.
    pub buyers: Ranking,
    /// By their awards.
    pub suppliers: Ranking,
    /// Paths without indexes, by the releases that have a value there or beneath.
    pub fields: Ranking,
}

/// Something that counts once, however many releases mention it.
enum Mention {
    Process,
    Buyer(String),
    Supplier(String),
}

/// What one batch of releases holds.
#[derive(Default)]
struct Findings {
    months: Vec<Month>,
    mentions: Vec<(u128, Mention)>,
    /// For each path, how many releases have it, and the last that did.
    fields: HashMap<String, (u64, u64), RandomState>,
}

impl Survey {
    pub fn of(source: &Source, watch: Watch<'_>) -> io::Result<(Self, Tally)> {
        let (mut survey, mut tally, mut seen) = (Self::default(), Tally::default(), Seen::new());
        in_batches_of_lines(
            |take| source.read(watch, take).map(|read| tally = read),
            Findings::of,
            |findings| survey.add(findings, &mut seen).map_err(io::Error::other),
        )?;
        survey.buyers.keep(ORGANIZATIONS_KEPT);
        survey.suppliers.keep(ORGANIZATIONS_KEPT);
        survey.fields.keep(FIELDS_KEPT);
        Ok((survey, tally))
    }

    fn add(&mut self, findings: Findings, seen: &mut Seen) -> rusqlite::Result<()> {
        findings.months.into_iter().for_each(|month| *self.months.entry(month).or_default() += 1);
        findings.fields.into_iter().for_each(|(path, (count, _))| self.fields.add(path, count));
        for (digest, mention) in findings.mentions {
            match mention {
                _ if !seen.insert(digest)? => {}
                Mention::Process => self.processes += 1,
                Mention::Buyer(name) => self.buyers.add(name, 1),
                Mention::Supplier(name) => self.suppliers.add(name, 1),
            }
        }
        Ok(())
    }
}

impl Findings {
    fn of(lines: &str, first: u64) -> Self {
        let (mut findings, mut path) = (Self::default(), String::new());
        for (release, number) in
            lines.lines().zip(first..).filter_map(|(line, number)| Some((Json::parse(line).ok()?, number)))
        {
            let date = release.get("date").and_then(Json::as_str);
            let day = date.as_deref().and_then(|date| Pieces::parse(date.trim()).ok()).map(|pieces| pieces.date());
            findings.months.extend(day.map(|day| (day.year(), day.month())));
            findings.note_mentions(&release, number);
            findings.note_fields(&release, &mut path, number);
        }
        findings
    }

    fn note_mentions(&mut self, release: &Json<'_>, number: u64) {
        let ocid = release.get("ocid").map_or_else(|| number.to_string().into(), Json::spelling);
        let digest = |parts: &[&str]| xxh3_128([&ocid, parts.join("\0").as_str()].join("\0").as_bytes());
        self.mentions.extend(release.get("ocid").map(|_| (digest(&[]), Mention::Process)));
        let procuring_entity = || name_of(release.get("tender")?.get("procuringEntity")?, release);
        if let Some(name) = release.get("buyer").and_then(|buyer| name_of(buyer, release)).or_else(procuring_entity) {
            self.mentions.push((digest(&[&name]), Mention::Buyer(name)));
        }
        for (index, award) in items(release, "awards").iter().enumerate() {
            let id = award.get("id").map_or_else(|| format!("#{index}").into(), Json::spelling);
            for name in items(award, "suppliers").iter().filter_map(|supplier| name_of(supplier, release)) {
                self.mentions.push((digest(&[&id, &name]), Mention::Supplier(name)));
            }
        }
    }

    /// Counts the paths within a value that lead to something, and says whether it has anything.
    fn note_fields(&mut self, value: &Json<'_>, path: &mut String, release: u64) -> bool {
        let mut is_filled = false;
        match value {
            Json::Array(items) => items.iter().for_each(|item| is_filled |= self.note_fields(item, path, release)),
            Json::Object(object) => {
                let length = path.len();
                for (name, value) in object.members() {
                    path.extend([if length == 0 { "" } else { "/" }, name]);
                    if self.note_fields(value, path, release) {
                        is_filled = true;
                        match self.fields.get_mut(path) {
                            Some((count, last)) => *count += u64::from(std::mem::replace(last, release) != release),
                            None => _ = self.fields.insert(path.clone(), (1, release)),
                        }
                    }
                    path.truncate(length);
                }
            }
            plain => is_filled = !matches!(&*plain.spelling(), "null" | r#""""#),
        }
        is_filled
    }
}

fn items<'a, 'j>(object: &'a Json<'j>, name: &str) -> &'a [Json<'j>] {
    object.get(name).and_then(Json::as_array).unwrap_or_default()
}

/// An organization's name: its own, or else that of the party that it refers to.
fn name_of(organization: &Json<'_>, release: &Json<'_>) -> Option<String> {
    fn own<'a>(organization: &'a Json<'_>) -> Option<Cow<'a, str>> {
        let legal_name = organization.get("identifier").and_then(|identifier| identifier.get("legalName"));
        organization
            .get("name")
            .into_iter()
            .chain(legal_name)
            .filter_map(Json::as_str)
            .find(|name| !name.trim().is_empty())
    }
    let name = own(organization).or_else(|| {
        let id = organization.get("id")?.spelling();
        own(items(release, "parties").iter().find(|party| party.get("id").is_some_and(|its| its.spelling() == id))?)
    })?;
    let name = name.trim();
    Some(name[..name.floor_char_boundary(LONGEST_NAME)].to_owned())
}
