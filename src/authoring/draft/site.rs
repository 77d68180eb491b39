//! The source that is being drafted for, of which only so much is asked.

use std::collections::HashMap;
use std::rc::Rc;

use tokio::runtime::Runtime;
use url::Url;

use super::page::Page;
use crate::crawler::{Crawler, Session};
use crate::model::settings::Limits;
use crate::model::{Cause, FileError, Request};

const MOST_REQUESTS: usize = 40;
/// A guess isn't worth a larger download.
const LARGEST_DOWNLOAD: u64 = 200_000_000;

pub(super) struct Site {
    runtime: Runtime,
    session: Session,
    limits: Limits,
    asked: HashMap<u128, Option<Rc<Page>>>,
    /// What the draft's author must settle.
    pub doubts: Vec<String>,
    /// A link that looked like data, and couldn't be fetched.
    pub unreachable: Option<Url>,
    /// A better page to start from than the user's.
    pub moved: Option<Rc<Page>>,
}

impl Site {
    pub fn new(mut crawler: Crawler) -> anyhow::Result<Self> {
        let settings = crawler.config.general().map_err(anyhow::Error::msg)?;
        let largest = settings.limits.max_download.min(LARGEST_DOWNLOAD).to_string();
        // A wrong guess at a URL often gets a server's error, which waiting doesn't mend.
        let attempts = settings.retry.max_attempts.get().min(2).to_string();
        for (key, value) in [("limits.max_download", largest), ("retry.max_attempts", attempts)] {
            crawler.config.set(key, &value).map_err(anyhow::Error::msg)?;
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let session = crawler.session()?;
        Ok(Self {
            runtime,
            session,
            limits: settings.limits,
            asked: HashMap::new(),
            doubts: Vec::new(),
            unreachable: None,
            moved: None,
        })
    }

    /// The page that the user named.
    pub fn first(&mut self, request: Request) -> Result<Rc<Page>, FileError> {
        let page = Rc::new(self.fetch(request)?);
        self.asked.insert(page.response.request.key(), Some(page.clone()));
        Ok(page)
    }

    /// A page that may or may not be there.
    pub fn get(&mut self, url: &Url) -> Option<Rc<Page>> {
        self.send(Request::get(url.clone()))
    }

    pub fn send(&mut self, request: Request) -> Option<Rc<Page>> {
        let key = request.key();
        if !self.asked.contains_key(&key) && self.asked.len() < MOST_REQUESTS {
            let page = self.fetch(request).inspect_err(|error| tracing::debug!("{error}"));
            self.asked.insert(key, page.ok().map(Rc::new));
        }
        self.asked.get(&key).cloned().flatten()
    }

    pub fn has_asked(&self, url: &Url) -> bool {
        self.asked.contains_key(&Request::get(url.clone()).key())
    }

    pub fn doubt(&mut self, doubt: String) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    fn fetch(&self, request: Request) -> Result<Page, FileError> {
        let request = self.session.admit(Request { handling: Default::default(), ..request });
        let url = request.url.clone();
        tracing::info!("looking at {url}");
        match self.runtime.block_on(self.session.fetch(request, |response| Page::read(response, self.limits))) {
            Ok(page) => Ok(page),
            Err(error) if error.cause == Cause::Limit => Ok(Page::too_large(url)),
            Err(error) => Err(error.at(url)),
        }
    }
}
