//! What the stages that rewrite text share.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use crate::model::{Body, Content, Reader};

/// The content after a filter, which `new` makes for each reading. A filter is given each chunk in turn, then an empty
/// one at the end, and appends what they become.
pub(super) fn filtered<F>(content: Content, new: impl Fn() -> F + Send + Sync + 'static) -> Content
where
    F: FnMut(&[u8], &mut Vec<u8>) + Send + 'static,
{
    match content.in_memory() {
        Some(bytes) if (1..=Content::SMALL).contains(&bytes.len()) => {
            let (mut filter, mut out) = (new(), Vec::with_capacity(bytes.len()));
            filter(bytes, &mut out);
            filter(&[], &mut out);
            Body::from(out).into()
        }
        _ => content.map(move |reader| {
            let source = Some(BufReader::with_capacity(64 * 1024, reader));
            Ok(Filtered { source, filter: new(), ready: Cursor::default() })
        }),
    }
}

struct Filtered<F> {
    /// `None` once it has ended.
    source: Option<BufReader<Reader>>,
    filter: F,
    ready: Cursor<Vec<u8>>,
}

impl<F: FnMut(&[u8], &mut Vec<u8>)> Read for Filtered<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty()
            && let Some(source) = &mut self.source
        {
            let chunk = source.fill_buf()?;
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            (self.filter)(chunk, self.ready.get_mut());
            match chunk.len() {
                0 => self.source = None,
                length => source.consume(length),
            }
        }
        self.ready.read(buffer)
    }
}

/// Whether JSON text, valid or not, is within a string.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Quoting {
    #[default]
    Outside,
    Inside,
    Escaped,
}

impl Quoting {
    /// Moves past a byte, and says whether it came after an opening quotation mark.
    pub fn pass(&mut self, byte: u8) -> bool {
        let quoted = *self != Self::Outside;
        *self = match (*self, byte) {
            (Self::Outside, b'"') | (Self::Escaped, _) => Self::Inside,
            (Self::Inside, b'"') => Self::Outside,
            (Self::Inside, b'\\') => Self::Escaped,
            (same, _) => same,
        };
        quoted
    }
}
