//! Finds the dates in a URL, so that the spider can ask for others.

use std::sync::LazyLock;

use jiff::{ToSpan, Unit};
use regex::Regex;
use url::{Position, Url};

use super::page::Page;
use super::site::Site;
use super::step::{Lines, literal, table};
use crate::crawler::Asked;
use crate::model::{Granularity, Period, Request};

const YEAR: &str = r"(?<year>(?:19|20)\d\d)";
const MONTH: &str = r"(?<month>0[1-9]|1[0-2])";

static INSTANT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:19|20)\d\d-\d\d-\d\d(?:T\d\d:\d\d:\d\d)?"));
/// The ways of writing one period, the most exact first. A year is not to be taken for a page's size.
static PERIODS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let day = r"(?<day>0[1-9]|[12]\d|3[01])";
    let forms = [
        format!("{YEAR}[-/_]?{MONTH}[-/_]?{day}"),
        format!("{YEAR}(?:[-/_]?|&(?i:month|mes|mois)=){MONTH}"),
        format!("{MONTH}(?:[-/_]|&(?i:year|anio|ano)=){YEAR}"),
        YEAR.to_owned(),
    ];
    forms.map(|form| pattern(&format!("(?:^|[^0-9A-Za-z%]|%22){form}(?:$|[^0-9A-Za-z])")))
});
/// A date whose day can't be told from its month.
static UNCLEAR: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:\d\d?/\d\d?/|\d\d?-\d\d?-|\d\d?\.\d\d?\.)(?:19|20)\d\d\b"));
static OPEN_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:from|since|start|after|desde|offset|min)\w*=$"));
static AMOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)(?:limit|rows|size|take|page|skip|offset|id)=$"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is fixed")
}

/// A URL with values in place of its dates.
pub(super) struct Dated {
    template: String,
    by: Granularity,
    /// How the range is cut, if it is.
    period: Option<String>,
    /// The URL's own dates.
    ends: [Period; 2],
}

/// The dates in `url`, which is that of `page`.
pub(super) fn guess(site: &mut Site, page: &Page, url: &Url) -> Option<Dated> {
    let (origin, rest) = (&url[..Position::BeforePath], literal(&url[Position::BeforePath..]).replace("%3A", ":"));
    let decoded = percent_encoding::percent_decode_str(&rest).decode_utf8_lossy();
    if let Some(date) =
        UNCLEAR.find(&format!("{decoded} {}", page.response.request.body.as_deref().unwrap_or_default()))
    {
        let advice = "add dates, and write it as a value, such as {from:%d/%m/%Y}";
        site.doubt(format!("The request always asks for {}. For other dates, {advice}.", date.as_str()));
        return None;
    }
    let dated = range(&rest).or_else(|| period(&rest))?;
    let dated = Dated { template: format!("{origin}{}", dated.template), ..dated };
    // A year in a file's name may be only that. It is a date if the period before or after it is there too.
    let [start, end] =
        [dated.ends[0].start().checked_sub(1.second()).ok()?, dated.ends[1].end().checked_add(1.second()).ok()?];
    let is_there = |instant: jiff::civil::DateTime| {
        let parts = [("{year}", "%Y"), ("{month}", "%m"), ("{day}", "%d")];
        let fill = |text: String, (name, form)| text.replace(name, &instant.strftime(form).to_string());
        let mut other: Url = parts.into_iter().fold(dated.template.clone(), fill).parse().ok()?;
        other
            .query_pairs_mut()
            .extend_pairs(page.url.query_pairs().filter(|pair| url.query_pairs().all(|own| own != *pair)));
        let other = if other.query() == Some("") { other[..Position::AfterPath].parse().ok()? } else { other };
        site.send(Request { url: other, ..page.response.request.clone() }).filter(|other| other.is_like(page))
    };
    (!dated.template.contains("{year}") || [start, end].into_iter().find_map(is_there).is_some()).then_some(dated)
}

/// Two dates, or one from which the source goes on.
fn range(text: &str) -> Option<Dated> {
    let found: Vec<_> = INSTANT.find_iter(text).collect();
    let (first, last) = match found[..] {
        [first, last] => (first, last),
        [only] if OPEN_END.is_match(&text[..only.start()]) => (only, only),
        _ => return None,
    };
    let mut ends: [Period; 2] = [first.as_str().parse().ok()?, last.as_str().parse().ok()?];
    let by = if first.len() > 10 { Granularity::Datetime } else { Granularity::Date };
    let (before, after) = (&text[..first.start()], &text[last.end()..]);
    if first == last {
        return Some(Dated { template: format!("{before}{{from}}{after}"), by, period: None, ends });
    }
    let mut names = ["{from}", "{until}"];
    if ends[0].start() > ends[1].start() {
        ends.reverse();
        names.reverse();
    }
    // A longer window than the URL's might be refused, or cut short.
    let hours = ends[0].start().until((Unit::Hour, ends[1].start())).ok()?.get_hours();
    let is_whole = |unit: &Granularity| {
        unit.floor(ends[0].start()) == ends[0].start() && unit.ceil(ends[0].start()) == ends[1].end()
    };
    let period = match [Granularity::Date, Granularity::YearMonth, Granularity::Year].into_iter().find(is_whole) {
        Some(unit) => unit.unit().to_owned(),
        None if hours % 24 == 0 && hours > 0 => format!("{} days", hours / 24),
        None => format!("{} hours", hours.max(1)),
    };
    let template = format!("{before}{}{}{}{after}", names[0], &text[first.end()..last.start()], names[1]);
    Some(Dated { template, by, period: Some(period), ends })
}

/// One year, month or day.
fn period(text: &str) -> Option<Dated> {
    let is_date =
        |parts: &regex::Captures| parts.name("year").is_some_and(|year| !AMOUNT.is_match(&text[..year.start()]));
    let parts = PERIODS.iter().find_map(|form| form.captures_iter(text).find(is_date))?;
    let mut named: Vec<_> =
        ["year", "month", "day"].into_iter().filter_map(|name| Some((name, parts.name(name)?))).collect();
    let own: Period = named.iter().map(|(_, part)| part.as_str()).collect::<Vec<_>>().join("-").parse().ok()?;
    let mut template = text.to_owned();
    named.sort_by_key(|(_, part)| !part.start());
    named.iter().for_each(|(name, part)| template.replace_range(part.range(), &format!("{{{name}}}")));
    // The year is often in both a folder's name and a file's.
    let template = template.replace(&parts["year"], "{year}");
    let by = own.granularity();
    Some(Dated { template, by, period: Some(by.unit().to_owned()), ends: [own; 2] })
}

impl Dated {
    pub fn write(self, head: &mut Lines, step: &mut Lines, asked: &mut Asked) {
        let [from, until] = self.ends.map(|end| self.by.format(end.start()));
        let by = if self.by == Granularity::Datetime { "time" } else { self.by.unit() };
        head.guess(format!(
            "The source is asked by date. A crawl starts at {from}, as the URL does, until `first` is earlier."
        ));
        head.set("dates", table([("by", by.into()), ("first", from.as_str().into())]));
        if let Some(period) = self.period {
            let each = if period.contains(' ') { "for" } else { "for each" };
            step.guess(format!("A request is {each} {period}."));
            step.set("each.period", period);
        }
        step.set("request.url", self.template);
        asked.arguments.extend([("from_date".to_owned(), from.into()), ("until_date".to_owned(), until.into())]);
    }
}
