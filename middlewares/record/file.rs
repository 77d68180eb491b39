//! A HAR file that is whole after every exchange. Its first line is its head, and each exchange is a line.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::unclosed;

const START: &str = r#"{"log":{"version":"1.2","creator":{"name":"crawl","#;
const ENTRIES: &str = "\"entries\":[\n";
const END: &[u8] = b"]}}";

/// Where the exchanges of one command are saved.
#[derive(Debug)]
pub struct Recorder {
    path: PathBuf,
    open: Mutex<Option<Open>>,
}

#[derive(Debug)]
struct Open {
    file: File,
    /// Where the next exchange goes.
    end: u64,
    is_empty: bool,
}

impl Recorder {
    /// A recorder that will replace the file at `path`, once there is a crawl to record.
    pub fn new(path: PathBuf) -> Self {
        Self { path, open: Mutex::default() }
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Starts the file, unless an earlier crawl has. `asked` is saved as `_expected`. A crawl that is `resumed` adds
    /// to the file.
    pub fn begin(&self, asked: &Value, resumed: bool) -> io::Result<()> {
        let mut open = self.open.lock();
        if open.is_none() {
            let opened = if resumed && self.path.exists() { self.reopen() } else { self.create(asked) };
            let explain = |error| io::Error::other(format!("can't record in {}: {error}", self.path.display()));
            *open = Some(opened.map_err(explain)?);
        }
        Ok(())
    }

    /// Adds the exchange that `write` writes, on one line.
    pub(super) fn add(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.begin(&json!({}), false)?;
        let mut open = self.open.lock();
        let Some(open) = open.as_mut() else { return Ok(()) };
        let written = open.append(write);
        // After a failure too, which would otherwise leave half an exchange.
        open.close().and(written)
    }

    fn create(&self, asked: &Value) -> io::Result<Open> {
        self.path.parent().map(fs::create_dir_all).transpose()?;
        let creator = json!({"name": "crawl", "version": env!("CARGO_PKG_VERSION")});
        let log = json!({"version": "1.2", "creator": creator, "_expected": asked});
        let mut file = File::create(&self.path)?;
        write!(file, r#"{{"log":{},{ENTRIES}"#, unclosed(&log))?;
        let mut open = Open { end: file.stream_position()?, file, is_empty: true };
        open.close().map(|()| open)
    }

    /// Carries on after the last whole line, which drops whatever a kill cut short.
    fn reopen(&self) -> io::Result<Open> {
        let file = File::options().read(true).write(true).open(&self.path)?;
        let (mut lines, mut head) = (BufReader::new(&file), String::new());
        lines.by_ref().take(1 << 20).read_line(&mut head)?;
        if !head.starts_with(START) || !head.ends_with(ENTRIES) {
            return Err(io::Error::other("it isn't this crawl's recording, so name a new file"));
        }
        let (mut end, mut line) = (head.len() as u64, head.len() as u64);
        // The last line has no line feed, whether it is the file's proper end or not.
        while let length @ 1.. = lines.skip_until(b'\n')? {
            (end, line) = (line, line + length as u64);
        }
        let mut open = Open { file, end, is_empty: end == head.len() as u64 };
        open.close().map(|()| open)
    }
}

impl Open {
    fn append(&mut self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.end))?;
        let mut out = BufWriter::new(&self.file);
        out.write_all(if self.is_empty { b"" } else { b"," })?;
        write(&mut out)?;
        out.write_all(b"\n")?;
        self.end = out.stream_position()?;
        self.is_empty = false;
        Ok(())
    }

    fn close(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.write_all(END)?;
        self.file.set_len(self.end + END.len() as u64)
    }
}
