//! Answers whose status says the opposite of what they mean.

use serde::Deserialize;

use super::{Seen, Spot, json};
use crate::model::{Cause, FileError, ParseError, Response};

/// An error that comes with status 200.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorAnswer {
    /// What only an error has. It doesn't count if it is null, empty or `false`.
    pub at: Spot,
    /// Where the error's own status is.
    pub status: Option<Spot>,
}

impl ErrorAnswer {
    /// Fails if `response` is that error.
    pub fn check(&self, response: &Response) -> Result<(), ParseError> {
        let [error, status] = Spot::see_all(response, [Some(&self.at), self.status.as_ref()])?;
        let Some(Seen { text, .. }) = error.filter(Seen::is_set) else { return Ok(()) };
        let status = status.and_then(|status| status.text.parse::<u16>().ok());
        let of_status = status.map(|status| format!(" of status {status}")).unwrap_or_default();
        let message = format!("the answer is an error{of_status}: {} is {}", self.at, json::excerpt(&text));
        Err(ParseError::Fail(FileError { status, ..FileError::new(Cause::Status, message) }))
    }
}

/// An error status that only means "no results".
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmptyAnswer {
    /// The status.
    pub status: u16,
    /// Text in the body that tells it from a true error.
    #[serde(default)]
    pub containing: String,
}

impl EmptyAnswer {
    /// Whether `response` is that answer.
    pub fn is(&self, response: &Response) -> bool {
        response.status == self.status && response.text().is_ok_and(|text| text.contains(&self.containing))
    }
}
