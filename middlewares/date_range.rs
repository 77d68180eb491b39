//! Puts the crawl's range in the query of a spider's first requests.

use super::Rewrite;
use crate::model::{DateRange, Dates, Request};

/// Sets the query parameters that [`Dates::query`] names.
#[derive(Clone)]
pub struct DateRangeLayer {
    parameters: Vec<(String, String)>,
}

impl DateRangeLayer {
    /// For a source with these dates, crawled over `range`.
    pub fn new(dates: Option<&Dates>, range: Option<DateRange>) -> Self {
        let mut parameters = Vec::new();
        if let (Some(Dates { by, query: Some(query), .. }), Some(range)) = (dates, range) {
            parameters.push((query.from.clone(), by.format(range.from)));
            parameters.extend(query.until.clone().map(|name| (name, by.format(range.until))));
        }
        Self { parameters }
    }
}

impl Rewrite for DateRangeLayer {
    fn rewrite(&self, request: Request) -> Request {
        if !request.handling.first {
            return request;
        }
        self.parameters.iter().fold(request, |request, (name, value)| request.query(name, value))
    }
}

tower_layer!(DateRangeLayer: Rewrite);
