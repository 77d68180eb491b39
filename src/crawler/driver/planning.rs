//! Chooses the values or keys that a crawl takes.

use std::num::NonZeroU64;
use std::path::Path;

use jiff::Timestamp;

use crate::engine::journal::{Header, Journal};
use crate::engine::{Error, directory};
use crate::model::{Description, Keys, Lane, MaxAge, Plan, Position};
use crate::state::{self, State};

/// How many records a refresh takes, unless it is told.
const MOST_REFRESHED: u64 = 1000;

/// How much a crawl takes of a source that has incrementers or keyed records. The default is all that is left.
#[derive(Clone, Debug, Default)]
pub struct Portion {
    /// Starts each incrementer again.
    pub reset: bool,
    /// The most new values of each incrementer, or the most records to refresh.
    pub max_iterations: Option<NonZeroU64>,
    /// Fetches only the records with these keys.
    pub identifiers: Vec<String>,
    /// Fetches only the records that haven't been seen for this long.
    pub refresh: Option<MaxAge>,
}

impl Portion {
    fn most(&self) -> Option<u64> {
        self.max_iterations.map(NonZeroU64::get)
    }

    /// Puts in the plan what a first crawl would take, and gives the spider's lanes.
    pub(in crate::crawler) fn plan(&self, spider: &Description, plan: &mut Plan) -> Result<Vec<Lane>, String> {
        let (name, lanes) = (&spider.name, spider.lanes()?);
        if self.refresh.is_some() {
            plan.keys = Some(Keys::Stale(Vec::new()));
        } else if !self.identifiers.is_empty() {
            plan.keys = Some(Keys::Named(self.identifiers.iter().map(|key| key.trim().to_owned()).collect()));
        } else if lanes.is_empty() && (self.reset || self.max_iterations.is_some()) {
            return Err(format!(
                "{name} has no incrementer for --reset or --max-iterations. --sample N stops any crawl."
            ));
        } else {
            let stretch = |lane: &Lane| (lane.id.clone(), Position::default().stretch(lane, 0, self.most()));
            plan.stretches = lanes.iter().map(stretch).collect();
        }
        Ok(lanes)
    }

    /// Changes that plan to go on from the crawls that are `like` this one.
    pub(in crate::crawler) fn recall(
        &self,
        spider: &Description,
        state: &State,
        like: &Header,
        plan: &mut Plan,
    ) -> Result<(), Error> {
        if let Some((age, keyed)) = self.refresh.zip(spider.format.kind.keyed()) {
            let (limit, most) = (age.limit(plan.now).unwrap_or(Timestamp::MIN), self.most().unwrap_or(MOST_REFRESHED));
            plan.keys = Some(Keys::Stale(state.stale(&spider.name, keyed, limit, most)?));
        }
        for lane in spider.lanes().map_err(Error::Usage)?.iter().filter(|_| plan.keys.is_none()) {
            let (position, rows) = state.position(like, &lane.id)?;
            let position = if self.reset { position.reset() } else { position };
            plan.stretches.insert(lane.id.clone(), position.stretch(lane, rows, self.most()));
        }
        Ok(())
    }

    /// Refuses a crawl that would split a history, or take the values that a running one is taking.
    pub(in crate::crawler) fn check(
        spider: &Description,
        crawls: &Path,
        like: &Header,
        plan: &Plan,
    ) -> Result<(), Error> {
        let mut headers =
            directory::journalled(crawls).filter_map(|it| Some((Journal::open(&it).ok()?.header().ok()?, it)));
        let Some((latest, directory)) = headers.next() else { return Ok(()) };
        let keys = latest.kind.keyed().zip(spider.format.kind.keyed());
        if let Some(message) = keys.and_then(|(stored, now)| state::changed_key(&spider.name, stored, now)) {
            return Err(Error::Usage(message));
        }
        let is_alike = !latest.plan.stretches.is_empty() && latest.plan.arguments == like.plan.arguments;
        if is_alike && !plan.stretches.is_empty() && directory::is_locked(&directory) {
            return Err(Error::Locked(directory));
        }
        Ok(())
    }
}
