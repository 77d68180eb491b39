//! One URL, through the same stack and cache as a crawl.

use std::collections::BTreeMap;
use std::sync::Arc;

use scraper::Html;
use serde::de::DeserializeOwned;
use tower::ServiceExt;

use super::Crawler;
use crate::middlewares::{self, Vault};
use crate::model::settings::RetrySettings;
use crate::model::{Cause, Description, Fetcher, FileError, Intake, Judgement, ParseError, Plan, Request, Response};
use crate::spiders::blocks::html;

impl Crawler {
    /// Gets a URL as JSON, with a crawl's retries, pace and robots.txt, and from the cache if `cache.mode` says so.
    ///
    /// ```no_run
    /// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
    /// let mut crawler = crawl::Crawler::default();
    /// crawler.config.set("cache.mode", "on")?;
    /// let package: serde_json::Value = crawler.get_json("https://publisher.example/releases.json").await?;
    /// # Ok(()) }
    /// ```
    pub async fn get_json<T: DeserializeOwned>(&self, url: &str) -> Result<T, FileError> {
        self.fetch(get(url)?, Response::json).await
    }

    /// Gets a URL in the same way, as a page to select from with [`html::Css`].
    pub async fn get_html(&self, url: &str) -> Result<Html, FileError> {
        self.fetch(get(url)?, html::parse).await
    }

    /// Makes any request in the same way, under the name `get`. Only a successful answer that `read` accepts is cached.
    pub async fn fetch<T>(
        &self,
        request: Request,
        read: impl Fn(&Response) -> Result<T, ParseError>,
    ) -> Result<T, FileError> {
        self.session()?.fetch(request, read).await
    }

    /// A stack for several such requests.
    pub fn session(&self) -> Result<Session, FileError> {
        let impossible = |why| FileError::new(Cause::Request, why);
        let description = Description { name: "get".to_owned(), ..Description::default() };
        let settings = self.settings_for(&description).map_err(impossible)?;
        let vault = Arc::new(Vault::new(&settings.secrets.parameters));
        let fetcher = middlewares::fetcher(&self.network, &description, &settings, &vault, BTreeMap::new());
        let intake = middlewares::intake(&description, &Plan::default(), &vault);
        Ok(Session { fetcher: fetcher.map_err(impossible)?, intake, retry: settings.retry })
    }
}

/// Makes requests that share cookies, and the secrets that were given for each site.
pub struct Session {
    fetcher: Fetcher,
    intake: Arc<dyn Intake>,
    retry: RetrySettings,
}

impl Session {
    /// A request with its secrets masked. They are put back when it is sent.
    pub fn admit(&self, mut request: Request) -> Request {
        request.handling.first = true;
        self.intake.admit(request)
    }

    /// See [`Crawler::fetch`].
    pub async fn fetch<T>(
        &self,
        request: Request,
        read: impl Fn(&Response) -> Result<T, ParseError>,
    ) -> Result<T, FileError> {
        let mut request = self.admit(request);
        loop {
            let response = self.fetcher.clone().oneshot(request.clone()).await?;
            if !response.is_success() {
                return Err(FileError::status(response.status));
            }
            request.handling.failures += 1;
            let error = match read(&response) {
                Ok(value) => {
                    response.judge(Judgement::Accepted);
                    return Ok(value);
                }
                Err(error) => error,
            };
            response.judge(Judgement::Rejected);
            match (error, self.retry.wait_after(request.handling.failures)) {
                (ParseError::Retry(_), Some(wait)) => tokio::time::sleep(wait).await,
                (ParseError::Retry(error) | ParseError::Fail(error), _) => {
                    return Err(FileError { message: self.intake.mask(&error.message), ..error });
                }
                (ParseError::Io(error), _) => return Err(FileError::new(Cause::Disk, error.to_string())),
            }
        }
    }
}

fn get(url: &str) -> Result<Request, FileError> {
    url.parse().map(Request::get).map_err(|error| FileError::new(Cause::Request, format!("that isn't a URL: {error}")))
}
