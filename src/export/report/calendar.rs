//! Releases by month: a row of bars for each year, with the gaps marked.

use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use indicatif::HumanCount;
use jiff::civil::DateTime;

use super::Crawl;
use super::html::{Page, percent};
use super::survey::{Month, Survey};
use crate::engine::directory;
use crate::model::count;

const NAMES: [&str; 12] = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const GAPS_NAMED: usize = 8;

/// The first and last months that have releases.
pub(super) fn span(survey: &Survey) -> String {
    dated(survey).map(|months| markup(&months)).unwrap_or_default()
}

fn dated(survey: &Survey) -> Option<RangeInclusive<Month>> {
    Some(*survey.months.keys().next()?..=*survey.months.keys().next_back()?)
}

/// The months in which releases are expected: from the first to the last, and any others that the user asked for.
fn expected(crawl: &Crawl) -> Option<RangeInclusive<Month>> {
    let (first, last) = dated(&crawl.survey)?.into_inner();
    let month = |time: DateTime| (time.year(), time.month());
    let header = crawl.summary.as_ref().map(|summary| &summary.header).filter(|header| header.plan.dated);
    let Some(asked) = header.and_then(|header| header.plan.range) else { return Some(first..=last) };
    let until = directory::time_of(&crawl.directory).map_or(asked.until, |crawled| crawled.min(asked.until));
    Some(first.min(month(asked.from))..=last.max(month(until)))
}

/// Each run of expected months that has no releases.
fn gaps(survey: &Survey, expected: &RangeInclusive<Month>) -> Vec<RangeInclusive<Month>> {
    let all = (expected.start().0..=expected.end().0).flat_map(|year| (1..=12).map(move |month| (year, month)));
    let all: Vec<_> = all.filter(|month| expected.contains(month)).collect();
    let runs = all.split(|month| survey.months.contains_key(month));
    runs.filter_map(|run| Some(*run.first()?..=*run.last()?)).collect()
}

fn words(months: &RangeInclusive<Month>) -> String {
    let [first, last] = [months.start(), months.end()].map(|(year, month)| format!("{year:04}-{month:02}"));
    if first == last { first } else { format!("{first} to {last}") }
}

/// The same, kept on one line.
fn markup(months: &RangeInclusive<Month>) -> String {
    format!("<time>{}</time>", words(months))
}

pub(super) fn write(page: &mut Page, crawl: &Crawl) -> fmt::Result {
    let survey = &crawl.survey;
    let Some(expected) = expected(crawl) else {
        return page.section("Releases by month", "No release has a readable date.", |_| Ok(()));
    };
    let gaps = gaps(survey, &expected);
    let named: Vec<_> = gaps.iter().take(GAPS_NAMED).map(markup).collect();
    let mut note = match gaps.len() {
        0 => format!("{}, with no gaps.", markup(&expected)),
        number => {
            let (more, number) = (if number > GAPS_NAMED { ", …" } else { "" }, count(number as u64, "gaps"));
            format!(r#"<span class="key gap"></span> {number} with no releases: {}{more}."#, named.join(", "))
        }
    };
    let undated = crawl.tally.entries - survey.months.values().sum::<u64>();
    if undated > 0 {
        write!(note, " Not shown: {} with no readable date.", count(undated, "releases"))?;
    }
    page.section("Releases by month", &note, |page| {
        write!(page, r#"<table class="calendar"><thead><tr><td></td>"#)?;
        NAMES.iter().try_for_each(|name| write!(page, "<th>{name}</th>"))?;
        write!(page, r#"<th class="total">Total</th></tr></thead><tbody>"#)?;
        let years: Vec<_> = (expected.start().0..=expected.end().0).collect();
        let is_empty = |year: &i16| survey.months.range((*year, 1)..=(*year, 12)).next().is_none();
        for run in years.chunk_by(|year, next| is_empty(year) && is_empty(next)) {
            match run {
                [first, .., last] => {
                    let words = format!("No releases from {first} to {last}");
                    write!(page, r#"<tr><th>…</th><td class="gap run" colspan="12">{words}</td></tr>"#)?;
                }
                one => one.iter().try_for_each(|year| write_year(page, survey, *year, &expected))?,
            }
        }
        write!(page, "</tbody></table>")
    })
}

fn write_year(page: &mut Page, survey: &Survey, year: i16, expected: &RangeInclusive<Month>) -> fmt::Result {
    let (most, mut total) = (survey.months.values().copied().max().unwrap_or(0), 0);
    write!(page, "\n<tr><th>{year}</th>")?;
    for month in (1..=12).map(|month| (year, month)) {
        match survey.months.get(&month).copied() {
            Some(number) => {
                total += number;
                let title = format!("{}: {}", words(&(month..=month)), count(number, "releases"));
                let (size, short) = (percent(number, most), short(number));
                write!(page, r#"<td title="{title}"><span>{short}</span><i style="--size:{size:.1}"></i></td>"#)?;
            }
            None if expected.contains(&month) => write!(page, r#"<td class="gap"><span>0</span></td>"#)?,
            None => write!(page, "<td></td>")?,
        }
    }
    write!(page, r#"<td class="total">{}</td></tr>"#, HumanCount(total))
}

/// A number in at most four characters.
fn short(number: u64) -> String {
    match number {
        ..10_000 => number.to_string(),
        10_000..999_500 => format!("{}k", (number + 500) / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}
