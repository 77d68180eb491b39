//! The limits on what one payload expands to. They count the bytes that come out, whatever sizes are declared.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::model::settings::{Limits, past_limit};
use crate::model::{Body, Cause, Content, Fault, FileError, Halt};

/// How far one payload has expanded, over all its members and threads.
#[derive(Clone)]
pub(super) struct Expansion(Arc<Account>);

struct Account {
    payload: Body,
    limits: Limits,
    total: AtomicU64,
    /// The payload's size when it was last asked for. It grows while a download arrives.
    packed: AtomicU64,
}

impl Expansion {
    pub fn new(payload: &Body, limits: Limits) -> Self {
        Self(Arc::new(Account {
            payload: payload.clone(),
            limits,
            total: AtomicU64::new(0),
            packed: AtomicU64::new(0),
        }))
    }

    /// Refuses the payload if `more` bytes would take it past a limit.
    pub fn admit(&self, more: u64) -> Result<(), Halt> {
        let Account { payload, limits, total, packed } = &*self.0;
        let total = total.load(Relaxed).saturating_add(more);
        if total > limits.max_expanded {
            return Err(past_limit("the archive, expanded,", limits.max_expanded, "limits.max_expanded").into());
        }
        let past_ratio = || total > limits.expansion(packed.load(Relaxed)).0;
        if past_ratio() {
            packed.store(payload.len(), Relaxed);
        }
        if past_ratio() {
            let ratio = limits.max_ratio;
            let message = format!(
                "the archive expands past the limit of {ratio} times its size; the setting limits.max_ratio raises it"
            );
            return Err(FileError::new(Cause::Limit, message).into());
        }
        Ok(())
    }

    /// Counts bytes that another stage will expand.
    pub fn charge(&self, bytes: u64) -> Result<(), Halt> {
        self.admit(bytes)?;
        self.0.total.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// Content whose bytes count, once each however often they are read.
    pub fn metered(&self, content: Content) -> Content {
        let (expansion, counted) = (self.clone(), Arc::new(AtomicU64::new(0)));
        content.map(move |reader| {
            Ok(Metered { reader, expansion: expansion.clone(), position: 0, counted: counted.clone() })
        })
    }

    /// A reader whose bytes count.
    pub fn meter<R: Read>(&self, reader: R) -> impl Read + use<R> {
        Metered { reader, expansion: self.clone(), position: 0, counted: Arc::default() }
    }
}

struct Metered<R> {
    reader: R,
    expansion: Expansion,
    position: u64,
    /// The furthest that any reader of these bytes has got.
    counted: Arc<AtomicU64>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.position += count as u64;
        let fresh = self.position.saturating_sub(self.counted.fetch_max(self.position, Relaxed));
        self.expansion.0.total.fetch_add(fresh, Relaxed);
        self.expansion.admit(0).map_err(|halt| io::Error::other(Fault::Halt(halt)))?;
        Ok(count)
    }
}
