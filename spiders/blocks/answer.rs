//! Answers whose status says the opposite of what they mean.

use serde::Deserialize;

use super::json::{self, Pointer};
use crate::model::{Cause, FileError, ParseError, Response};

/// An error that comes with status 200.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorAnswer {
    /// The member that only an error has. It doesn't count if it is null, empty or `false`.
    pub at: Pointer,
    /// The member that holds the error's own status.
    pub status: Option<Pointer>,
}

impl ErrorAnswer {
    /// Fails if `response` is that error.
    pub fn check(&self, response: &Response) -> Result<(), ParseError> {
        let pointers: Vec<_> = [&self.at].into_iter().chain(&self.status).collect();
        let mut found = json::members(response, &pointers)?.into_iter();
        let Some(text) = found.next().flatten().filter(|text| !matches!(text.as_str(), "" | "false")) else {
            return Ok(());
        };
        let status = found.next().flatten().and_then(|status| status.parse::<u16>().ok());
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
