//! What a spider says about itself. It is data: `list`, `show` and the middlewares all read it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Dates, Format, Incrementer, Lane};

/// A spider's publisher, dates, arguments, pace and format.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    /// The name on the command line, and of the spider's directory.
    pub name: String,
    /// The publisher's country, in English.
    pub country: String,
    /// Who publishes the data.
    pub publisher: String,
    /// Pages that document the source, or offer its downloads.
    pub documentation: Vec<String>,
    /// What a user should know before trusting the data.
    pub caveats: Vec<String>,
    /// Whether the source still works.
    pub state: State,
    /// How often the source changes.
    pub frequency: Frequency,
    /// Which of the publisher's other spiders is better for most uses.
    pub prefer: Option<String>,
    /// Why `pluck` leaves this spider out, unless it is named.
    pub skip_pluck: Option<String>,
    /// Whether it is so large that `run --all` leaves it out, except for a sample.
    pub is_bulk: bool,
    /// Whether the publisher demands the operator's own contact in the user agent: the setting `http.contact`.
    pub needs_contact: bool,
    /// What the source can do with dates, if anything.
    pub dates: Option<Dates>,
    /// Whether it takes the next of some search values at each run, and so needs its plan's turn.
    pub cycles: bool,
    /// Its incrementers, by name. Each has a position of its own.
    pub incrementers: BTreeMap<String, Incrementer>,
    /// The spider's own arguments, by name.
    pub arguments: BTreeMap<String, Argument>,
    /// The secrets that it needs, by the environment variable that holds each.
    pub credentials: BTreeMap<String, Credential>,
    /// How those secrets are sent.
    pub auth: Option<Auth>,
    /// Whether nobody knows what pace a built-in spider's source takes, so that the default load limit applies.
    pub pace_unknown: bool,
    /// The spider's own settings: its pace, retry codes, attempts and waits. The keys are those of `settings.toml`.
    pub settings: toml::Table,
    /// How its files are decoded, and what they hold.
    pub format: Format,
}

impl Description {
    /// The lanes of all its incrementers, or what is wrong with one.
    pub(crate) fn lanes(&self) -> Result<Vec<Lane>, String> {
        let lanes = self.incrementers.iter().map(|(name, incrementer)| incrementer.lanes(name));
        Ok(lanes.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

/// Whether a source still works.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is updated.
    #[default]
    Active,
    /// It answers, but gets no new data.
    Stopped,
    /// It is reported to have gone.
    Gone,
}

/// How often a source changes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Frequency {
    Daily,
    Weekly,
    #[default]
    Monthly,
    Yearly,
}

/// An argument, given as `-a NAME=VALUE`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Argument {
    /// What it does.
    pub help: String,
    /// The values that it takes. With none, it takes any.
    pub values: Vec<String>,
    /// Its value when it isn't given.
    pub default: Option<String>,
    /// Whether it must be given.
    pub required: bool,
    /// Whether it can be given more than once.
    pub repeatable: bool,
}

/// A secret that the user must supply.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    /// Where to get one.
    pub from: String,
}

/// How a spider's credentials are sent. In each text, `{NAME}` stands for the credential of that name.
///
/// They go only to the hosts of the spider's first requests, and to the token's host.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Auth {
    /// These headers, on every request.
    Headers(BTreeMap<String, String>),
    /// These query parameters, on every request.
    Query(BTreeMap<String, String>),
    /// An access token, for which the credentials are exchanged.
    Token(TokenAuth),
    /// The source is behind a challenge. A web page in place of data is that challenge, and stops the crawl. The
    /// user may supply the cookie and user agent with which they passed it.
    Challenge,
}

/// A short-lived access token, got by a POST of JSON.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TokenAuth {
    /// Where to ask.
    pub url: url::Url,
    /// The headers to ask with.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The members of the JSON object to ask with.
    #[serde(default)]
    pub json: BTreeMap<String, String>,
    /// The JSON Pointer of the token in the answer.
    pub at: String,
    /// What comes before the token in the `Authorization` header, such as `"Bearer "`.
    #[serde(default)]
    pub prefix: String,
    /// The age at which a token is replaced.
    #[serde(deserialize_with = "super::settings::duration")]
    pub renew_after: std::time::Duration,
    /// How many times to ask when an answer holds no token.
    pub attempts: u32,
}

impl TokenAuth {
    /// The token in an answer from its URL.
    pub fn find(&self, response: &super::Response) -> Option<String> {
        let answer: serde_json::Value = response.json().ok()?;
        answer.pointer(&self.at)?.as_str().filter(|token| !token.is_empty()).map(str::to_owned)
    }
}
