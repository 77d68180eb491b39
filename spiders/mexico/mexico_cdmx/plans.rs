//! Purchase plans, from the Tianguis Digital API.

use jiff::civil::Date;
use xxhash_rust::xxh3::xxh3_64;

use super::{Step, package};
use crate::json::select;
use crate::model::{Cause, DateRange, FileError};
use crate::spiders::blocks::json::{Object, Text};
use crate::spiders::prelude::*;

const API: &str = "https://datosabiertostianguisdigital.cdmx.gob.mx/api/v1/plannings";

/// The request for some days of one month.
pub(super) fn request(days: DateRange) -> Result<Request, url::ParseError> {
    let [start, end] = [days.from, days.until].map(|day| day.strftime("%d/%m/%Y").to_string());
    let request = get(&format!("{API}?hiring_method=1,2,3&consolidated=FALSE&start_date={start}&end_date={end}"))?;
    Ok(request.header("Accept", "application/json").named(format!("plannings-{}.json", days.from.strftime("%Y-%m"))))
}

/// The same request, for joint purchases.
pub(super) fn joint(request: &Request) -> Request {
    let name = request.file_name().replace(".json", "-consolidated.json");
    request.clone().query("consolidated", "TRUE").named(name)
}

/// Stores an answer's entries, less those already `given`, and returns what identifies each.
pub(super) fn store(response: &Response, given: &[u64], out: &mut Output<'_, Step>) -> Result<Vec<u64>, ParseError> {
    let (mut plans, mut keys) = (Vec::new(), Vec::new());
    json::each(response, list_pointer(response, out)?, |entry| {
        let Some(mut plan) = entry.parse::<Option<Object>>()? else { return Ok(()) };
        let ids = plan.get::<Text>("ocid").zip(plan.get::<Text>("id")).map(|(ocid, id)| format!("{} {}", ocid.0, id.0));
        let key = xxh3_64(ids.as_deref().unwrap_or(entry.text).as_bytes());
        // Merging and every export read the date.
        if let Some(day) = plan
            .get::<String>("date")
            .and_then(|date| Date::strptime("%d-%m-%Y", date).ok().filter(|day| day.year() >= 1000))
        {
            plan.set("date", &format!("{day}T00:00:00Z"))?;
        }
        if !given.contains(&key) {
            keys.push(key);
            plans.push(plan);
        }
        Ok(())
    })?;
    if !plans.is_empty() && plans.iter().all(|plan| plan.get::<Text>("ocid").is_none()) {
        out.error(FileError::new(
            Cause::Listing,
            "expected plans with an ocid, but none has one. They are stored as given",
        ));
    }
    out.count("plans from the API", plans.len() as u64);
    if !plans.is_empty() {
        out.file(package(response.request.file_name(), &plans, response)?);
    }
    Ok(keys)
}

/// Where the entries are, since no raw answer has been seen. Any sign of further pages is reported.
fn list_pointer(response: &Response, out: &mut Output<'_, Step>) -> Result<&'static str, ParseError> {
    let (mut pointer, mut has_more) = ("", false);
    select(response, &["", "/releases", "/data", "/next_page_url", "/links/next", "/last_page"], |found| {
        let text = found.scalar().unwrap_or_default();
        match found.pattern {
            index @ 0..=2 if found.text.starts_with('[') => pointer = ["/*", "/releases/*", "/data/*"][index],
            3 | 4 => has_more |= !text.is_empty(),
            5 => has_more |= text.parse().is_ok_and(|last: u64| last > 1),
            _ => {}
        }
        Ok(())
    })?;
    if pointer.is_empty() {
        return Err(json::absent(response, "an array of plans, alone or at /releases or /data"));
    }
    if has_more {
        out.error(FileError::new(Cause::Paging, "the answer shows more pages, which this API wasn't known to have"));
    }
    Ok(pointer)
}
