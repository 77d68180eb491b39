//! Sorts more records than memory holds: sorted runs go to a temporary file, and are merged from it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// How much a sorter holds in memory.
const MEMORY: usize = 32 << 20;

/// Sorts records by their keys' bytes. Records with equal keys keep their order.
pub(super) struct Sorter {
    memory: usize,
    bytes: Vec<u8>,
    /// Where each record's key starts in `bytes`, where its value starts, and where that ends.
    records: Vec<[usize; 3]>,
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new() -> Self {
        Self::holding(MEMORY)
    }

    /// A sorter that holds about this many bytes, and touches the disk only if it is given more.
    fn holding(memory: usize) -> Self {
        Self { memory, bytes: Vec::new(), records: Vec::new(), file: None, runs: Vec::new() }
    }

    /// Adds a record, whose value is the parts joined.
    pub fn push(&mut self, key: &[u8], value: &[&[u8]]) -> io::Result<()> {
        let size = key.len() + value.iter().map(|part| part.len()).sum::<usize>();
        if self.bytes.len() + size_of_val(self.records.as_slice()) + size > self.memory && !self.records.is_empty() {
            self.spill().map_err(explain)?;
        }
        if self.bytes.len() > self.memory / 32 {
            // Growing by doubling would hold two copies at once. Pages that are never written cost nothing.
            self.bytes.reserve_exact(self.memory.saturating_sub(self.bytes.len()));
        }
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        value.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.records.push([start, start + key.len(), self.bytes.len()]);
        Ok(())
    }

    /// Calls `each` with every key and value, in order.
    pub fn drain(mut self, mut each: impl FnMut(&[u8], &[u8]) -> io::Result<()>) -> io::Result<()> {
        if self.file.is_some() {
            self.spill().map_err(explain)?;
        }
        let Some(file) = self.file.take() else {
            return self.sorted().try_for_each(|(key, value)| each(key, value));
        };
        drop((self.bytes, self.records));

        let buffer = (self.memory / 2 / self.runs.len()).clamp(4 << 10, 256 << 10);
        let open = |range| BufReader::with_capacity(buffer, Run { file: &file, range });
        let mut runs: Vec<_> = self.runs.into_iter().map(open).collect();
        let mut heads = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            let mut key = Vec::new();
            read_part(run, &mut key)?;
            heads.push(Reverse((key, number)));
        }
        let mut value = Vec::new();
        while let Some(Reverse((mut key, number))) = heads.pop() {
            let run = &mut runs[number];
            read_part(run, &mut value)?;
            each(&key, &value)?;
            if !run.fill_buf()?.is_empty() {
                read_part(run, &mut key)?;
                heads.push(Reverse((key, number)));
            }
        }
        Ok(())
    }

    fn sorted(&mut self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let bytes = &self.bytes;
        self.records.sort_unstable_by_key(|&[key, value, _]| (&bytes[key..value], key));
        self.records.iter().map(|&[key, value, end]| (&bytes[key..value], &bytes[value..end]))
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let mut writer = BufWriter::with_capacity(256 << 10, file);
        let start = writer.stream_position()?;
        for part in self.sorted().flat_map(|(key, value)| [key, value]) {
            writer.write_all(&part.len().to_ne_bytes())?;
            writer.write_all(part)?;
        }
        self.runs.push(start..writer.stream_position()?);
        self.file = Some(writer.into_inner()?);
        self.bytes.clear();
        self.records.clear();
        Ok(())
    }
}

fn explain(error: io::Error) -> io::Error {
    let folder = std::env::temp_dir();
    let advice = "Set TMPDIR to a folder with room for the input";
    io::Error::new(error.kind(), format!("can't write a temporary file in {}: {error}. {advice}", folder.display()))
}

fn read_part(run: &mut impl Read, part: &mut Vec<u8>) -> io::Result<()> {
    let mut length = [0; size_of::<usize>()];
    run.read_exact(&mut length)?;
    part.resize(usize::from_ne_bytes(length), 0);
    run.read_exact(part)
}

/// The unread part of one run. All runs share a file, so their number isn't limited by that of open files.
struct Run<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for Run<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.range.start))?;
        let count = self.file.take(self.range.end - self.range.start).read(buffer)?;
        self.range.start += count as u64;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_stable_however_little_memory_there_is() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut records: Vec<_> =
            (0..500_u32).map(|n| (vec![random.u8(..9); random.usize(..3)], n.to_be_bytes().to_vec())).collect();
        let sorters = [0, 700, 1 << 20].map(|memory| {
            let mut sorter = Sorter::holding(memory);
            records.iter().for_each(|(key, value)| sorter.push(key, &[value]).unwrap());
            assert_eq!(sorter.file.is_some(), memory < 1 << 20);
            sorter
        });
        records.sort_by(|a, b| a.0.cmp(&b.0));
        for sorter in sorters {
            let mut sorted = Vec::new();
            let keep = |key: &[u8], value: &[u8]| {
                sorted.push((key.to_vec(), value.to_vec()));
                io::Result::Ok(())
            };
            sorter.drain(keep).unwrap();
            assert_eq!(sorted, records);
        }
    }
}
