//! RAR. The decoder pushes its bytes, so it runs on a thread of its own and writes each member into a pipe.

use std::io::{self, PipeReader};
use std::sync::mpsc::{self, SyncSender};
use std::thread;

use rars::{ArchiveReadOptions, ArchiveReader, ErrorKind, ExtractionDecision, ExtractionErrorAction};

use super::{Members, Seekable, open_seekable, unreadable};
use crate::model::settings::past_limit;
use crate::model::{Content, Fault, Halt};

enum Event {
    /// The path and bytes of a member, which is sound unless a failure comes next.
    Member(String, PipeReader),
    MemberFailed(String),
    ArchiveFailed(Fault),
}

/// Sends on the members.
pub(super) fn open(members: &mut Members) -> Result<(), Fault> {
    let unpacker = members.unpacker;
    let body = members.archive.content.to_body(unpacker.workspace)?;
    let (source, max_value) = (open_seekable(&body)?, unpacker.limits.max_value);
    thread::scope(|scope| {
        let (sender, events) = mpsc::sync_channel(2);
        let decoder = move || {
            extract(source, max_value, &sender)
                .or_else(|error| sender.send(Event::ArchiveFailed(fault(error, max_value))))
                .ok()
        };
        thread::Builder::new().spawn_scoped(scope, decoder).map_err(Halt::Io)?;
        let mut last: Option<(String, Content)> = None;
        for event in events.into_iter().map(Some).chain([None]) {
            let next = match event {
                Some(Event::ArchiveFailed(fault)) => return Err(fault),
                Some(Event::MemberFailed(message)) => {
                    last = last.map(|(path, _)| (path, unreadable(message)));
                    continue;
                }
                Some(Event::Member(path, pipe)) => Some((path, pipe)),
                None => None,
            };
            if let Some((path, content)) = last.take().filter(|(path, _)| members.wants(path)) {
                members.add(&path, content, false)?;
            }
            if let Some((path, pipe)) = next {
                last = Some((path, Content::spool(&mut unpacker.expansion.meter(pipe), unpacker.workspace)?.into()));
            }
        }
        Ok(())
    })
}

fn extract(source: Box<dyn Seekable>, max_value: u64, events: &SyncSender<Event>) -> rars::Result<()> {
    // Without the first, whole members are decoded in memory.
    let options = || {
        ArchiveReadOptions::new()
            .with_rar50_buffered_decode_limit(Content::SMALL as u64)
            .with_rar50_dictionary_size_limit(max_value)
    };
    let decide = |member: &rars::ArchiveMember| {
        if member.meta.is_directory || member.meta.is_redirection {
            return Ok(ExtractionDecision::Skip);
        }
        let (reader, writer) = io::pipe()?;
        let heard = events.send(Event::Member(member.meta.name_lossy(), reader)).is_ok();
        Ok(if heard { ExtractionDecision::Extract(Box::new(writer)) } else { ExtractionDecision::Stop })
    };
    let on_error = |_: &rars::ArchiveMember, error: &rars::Error| {
        let failure = Event::MemberFailed(format!("the member can't be read ({error})"));
        let go_on = error.kind() != ErrorKind::Io && events.send(failure).is_ok();
        Ok(if go_on { ExtractionErrorAction::Continue } else { ExtractionErrorAction::Abort })
    };
    ArchiveReader::read_reader_with_options(source, options())?
        .extract_with_control_and_errors(options(), decide, on_error)
        .map(drop)
}

fn fault(error: rars::Error, max_value: u64) -> Fault {
    match error.root_cause() {
        rars::Error::Io(cause) => io::Error::new(cause.kind, error.to_string()).into(),
        _ if error.kind() == ErrorKind::ResourceLimit => {
            past_limit(&format!("the memory that the RAR archive needs ({error})"), max_value, "limits.max_value")
                .into()
        }
        _ => Fault::invalid(format!("the RAR archive is cut short or damaged ({error})")),
    }
}
