//! A set of digests, of any size, in bounded memory.

use std::collections::HashSet;

use foldhash::fast::RandomState;
use rusqlite::{Connection, Result};

/// The most digests in memory: they fill a table of 2^20 slots.
const MOST_HELD: usize = 900_000;

/// The size of the filter, which is good for some twenty million digests, and only slower beyond that.
const FILTER_WORDS: usize = 2 << 20;

pub(crate) struct Seen {
    most_held: usize,
    recent: HashSet<u128, RandomState>,
    earlier: Option<Earlier>,
}

/// Digests in a temporary database, behind a Bloom filter that answers for nearly every new one.
struct Earlier {
    filter: Vec<u64>,
    database: Connection,
}

impl Seen {
    pub fn new() -> Self {
        Self { most_held: MOST_HELD, recent: HashSet::default(), earlier: None }
    }

    /// Adds a digest, and says whether it is new.
    pub fn insert(&mut self, digest: u128) -> Result<bool> {
        if self.recent.len() >= self.most_held {
            let earlier = self.earlier.take().map_or_else(Earlier::new, Ok)?;
            self.earlier.insert(earlier).add(self.recent.drain().collect())?;
        }
        let is_old = self.earlier.as_ref().map_or(Ok(false), |earlier| earlier.contains(digest))?;
        Ok(!is_old && self.recent.insert(digest))
    }
}

impl Earlier {
    fn new() -> Result<Self> {
        // An empty name asks for a temporary file.
        let database = Connection::open("")?;
        database
            .execute_batch("PRAGMA journal_mode = OFF; CREATE TABLE seen (digest PRIMARY KEY) WITHOUT ROWID; BEGIN")?;
        Ok(Self { filter: vec![0; FILTER_WORDS], database })
    }

    fn add(&mut self, mut digests: Vec<u128>) -> Result<()> {
        digests.sort_unstable();
        let mut insert = self.database.prepare("INSERT INTO seen VALUES (?)")?;
        digests.into_iter().try_for_each(|digest| {
            let (word, bits) = place(digest);
            self.filter[word] |= bits;
            insert.execute([digest.to_be_bytes()]).map(drop)
        })
    }

    fn contains(&self, digest: u128) -> Result<bool> {
        let (word, bits) = place(digest);
        if self.filter[word] & bits != bits {
            return Ok(false);
        }
        self.database.prepare_cached("SELECT 1 FROM seen WHERE digest = ?")?.exists([digest.to_be_bytes()])
    }
}

/// A digest's word of the filter, and its bits there.
fn place(digest: u128) -> (usize, u64) {
    let bits = digest.to_be_bytes().iter().take(4).fold(0, |bits, byte| bits | 1 << (byte % 64));
    (digest as usize % FILTER_WORDS, bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_known_after_they_have_left_memory() {
        let (mut seen, mut all) = (Seen { most_held: 7, ..Seen::new() }, HashSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            // These share their places in the filter, so only the database tells them apart.
            let digest = random.u128(..200) << 64;
            assert_eq!(seen.insert(digest).unwrap(), all.insert(digest));
        }
        assert!(seen.recent.len() <= 7);
    }
}
