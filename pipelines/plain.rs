//! Plain files, which are stored as they are.

use std::fs;
use std::io::{self, BufReader};

use super::job::Job;
use super::store::{Writer, draft_of};
use crate::model::{Content, Draft, Fault, Halt, Seekable};

/// A file with one of these extensions is never a web page, so one that is must be an error's.
const NEVER_PAGES: [&str; 22] = [
    "7z", "bz2", "csv", "docx", "epub", "gif", "gz", "jpeg", "jpg", "json", "mp3", "mp4", "ods", "odt", "pdf", "png",
    "pptx", "rar", "tar", "xlsx", "xz", "zip",
];

pub(super) fn store(job: &Job<'_>) -> Result<(), Fault> {
    refuse_web_page(job)?;
    let draft = match link(job)? {
        Some(draft) => draft,
        None => copy(job)?,
    };
    Ok(job.store.keep(draft)?)
}

fn refuse_web_page(job: &Job<'_>) -> Result<(), Fault> {
    let extension = job.payload.name.rsplit_once('.').unwrap_or_default().1.to_ascii_lowercase();
    if !NEVER_PAGES.contains(&extension.as_str()) {
        return Ok(());
    }
    let head = Content::from(job.payload.body.clone()).head(256)?.to_ascii_lowercase();
    let start = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
    match start {
        [] if extension != "csv" && head.len() < 256 => Err(Fault::invalid(format!("the .{extension} file is empty"))),
        _ if start.starts_with(b"<!doctype html") || start.starts_with(b"<html") => {
            Err(Fault::invalid(format!("expected a .{extension} file, but it is a web page")))
        }
        _ => Ok(()),
    }
}

/// A large download is on disk already, so it gets a second name and takes no more room. Not every file system can.
fn link(job: &Job<'_>) -> Result<Option<Draft>, Fault> {
    let body = &job.payload.body;
    if !body.is_download() {
        return Ok(None);
    }
    let path = job.store.scratch(&job.payload.name).map_err(Halt::Io)?.into_temp_path();
    let draft = draft_of(job.payload.name.clone(), path, job.watch(body.reader()?))?;
    let Seekable::File(download) = body.seekable()? else { return Ok(None) };
    Ok(fs::remove_file(&draft.path).and_then(|()| fs::hard_link(download, &draft.path)).ok().map(|()| draft))
}

fn copy(job: &Job<'_>) -> Result<Draft, Fault> {
    let mut writer = Writer::new(job.store, job.payload.name.clone(), String::new())?;
    match job.payload.body.in_memory() {
        Some(bytes) => writer.put(bytes)?,
        None => {
            let source = writer.tee(job.watch(job.payload.body.reader()?));
            io::copy(&mut BufReader::with_capacity(256 * 1024, source), &mut io::sink())?;
        }
    }
    Ok(writer.finish(1))
}
