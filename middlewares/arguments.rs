//! Applies the arguments `qs:NAME` and `path` to a spider's first requests.

use super::Rewrite;
use crate::model::{Plan, Request};

/// Sets the user's query parameters, and adds their path segments.
#[derive(Clone)]
pub struct ArgumentsLayer {
    parameters: Vec<(String, Vec<String>)>,
    segments: Vec<String>,
}

impl ArgumentsLayer {
    /// For a crawl with this plan.
    pub fn new(plan: &Plan) -> Self {
        let query = |(name, values): (&String, &Vec<_>)| Some((name.strip_prefix("qs:")?.to_owned(), values.clone()));
        let segments = plan.values("path").iter().flat_map(|path| path.split('/')).filter(|part| !part.is_empty());
        Self {
            parameters: plan.arguments.iter().filter_map(query).collect(),
            segments: segments.map(str::to_owned).collect(),
        }
    }
}

impl Rewrite for ArgumentsLayer {
    fn rewrite(&self, mut request: Request) -> Request {
        if !request.handling.first {
            return request;
        }
        if !self.segments.is_empty()
            && let Ok(mut path) = request.url.path_segments_mut()
        {
            path.pop_if_empty().extend(&self.segments);
        }
        for (name, values) in &self.parameters {
            let Some((first, more)) = values.split_first() else { continue };
            request = request.query(name, first);
            request.url.query_pairs_mut().extend_pairs(more.iter().map(|value| (name, value)));
        }
        request
    }
}

tower_layer!(ArgumentsLayer: Rewrite);
