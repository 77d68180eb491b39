//! `crawl list`

use std::io::{self, Write};

use clap::Args;
use deunicode::deunicode;
use serde_json::{Value, json};

use super::global::App;
use super::{Exit, table};
use crate::model::{Auth, Description, State, did_you_mean};

const EXAMPLES: &str = "\
Examples:
  crawl list mexico
  crawl list token
  crawl run $(crawl list --names nigeria)";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct List {
    /// Only spiders whose name, country, publisher or state holds every word, whatever its case and accents
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Print only the names
    #[arg(long, group = "form")]
    names: bool,
    /// Print a JSON array
    #[arg(long, group = "form")]
    json: bool,
    /// Print a Markdown page
    #[arg(long, group = "form")]
    markdown: bool,
}

impl List {
    pub(super) fn run(self, app: &App) -> Exit {
        let registry = app.registry()?;
        // A spider with a mistake has had its notice.
        let all: Vec<_> = registry.names().filter_map(|name| registry.describe(name).ok()).collect();
        let wanted = fold(&self.words.join(" "));
        let spiders: Vec<_> = all.iter().filter(|spider| matches(spider, &wanted)).collect();
        if spiders.is_empty() {
            let hint = did_you_mean(&wanted, all.iter().flat_map(|spider| [&*spider.country, &*spider.name]));
            tracing::warn!("No spider matches {:?}.{hint}", self.words.join(" "));
        }
        let mut out = io::stdout();
        if self.names {
            out.write_all(spiders.iter().map(|spider| format!("{}\n", spider.name)).collect::<String>().as_bytes())?;
        } else if self.json {
            writeln!(out, "{:#}", spiders.into_iter().map(to_json).collect::<Value>())?;
        } else if self.markdown {
            out.write_all(markdown(&spiders).as_bytes())?;
        } else if !spiders.is_empty() {
            table::print(["NAME", "COUNTRY", "PUBLISHER", "DATES", "STATE"], spiders.into_iter().map(row))?;
        }
        Ok(0)
    }
}

fn fold(text: &str) -> String {
    deunicode(text).to_lowercase()
}

fn matches(spider: &Description, words: &str) -> bool {
    let text = fold(&[&*spider.name, &spider.country, &spider.publisher, &state(spider)].join(" "));
    words.split_whitespace().all(|word| text.contains(word))
}

fn row(spider: &Description) -> [String; 5] {
    [spider.name.clone(), spider.country.clone(), spider.publisher.clone(), dates(spider), state(spider)]
}

/// The first and last dates, written to the unit that the source goes by.
fn ends(spider: &Description) -> [Option<String>; 2] {
    let Some(dates) = &spider.dates else { return [None, None] };
    let unit = dates.by.min(crate::model::Granularity::Date);
    [dates.first.map(|first| unit.format(first.start())), dates.last.map(|last| unit.format(last.end()))]
}

pub(super) fn dates(spider: &Description) -> String {
    match ends(spider) {
        [Some(first), Some(last)] => format!("{first} to {last}"),
        [Some(first), None] => format!("from {first}"),
        [None, Some(last)] => format!("until {last}"),
        [None, None] => if spider.dates.is_some() { "any" } else { "none" }.to_owned(),
    }
}

fn is_challenged(spider: &Description) -> bool {
    matches!(spider.auth, Some(Auth::Challenge))
}

/// What stands between a user and the data, or "active".
fn state(spider: &Description) -> String {
    let marks = [
        (spider.state == State::Stopped, "stopped"),
        (spider.state == State::Gone, "gone"),
        (!spider.credentials.is_empty(), "needs token"),
        (is_challenged(spider), "challenge"),
    ];
    let marks: Vec<_> = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    if marks.is_empty() { "active".to_owned() } else { marks.join(", ") }
}

pub(super) fn to_json(spider: &Description) -> Value {
    let [first, last] = ends(spider);
    json!({
        "name": spider.name,
        "country": spider.country,
        "publisher": spider.publisher,
        "state": spider.state,
        "kind": spider.format.kind,
        "dates": spider.dates.as_ref().map(|dates| json!({"by": dates.by, "first": first, "last": last})),
        "frequency": spider.frequency,
        "arguments": spider.arguments,
        "credentials": spider.credentials,
        "challenge": is_challenged(spider),
        "prefer": spider.prefer,
        "documentation": spider.documentation,
        "caveats": spider.caveats,
    })
}

const PAGE_HEAD: &str = "\
# Spiders

<!-- Generated: crawl list --markdown > docs/spiders.md -->

`crawl list WORD` searches these, and `crawl show SPIDER` gives one's arguments, pace and caveats. The built-in spiders
are tested against made-up recordings, not against the publishers' servers. To add or mend one, see
[TOML spiders](toml-spiders.md).

A source that has **stopped** still answers, but gets no new data. One that has **gone** is reported to have ended.
A **challenge** is a Cloudflare check, which a person must pass in a browser.

| Country | Spider | Publisher | Holds | Dates | State | Prefer |
| --- | --- | --- | --- | --- | --- | --- |
";

fn markdown(spiders: &[&Description]) -> String {
    let mut spiders = spiders.to_vec();
    spiders.sort_by_key(|spider| &spider.country);
    let text = |text: &str| {
        let escape = |c: char| "\\`*_[]<>|&".contains(c).then_some('\\').into_iter().chain([c]);
        text.replace(char::is_control, " ").chars().flat_map(escape).collect::<String>()
    };
    let line = |spider: &Description| {
        let [name, country, publisher, dates, state] = row(spider);
        let publisher = match spider.documentation.first().and_then(|link| link.parse::<url::Url>().ok()) {
            Some(link) => format!("[{}](<{}>)", text(&publisher), link.as_str().replace('|', "%7C")),
            None => text(&publisher),
        };
        let prefer = spider.prefer.as_ref().map(|other| format!("`{other}`")).unwrap_or_default();
        let (country, holds) = (text(&country), spider.format.kind.entries());
        format!("| {country} | `{name}` | {publisher} | {holds} | {dates} | {state} | {prefer} |\n")
    };
    PAGE_HEAD.to_owned() + &spiders.into_iter().map(line).collect::<String>()
}
