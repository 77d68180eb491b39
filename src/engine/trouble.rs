//! What went wrong with a crawl, in a line.

use super::journal::{HandOffState, HandOffStatus};
use super::{Ending, Summary};

/// Why a crawl that isn't complete isn't, in one line.
pub fn main_trouble(summary: &Summary) -> Option<String> {
    let first = summary.groups.iter().flat_map(|group| group.examples.first()).find(|failure| !failure.expected);
    match &summary.ending {
        Some(Ending::GaveUp(why) | Ending::Fatal(why)) => Some(why.clone()),
        _ if summary.found_nothing() => Some(nothing_found(summary).to_owned()),
        _ => first.map(|failure| failure.message.clone()).or_else(|| {
            let undone = summary.hand_offs.iter().find(|hand_off| hand_off.state != HandOffState::Done)?;
            Some(format!("{}: {}", undone.name, standing(undone)))
        }),
    }
}

/// How a hand-off went.
pub fn standing(HandOffStatus { state, message, .. }: &HandOffStatus) -> String {
    match state {
        HandOffState::Done => message.clone(),
        HandOffState::Failed => format!("failed: {message}"),
        HandOffState::Due => "not done yet".to_owned(),
        HandOffState::Interrupted => "interrupted".to_owned(),
    }
}

/// Why finding no data is a failure.
pub fn nothing_found(summary: &Summary) -> &'static str {
    match summary.expected {
        0 => "no data was found, though no dates narrowed the crawl: the source may have changed",
        _ => "no data was found, and the source answered with errors: it may have moved",
    }
}
