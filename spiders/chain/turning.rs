//! A chain's requests for the later pages of a step.

use url::Url;

use super::{Chain, Position};
use crate::model::{Output, ParseError, Response};
use crate::spiders::blocks::html::Form;
use crate::spiders::blocks::{Found, Lead, Origin, Paging, Turn};

impl Chain {
    /// Queues the pages that this one leads to, and says where it stands.
    pub(super) fn turn_page(
        &self,
        at: &Position,
        found: Option<&Found>,
        response: &Response,
        out: &mut Output<'_, Position>,
    ) -> Result<Turn, ParseError> {
        let step = self.step(at)?;
        let Some(paging) = &step.pages else { return Ok(Turn::Last) };
        let (later, asked) = (step.request.changed(&step.later), &response.request.url);
        let mut address = later.url.iter().chain(&later.path).flat_map(|text| text.names());
        let moves = step.later.targets() > 0 || address.any(|name| Paging::NAMES.contains(&name));
        let mut origin = None;
        paging.follow((at.page, found), response, out, |page, lead, out| {
            let mut values = at.values.clone();
            values.extend(paging.values(page));
            if let Lead::Cursor(token) = &lead {
                values.insert("cursor".to_owned(), token.clone());
            }
            let request = match lead {
                Lead::Link(link) => later.follow(link, &values)?,
                _ if step.later.starts_from_page() => {
                    let read = origin.take().map_or_else(|| Origin::new(&later, response), Ok)?;
                    origin.insert(read).request(&values)?
                }
                _ if later.submit.is_some() => later.submit(&Form::answered_by(response)?, &values)?,
                // A token usually stands for the first page's parameters, and sources refuse the two together.
                Lead::Cursor(_) if moves => later.send(later.address(&values, Some(asked))?, &values)?,
                // A later page keeps whatever the user's arguments added to the first one's URL.
                _ if moves => later.send(inherit_query(later.address(&values, Some(asked))?, asked), &values)?,
                _ => later.send(asked.clone(), &values)?,
            };
            out.task(self.task(request, Position { step: at.step, page, values }));
            Ok(())
        })
    }
}

/// `url`, with the query parameters that only `earlier` has.
fn inherit_query(mut url: Url, earlier: &Url) -> Url {
    let lacking: Vec<_> =
        earlier.query_pairs().filter(|(name, _)| url.query_pairs().all(|own| own.0 != *name)).collect();
    if !lacking.is_empty() {
        url.query_pairs_mut().extend_pairs(lacking);
    }
    url
}
