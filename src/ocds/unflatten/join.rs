//! Rows are sorted into the objects that they belong to, and each object is then joined and written by itself.

use std::collections::HashMap;
use std::io::Write;

use foldhash::fast::RandomState;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::node::{Key, Node};
use super::sheet::{BATCH, Cells, Row, Store, batches};
use super::table::Table;
use super::{Problem, Progress, ROW_NUMBER, Result, UnflattenError, Warning, report};
use crate::ocds::parallel::in_order;

/// An id's XXH3-128, which takes less memory than the id.
type Digest = [u8; 16];

/// What decides the object that a row belongs to.
enum Identity {
    /// None of its cells goes anywhere.
    Unused,
    Used {
        root_id: Option<Digest>,
        id: Option<Digest>,
    },
}

/// An object's place in the output. The order of the fields is the order of precedence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    group: u32,
    lacks_id: bool,
    object: u32,
}

struct Member {
    rank: Rank,
    table: u32,
    row: Row,
}

/// Every row of data, in the order of the output.
pub struct Order(Vec<Member>);

/// The output of a run of whole objects.
#[derive(Default)]
struct Batch {
    /// Each object, after a comma and a line break.
    json: String,
    rows: u64,
    objects: u64,
    warnings: Vec<Warning>,
}

impl Order {
    pub fn of(tables: &[Table<'_>], store: &Store<'_>) -> Result<Self> {
        let mut ranks = Ranks::default();
        let mut members = Vec::with_capacity(tables.iter().map(|table| table.rows().len()).sum());
        let mut jobs =
            (0..).zip(tables).flat_map(|(number, table)| table.batches().map(move |rows| (number, table, rows)));
        in_order(
            |workers| jobs.try_for_each(|job| workers.submit(job, BATCH)),
            |(number, table, rows)| {
                let loaded = store.load(rows.iter().copied())?;
                Ok((number, rows, loaded.rows().map(|cells| identify(table, cells)).collect::<Vec<_>>()))
            },
            |identified: Result<_>| {
                let (table, rows, identities) = identified?;
                let ranked = rows.iter().zip(identities).map(|(row, identity)| (*row, ranks.next(identity)));
                members.extend(ranked.map(|(row, rank)| Member { rank, table, row }));
                Ok::<_, UnflattenError>(())
            },
        )?;
        members.sort_unstable_by_key(|member| (member.rank, member.table, member.row.number));
        Ok(Self(members))
    }

    pub fn rows(&self) -> u64 {
        self.0.len() as u64
    }

    /// Writes the items of the root list, and counts them.
    pub fn write(&self, tables: &[Table<'_>], store: &Store<'_>, out: &mut dyn Write) -> Result<u64> {
        let (mut rows, mut objects) = (0, 0);
        let mut jobs = batches(&self.0, |member| member.row.size(), |member, next| member.rank == next.rank);
        in_order(
            |workers| jobs.try_for_each(|members| workers.submit(members, BATCH)),
            |members| join(members, tables, store),
            |batch| {
                let batch = batch?;
                batch.warnings.into_iter().for_each(|warning| store.observer.warn(warning));
                let json = batch.json.strip_prefix(',').filter(|_| objects == 0).unwrap_or(&batch.json);
                out.write_all(json.as_bytes()).map_err(UnflattenError::Write)?;
                rows += batch.rows;
                objects += batch.objects;
                report(store.observer, Progress { rows, total: Some(self.rows()) })
            },
        )?;
        Ok(objects)
    }
}

/// Numbers groups and objects by the row in which each was first seen.
#[derive(Default)]
struct Ranks {
    rows: u32,
    groups: HashMap<Option<Digest>, u32, RandomState>,
    objects: HashMap<(u32, Digest), u32, RandomState>,
}

impl Ranks {
    fn next(&mut self, identity: Identity) -> Rank {
        self.rows += 1;
        // An unused row makes no object and opens no group, but its cells still get their warnings.
        let Identity::Used { root_id, id } = identity else {
            return Rank { group: u32::MAX, lacks_id: true, object: self.rows };
        };
        let group = *self.groups.entry(root_id).or_insert(self.rows);
        let object = id.map_or(self.rows, |id| *self.objects.entry((group, id)).or_insert(self.rows));
        Rank { group, lacks_id: id.is_none(), object }
    }
}

/// Converts only the cells that make a row's ids. Their warnings come later, with the whole row.
fn identify<'t>(table: &'t Table<'_>, cells: Cells<'t>) -> Identity {
    let (root_id, id_name) = (table.rules.root_id, table.rules.id_name);
    let mut used = cells.filter_map(|cell| Some((cell, table.heading(cell)?))).peekable();
    if used.peek().is_none() {
        return Identity::Unused;
    }
    let names = [Some(id_name), Some(ROW_NUMBER), root_id];
    let ids = used.filter(|(_, heading)| names.iter().flatten().any(|name| heading.is_under(name)));
    let object = table.object(ids.map(|(cell, _)| cell), &mut |_, _| {});
    Identity::Used { root_id: root_id.and_then(|name| digest(object.id(name))), id: digest(object.identity(id_name)) }
}

fn digest(id: Option<Key<'_>>) -> Option<Digest> {
    let digest = match id? {
        Key::Id(id) => xxh3_128_with_seed(id.as_bytes(), 0),
        Key::OtherId(id) => xxh3_128_with_seed(id.as_bytes(), 1),
        Key::Name(_) | Key::Index(_) | Key::Position(_) => return None,
    };
    Some(digest.to_le_bytes())
}

fn join(members: &[Member], tables: &[Table<'_>], store: &Store<'_>) -> Result<Batch> {
    let loaded = store.load(members.iter().map(|member| member.row))?;
    let mut rows = loaded.rows();
    let mut batch = Batch { rows: members.len() as u64, ..Batch::default() };
    for members in members.chunk_by(|member, next| member.rank == next.rank) {
        let mut object = Node::object();
        for (member, cells) in members.iter().zip(&mut rows) {
            let table = &tables[member.table as usize];
            let warn =
                &mut |column, problem| batch.warnings.push(table.warning(member.row.number, Some(column), problem));
            object.join(table.object(cells, warn), warn);
            if member.rank.lacks_id && !object.is_empty() && table.has_id_column {
                let problem = Problem::NoId(table.rules.id_name.to_owned());
                batch.warnings.push(table.warning(member.row.number, None, problem));
            }
        }
        if !object.is_empty() {
            batch.json.push_str(",\n");
            object.write(&mut batch.json);
            batch.objects += 1;
        }
    }
    Ok(batch)
}
