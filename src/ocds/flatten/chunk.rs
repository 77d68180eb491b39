//! A run of one table's rows, as it waits in the spool.

use std::io::{self, Write};

use super::cell::{Cell, Kind};

/// A cell is three words: its path, its kind and the length of its text.
type Mark = [[u8; 4]; 3];

/// In place of a path, it ends a row.
const END: [u8; 4] = [0xFF; 4];

/// Rows that are being written.
#[derive(Default)]
pub(super) struct Chunk {
    marks: Vec<Mark>,
    text: String,
}

/// Some consecutive rows of a table.
pub struct Rows<'t> {
    pub(super) bytes: Vec<u8>,
    /// The column of each path that has one.
    pub(super) positions: &'t [Option<usize>],
    pub(super) width: usize,
}

impl Chunk {
    pub fn push(&mut self, path: usize, Cell { kind, text }: Cell<'_>) {
        self.marks.push([path, kind as usize, text.len()].map(word));
        self.text.push_str(text);
    }

    pub fn end_row(&mut self) {
        self.marks.push([END; 3]);
    }

    /// Changes each path's number to the one at that place in `numbers`.
    pub fn renumber(&mut self, numbers: &[usize]) {
        for [path, ..] in self.marks.iter_mut().filter(|[path, ..]| *path != END) {
            *path = word(numbers[number(*path)]);
        }
    }

    /// Gives the bytes written.
    pub fn write(&self, out: &mut impl Write) -> io::Result<u64> {
        let parts = [&word(self.marks.len()), self.marks.as_flattened().as_flattened(), self.text.as_bytes()];
        parts.iter().try_fold(0, |size, part| out.write_all(part).map(|()| size + part.len() as u64))
    }
}

impl Rows<'_> {
    /// The bytes that they take up.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Gives `each` every row, with a cell or a gap for each column.
    pub fn each<E: From<io::Error>>(
        &self,
        mut each: impl FnMut(&[Option<Cell<'_>>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let damaged = || io::Error::other("the temporary file of rows is damaged");
        let (count, rest) = self.bytes.split_first_chunk().ok_or_else(damaged)?;
        let (marks, text) = rest.split_at_checked(number(*count) * size_of::<Mark>()).ok_or_else(damaged)?;
        let mut rest = simdutf8::basic::from_utf8(text).map_err(|_| damaged())?;
        let mut row = vec![None; self.width];
        for &[path, kind, length] in marks.as_chunks().0.as_chunks().0 {
            if path == END {
                each(&row)?;
                row.fill(None);
            } else {
                let (text, after) = rest.split_at_checked(number(length)).ok_or_else(damaged)?;
                if let Some(&Some(position)) = self.positions.get(number(path)) {
                    row[position] = Some(Cell { kind: Kind::ALL[number(kind)], text });
                }
                rest = after;
            }
        }
        Ok(())
    }
}

fn word(number: usize) -> [u8; 4] {
    (number as u32).to_ne_bytes()
}

fn number(word: [u8; 4]) -> usize {
    u32::from_ne_bytes(word) as usize
}
