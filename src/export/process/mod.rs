//! Kingfisher Process: a collection is created, each stored file is announced through RabbitMQ, and it is closed.

#[cfg(feature = "hand-offs")]
mod api;
#[cfg(feature = "hand-offs")]
mod broker;
#[cfg(feature = "hand-offs")]
mod delivery;
#[cfg(feature = "hand-offs")]
mod outbox;

use std::sync::Arc;

use super::steps::Steps;
use crate::export::{HandOff, Wishes};
use crate::model::settings;

/// What the user asks of the collection.
#[cfg_attr(not(feature = "hand-offs"), expect(dead_code))]
struct Terms {
    steps: Steps,
    note: Option<String>,
    job: Option<String>,
    keep_open: bool,
}

/// The hand-off to Process, if its settings are given. It then takes the steps.
pub(crate) fn plan(wishes: &mut Wishes<'_>) -> Result<Vec<Arc<dyn HandOff>>, String> {
    let [note, job] = ["note", "job"].map(|name| wishes.take(name).filter(|text| !text.trim().is_empty()));
    let keep_open = wishes.take_flag("keep_collection_open")?;
    if !is_on(wishes)? {
        for (name, _) in [("note", note.is_some()), ("keep_collection_open", keep_open)].iter().filter(|(_, set)| *set)
        {
            tracing::warn!("the argument {name} has no effect, as this crawl doesn't go to Kingfisher Process");
        }
        return Ok(Vec::new());
    }
    let steps = Steps::take(wishes)?.unwrap_or(Steps { compile: true, check: false });
    Ok(vec![hand_off(wishes, Terms { steps, note, job, keep_open })?])
}

fn is_on(wishes: &Wishes<'_>) -> Result<bool, String> {
    let settings::Process { url, rabbit_url, exchange, routing_key, .. } = &wishes.settings.process;
    if url.is_empty() || !wishes.feeds_other_systems || !wishes.spider.format.kind.is_ocds() {
        return Ok(false);
    }
    if !wishes.settings.database.url.is_empty() {
        tracing::info!("DATABASE_URL is set, so this crawl doesn't go to Kingfisher Process");
        return Ok(false);
    }
    let needed = [("RABBIT_URL", rabbit_url), ("RABBIT_EXCHANGE_NAME", exchange), ("RABBIT_ROUTING_KEY", routing_key)];
    match needed.iter().find(|(_, value)| value.is_empty()) {
        Some((name, _)) => Err(format!("KINGFISHER_API2_URL is set, but Kingfisher Process needs {name} too.")),
        None => Ok(true),
    }
}

#[cfg(feature = "hand-offs")]
fn hand_off(wishes: &Wishes<'_>, terms: Terms) -> Result<Arc<dyn HandOff>, String> {
    Ok(Arc::new(delivery::Delivery::new(wishes.settings, terms)?))
}

#[cfg(not(feature = "hand-offs"))]
fn hand_off(_: &Wishes<'_>, _: Terms) -> Result<Arc<dyn HandOff>, String> {
    Err(super::needs_hand_offs("Kingfisher Process"))
}
