//! Finds the way from a page to its data.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use url::Url;

use super::links::{Link, Promise, Variety};
use super::listing::Listing;
use super::page::{Content, Page};
use super::paging;
use super::records::Records;
use super::shape::Shape;
use super::site::Site;
use super::step::{Lines, table};

/// How many listings may come before the data.
const DEEPEST: usize = 2;
/// How many varieties of link are tried in one listing, at each level of promise.
const MOST_VARIETIES: usize = 5;
/// How many of a variety's links are fetched before it is given up.
const MOST_TRIES: usize = 6;
/// Files differ in their faults, so a few are read while they are smaller than this.
const SMALL: u64 = 1 << 20;

/// The steps from a page to its data. The first lacks its request.
pub(super) struct Found {
    pub shape: Shape,
    pub steps: Vec<Lines>,
}

/// The likeliest way to take what `page` offers, OCDS or not.
pub(super) fn source(site: &mut Site, page: &Page) -> Found {
    if let Some(found) = ckan(site, page).or_else(|| ocds(site, page, 0)) {
        return found;
    }
    let records = Records::of(page);
    let listings = Listing::all(page);
    if let Some(found) = listings.iter().find_map(|listing| documents(site, page, listing, records.as_ref())) {
        return found;
    }
    let lists_ocids = page.json().is_some_and(|value| value.to_string().contains(r#""ocid":"#));
    if let Some(url) = site.unreachable.take().filter(|_| records.is_none()) {
        site.doubt(format!("Links such as {url} look like data, but can't be fetched: add a select and a step."));
    } else if lists_ocids || page.url.as_str().to_lowercase().contains("ocds") {
        site.doubt(
            "This seems to list OCDS, but not to link to it: add a select, and a step with the data's URL.".into(),
        );
    } else if records.is_none() && !matches!(page.content, Content::Other) {
        site.doubt("No data or links to data were found, so the page itself is stored: add a select.".into());
    }
    let Some(Records { shape, mut lines, entries, .. }) = records else {
        return Found { shape: Shape::of_kind("files"), steps: vec![Lines::default()] };
    };
    paging::guess(site, page, &entries, false, &mut lines);
    Found { shape, steps: vec![lines] }
}

/// The page of a CKAN dataset lists only some of what its API does, and in a theme's own markup.
fn ckan(site: &mut Site, page: &Page) -> Option<Found> {
    let (root, name) = page.url.path().trim_end_matches('/').rsplit_once("/dataset/")?;
    let Content::Html(_) = page.content else { return None };
    let api = page.url.join(&format!("{root}/api/3/action/package_show?id={name}")).ok()?;
    let listing = site.get(&api).filter(|listing| listing.json().is_some_and(|json| json["success"] == true))?;
    site.moved = Some(listing.clone());
    Some(source(site, &listing))
}

fn ocds(site: &mut Site, page: &Page, depth: usize) -> Option<Found> {
    if let Some(shape) = &page.ocds {
        if let Some(place) = &page.misfit {
            site.doubt(format!("{place} in {} is in another format: choose with the stage members.", page.url));
        }
        return Some(data(site, page, shape.clone(), depth));
    }
    if let Content::TooLarge = page.content {
        site.doubt(format!("{} is too large to look into, so its format is only the usual one.", page.url));
        return Some(Found { shape: Shape::of_kind("release_package"), steps: vec![Lines::default()] });
    }
    let listings = if depth < DEEPEST { Listing::all(page) } else { Vec::new() };
    let levels = [&[Promise::Json, Promise::Archive][..], &[Promise::Table], &[Promise::Unknown]];
    let mut tries = levels.iter().flat_map(|level| listings.iter().map(move |listing| (listing, *level)));
    tries.find_map(|(listing, level)| through(site, page, listing, level, depth))
}

fn data(site: &mut Site, page: &Page, shape: Shape, depth: usize) -> Found {
    let mut lines = Lines::default();
    let is_paged = paging::guess(site, page, &shape.entries(), false, &mut lines);
    let is_file = page.url.query().is_none() && page.url.path().ends_with(".json");
    if !is_paged && !is_file && depth == 0 && shape.is_package() && page.json().is_some() {
        lines.guess("This answer has no next page. A longer one would link to it here, if it keeps to the standard.");
        lines.set("pages.next_link.at", "/links/next");
    }
    Found { shape, steps: vec![lines] }
}

/// The way to OCDS through those of a listing's links whose promise is in `level`.
fn through(site: &mut Site, page: &Page, listing: &Listing, level: &[Promise], depth: usize) -> Option<Found> {
    let mut varieties = BTreeMap::<Variety, Vec<&Link>>::new();
    for link in listing.links.iter().filter(|link| level.contains(&link.promise)) {
        let variety = if listing.is_made_up() { listing.links[0].variety() } else { link.variety() };
        varieties.entry(variety).or_default().push(link);
    }
    // With nothing to say that they are data, only a run of links within the site is worth a look.
    let least = if listing.language == "css" { 2 } else { 1 };
    varieties.retain(|(promise, ..), links| {
        *promise != Promise::Unknown || (links.len() >= least && links.iter().all(|link| is_within(link, &page.url)))
    });
    let mut varieties = Vec::from_iter(varieties);
    varieties.sort_by_key(|((promise, _, ending, names_ocds, _), links)| {
        (*promise, ending.is_empty(), !names_ocds, !links.len())
    });

    let (mut found, mut wanted, mut untried) = (None::<Found>, Vec::new(), Vec::new());
    let mut sorts = HashSet::new();
    for (index, ((promise, label, ending, names_ocds, _), links)) in varieties.into_iter().enumerate() {
        let sort = (promise, label, ending, names_ocds);
        // Once one variety has given data, another counts only if it gives the same, and directly.
        let depth = if found.as_ref().is_some_and(|found| found.steps.len() == 1) { DEEPEST } else { depth + 1 };
        match (if index < MOST_VARIETIES { sample(site, &links, depth) } else { None }, &mut found) {
            (None, _) => {
                site.unreachable = site
                    .unreachable
                    .take()
                    .or(links[0].url.clone().filter(|_| promise == Promise::Json && !listing.is_made_up()));
                untried.push((sort, links));
                continue;
            }
            (Some(None), _) => continue,
            (Some(Some(more)), Some(first)) => {
                if more.steps.len() != first.steps.len() || !first.shape.absorb(&more.shape) {
                    let example = links[0].url.as_ref().map(Url::as_str).unwrap_or_default();
                    site.doubt(format!("{example} has OCDS in another format, which needs a spider of its own."));
                    continue;
                }
            }
            (Some(first), none) => *none = first,
        }
        sorts.insert(sort);
        wanted.extend(links);
    }
    wanted.extend(untried.into_iter().filter(|(sort, _)| sorts.contains(sort)).flat_map(|(_, links)| links));
    found.map(|found| behind(site, page, listing, &wanted, found))
}

/// What some of the links lead to. `None` if none could be fetched.
fn sample(site: &mut Site, links: &[&Link], depth: usize) -> Option<Option<Found>> {
    // The ends, and then evenly between them.
    let spread = (1..MOST_TRIES - 1).map(|part| part * links.len() / (MOST_TRIES - 1));
    let mut tried = HashSet::new();
    let indexes = [0, links.len() - 1].into_iter().chain(spread).filter(|index| tried.insert(*index));
    let (mut found, mut read) = (None::<Found>, 0);
    for url in indexes.filter_map(|index| links[index].url.as_ref()) {
        // Menus lead round in circles.
        let is_known = site.has_asked(url);
        let Some(page): Option<Rc<Page>> = site.get(url) else { continue };
        read += 1;
        match (&mut found, &page.ocds) {
            (Some(found), Some(shape)) => _ = found.shape.absorb(shape),
            (Some(_), None) => {}
            (None, shape) => found = (shape.is_some() || !is_known).then(|| ocds(site, &page, depth)).flatten(),
        }
        let is_enough = match &found {
            Some(found) => {
                read >= 3 || found.steps.len() > 1 || page.response.body.len() > SMALL || page.ocds.is_none()
            }
            None => read >= 2,
        };
        if is_enough {
            break;
        }
    }
    (read > 0).then_some(found)
}

/// The documents, spreadsheets or archives that a listing links to, or else a feed's pages, as plain files.
fn documents(site: &mut Site, page: &Page, listing: &Listing, records: Option<&Records>) -> Option<Found> {
    // Records in JSON often link to a document each, and are still the data. A catalogue's entries are only its files.
    let is_catalogue = listing.entries.ends_with("resources/*") || listing.entries.ends_with("files/*");
    if listing.is_made_up() || (page.json().is_some() && records.is_some() && !is_catalogue) {
        return None;
    }
    let is_file = |link: &&Link| !matches!(link.promise, Promise::Unknown | Promise::Nothing) && link.is_file();
    let mut wanted: Vec<_> = listing.links.iter().filter(is_file).collect();
    if wanted.is_empty() && listing.language == "xml" {
        wanted.extend(listing.links.iter().filter(|link| link.url.is_some()));
    }
    // A form to download, beside a long table, isn't what the page is for.
    if listing.language == "css" && records.is_some_and(|records| 2 * wanted.len() < records.count) {
        return None;
    }
    wanted.iter().take(MOST_TRIES).find_map(|link| site.get(link.url.as_ref()?))?;
    Some(behind(site, page, listing, &wanted, Found { shape: Shape::of_kind("files"), steps: vec![Lines::default()] }))
}

/// `found`, behind the step that lists it.
fn behind(site: &mut Site, page: &Page, listing: &Listing, wanted: &[&Link], mut found: Found) -> Found {
    let mut lines = Lines::default();
    let mut request = listing.write(wanted, &mut lines);
    let entries = if listing.language == "css" { wanted[0].selector() } else { listing.entries.clone() };
    paging::guess(site, page, &entries, true, &mut lines);
    if let Some(name) = file_name(wanted).filter(|_| found.steps.len() == 1) {
        request.set("request.name", name);
    }
    found.steps[0].lead_with(request);
    found.steps.insert(0, lines);
    found
}

/// A rule that gives each link's file its own name, if its last segment doesn't.
fn file_name(links: &[&Link]) -> Option<toml::Value> {
    let urls: HashSet<_> = links.iter().filter_map(|link| link.url.as_ref()).collect();
    let are_distinct = |part: &dyn Fn(&Url) -> Vec<String>| {
        urls.iter().map(|url| part(url)).collect::<HashSet<_>>().len() == urls.len()
    };
    let tail = |url: &Url, count| {
        url.path().rsplit('/').filter(|part| !part.is_empty()).take(count).map(str::to_owned).collect()
    };
    if let Some(count) = (1..=4_u8).find(|count| are_distinct(&|url| tail(url, usize::from(*count)))) {
        return (count > 1).then(|| table([("segments", i64::from(count).into())]));
    }
    let values =
        |url: &Url, name: &str| url.query_pairs().filter(|pair| pair.0 == name).map(|pair| pair.1.into()).collect();
    let name =
        links[0].url.as_ref()?.query_pairs().map(|pair| pair.0).find(|name| are_distinct(&|url| values(url, name)))?;
    Some(table([("parameters", vec![&*name].into())]))
}

fn is_within(link: &Link, site: &Url) -> bool {
    let host = |url: &Url| url.host_str().map(|host| host.trim_start_matches("www.").to_owned());
    link.url.as_ref().is_some_and(|url| host(url) == host(site))
}
