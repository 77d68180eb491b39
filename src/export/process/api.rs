//! Process's HTTP API.

use std::time::Duration;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use crate::model::Settings;

/// Process can be slow to answer, and a repeated request to create a collection is refused.
const TIMEOUT: Duration = Duration::from_secs(3600);
/// How much of an error's body is quoted.
const QUOTED: usize = 200;

pub(super) struct Api {
    /// Its user and password, if any, are sent as Basic authentication.
    url: Url,
    connect_timeout: Duration,
}

/// A collection to create. Process refuses empty and null fields.
#[derive(Serialize)]
pub(super) struct NewCollection<'a> {
    pub source_id: &'a str,
    pub data_version: &'a str,
    pub sample: bool,
    pub upgrade: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compile: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub check: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<&'a str>,
}

impl Api {
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let url = Url::parse(&settings.process.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("KINGFISHER_API2_URL isn't a URL such as http://localhost:8000.")?;
        Ok(Self { url, connect_timeout: settings.http.connect_timeout })
    }

    /// Which Process this is, without credentials.
    pub fn address(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Creates a collection, and gives its id.
    pub async fn create(&self, collection: &NewCollection<'_>) -> anyhow::Result<u64> {
        #[derive(Deserialize)]
        struct Created {
            collection_id: u64,
        }
        let advice = "It refuses a spider that its Scrapyd lacks, and a second collection of the same crawl time";
        let answer = self.post("/api/collections/", collection, advice).await?;
        Ok(serde_json::from_str::<Created>(&answer).context("the answer has no collection_id")?.collection_id)
    }

    /// Closes a collection, which starts its compilation once that many files are loaded.
    pub async fn close(&self, id: u64, reason: &str, files: u64) -> anyhow::Result<()> {
        let body = json!({"reason": reason, "stats": {"kingfisher_process_expected_files_count": files}});
        self.post(&format!("/api/collections/{id}/close/"), &body, "Its own log says why").await.map(drop)
    }

    async fn post(&self, path: &str, body: &impl Serialize, on_server_error: &str) -> anyhow::Result<String> {
        // A proxy in the environment is for publishers. A redirect would turn the POST into a GET.
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        let client = client.connect_timeout(self.connect_timeout).timeout(TIMEOUT).build()?;
        let request = client.post(self.url.join(path)?).header(http::header::CONTENT_TYPE, "application/json");
        let answer = request.body(serde_json::to_vec(body)?).send().await.map_err(reqwest::Error::without_url)?;
        let status = answer.status();
        let text = answer.text().await.map_err(reqwest::Error::without_url)?;
        match status.as_u16() {
            200..300 => Ok(text),
            500 => bail!("HTTP {status}. {on_server_error}"),
            _ => {
                let start = &text[..text.floor_char_boundary(QUOTED)];
                bail!("HTTP {status} {}", start.split_whitespace().collect::<Vec<_>>().join(" "))
            }
        }
    }
}
