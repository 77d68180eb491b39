//! What a chain makes of an answer: the next step's requests, and files.

use super::{Chain, Position, Step, step};
use crate::model::{Cause, File, FileError, Output, ParseError, Request, Response};
use crate::spiders::blocks::{Found, Origin, Select, Turn, Unusable, Values};

impl Chain {
    pub(super) fn read(
        &self,
        at: &Position,
        answer: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<(), ParseError> {
        let step = self.step(at)?;
        let recoded = step.request.encoding.map(|encoding| answer.in_encoding(encoding)).transpose()?;
        let response = recoded.as_ref().unwrap_or(answer);
        if step.empty.as_ref().is_some_and(|empty| empty.is(response)) {
            return Ok(());
        }
        if let Some(error) = &step.error {
            error.check(response)?;
        }
        let part = step.extract.as_ref().map(|spot| spot.extract(response)).transpose()?;
        let (answer, response) = part.as_ref().map_or((answer, response), |part| (part, part));
        let found = step.select.as_ref().map(|select| self.list(at, select, response, out)).transpose()?;
        let turn = self.turn_page(at, found.as_ref(), response, out)?;
        match step.select.as_ref().zip(found) {
            Some((select, found)) => self.judge(at, (select, &found), turn, response, out)?,
            None if turn == Turn::PastEnd => {}
            None => {
                let origin = self.origin(at, response)?;
                if let Some(Err(cause)) = origin.map(|origin| self.go_on(at, at.values.clone(), &origin, out)) {
                    out.error(FileError::new(Cause::Listing, cause.to_string()));
                }
            }
        }
        if step.stores() && turn != Turn::PastEnd {
            out.file(answer.file());
        }
        Ok(())
    }

    /// Fails a listing that should have given something, and reports one that was cut off.
    fn judge(
        &self,
        at: &Position,
        (select, found): (&Select, &Found),
        turn: Turn,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<(), ParseError> {
        let (step, is_last) = (self.step(at)?, turn != Turn::More);
        let is_narrowed = step.is_narrowed() || out.plan().arguments.keys().any(|name| name.starts_with("qs:"));
        let is_sole = at.step == 0 && at.page.index == 0 && step.each.is_once() && !is_narrowed;
        let is_paged = step.pages.as_ref().is_some_and(|paging| {
            paging.excuses(at.page, turn) || !(select.is_suspect(found) || (is_last && at.page.index == 0))
        });
        select.require(found, response, is_sole, is_paged)?;
        select.cut_off(found).filter(|_| is_last).into_iter().for_each(|error| out.error(error));
        Ok(())
    }

    /// A page as the next step starts from it, if there is one.
    fn origin(&self, at: &Position, page: &Response) -> Result<Option<Origin<'_>>, ParseError> {
        self.steps.get(at.step + 1).map(|next| Origin::new(&next.request, page)).transpose()
    }

    /// Queues the next step for these values.
    fn go_on(
        &self,
        at: &Position,
        values: Values,
        origin: &Origin<'_>,
        out: &mut Output<'_, Position>,
    ) -> Result<(), Unusable> {
        // What follows a visit needs its cookies, which a resumed crawl has lost.
        let is_visit = self.steps[at.step].store == Some(false);
        let make = |values: &Values| {
            origin.request(values).map(|request| Request { perishable: request.perishable || is_visit, ..request })
        };
        let tasks = self.enter(at.step + 1, values, out.plan(), make);
        // One combination's being unusable doesn't cost the others.
        tasks.filter_map(|task| task.map(|task| out.task(task)).err()).reduce(|first, _| first).map_or(Ok(()), Err)
    }

    /// Queues the next step for each entry of a listing, and writes the entry's own files.
    fn list(
        &self,
        at: &Position,
        select: &Select,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<Found, ParseError> {
        let (step, later, origin) = (self.step(at)?, &self.steps[at.step + 1..], self.origin(at, response)?);
        if later.is_empty() && self.description.format.kind.keyed().is_some() {
            let kept: Vec<_> = step::kept_in_records(&self.description, &self.steps).collect();
            let context = at.values.iter().filter(|(name, _)| kept.contains(&name.as_str()));
            return select.store(response, &context.map(|(name, value)| (name.clone(), value.clone())).collect(), out);
        }
        let enlist = self.enlister(at.step + 1, response);
        let required: Vec<_> = later.iter().flat_map(Step::required_names).collect();
        let wanted: Vec<_> = select.names().filter(|name| required.contains(name)).collect();
        let checksums = later.iter().flat_map(|step| &step.request.checksum).flat_map(|checksum| checksum.names());
        let checksums: Vec<_> = checksums.filter(|name| select.names().any(|own| own == *name)).collect();
        let mut unverified = 0;
        let found = select.run(response, out, |mut values, out| {
            let given = |name: &&str| match values.get(*name) {
                None => Err(Unusable::Missing(name.to_string())),
                Some(value) if value.trim().is_empty() => Err(Unusable::Blank(name.to_string())),
                Some(_) => Ok(()),
            };
            wanted.iter().try_for_each(given)?;
            unverified += u64::from(checksums.iter().try_for_each(given).is_err());
            for (name, value) in &at.values {
                values.entry(name.clone()).or_insert_with(|| value.clone());
            }
            for (name, text) in &step.write {
                let name = name.path(&values)?;
                let body = text.document(name.rsplit('.').next().unwrap_or_default(), &values)?.into();
                out.file(File { name, body });
            }
            if let Some(enlist) = &enlist {
                enlist(values, out);
                return Ok(());
            }
            origin.as_ref().map_or(Ok(()), |origin| self.go_on(at, values, origin, out))
        })?;
        if unverified > 0 {
            let url = &response.request.url;
            out.warn(format!("{url}: {unverified} of {} entries have no checksum to verify", found.entries));
        }
        Ok(found)
    }
}
