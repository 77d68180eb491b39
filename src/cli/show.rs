//! `crawl show`

use std::io::{self, Write};
use std::time::Duration;

use clap::Args;
use console::{Term, style};
use humantime::format_duration;

use super::global::App;
use super::logging::printable;
use super::{Exit, Usage, list};
use crate::model::{Argument, Auth, Description, Granularity, Kind, RangeUse, Settings, State, count};
use crate::spiders::Registry;

/// The width of the labels' column.
const INDENT: usize = 15;

#[derive(Args)]
#[command(after_help = "Example:\n  crawl show mexico_cdmx")]
pub(super) struct Show {
    /// The spider; `crawl list` names them
    spider: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl Show {
    pub(super) fn run(self, app: &App) -> Exit {
        let registry = app.registry()?;
        let spider = &registry.describe(&self.spider).map_err(Usage)?;
        let mut out = io::stdout().lock();
        if self.json {
            writeln!(out, "{:#}", list::to_json(spider))?;
            return Ok(0);
        }
        let sections = [
            ("Publisher", vec![spider.publisher.clone()]),
            ("Country", vec![spider.country.clone()]),
            ("State", state(spider)),
            ("Data", vec![data(spider)]),
            ("Changes", spider.format.changes()),
            ("Dates", vec![dates(spider)]),
            ("Incrementers", spider.lanes().map_err(Usage)?.iter().map(ToString::to_string).collect()),
            ("Arguments", spider.arguments.iter().map(|(name, one)| argument(name, one)).collect()),
            ("Credentials", credentials(spider)),
            ("Pace", vec![pace(&app.config.for_spider(spider).map_err(Usage)?)]),
            ("Prefer", preference(spider, &registry)),
            ("Caveats", spider.caveats.iter().map(|caveat| format!("- {caveat}")).collect()),
            ("Documentation", spider.documentation.clone()),
        ];
        let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
        writeln!(out, "{}\n", style(&spider.name).bold())?;
        for (mut label, items) in sections {
            for line in items.iter().flat_map(|item| wrap(&printable(item), width.saturating_sub(INDENT))) {
                writeln!(out, "{}{line}", style(format!("{:INDENT$}", std::mem::take(&mut label))).bold())?;
            }
        }
        writeln!(out, "\n{}\n  {}", style("Example").bold(), example(spider))?;
        Ok(0)
    }
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => *line += &format!(" {word}"),
            Some(_) if text.starts_with("- ") => lines.push(format!("  {word}")),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn state(spider: &Description) -> Vec<String> {
    match spider.state {
        State::Active => Vec::new(),
        State::Stopped => vec!["It has stopped: it gets no new data.".to_owned()],
        State::Gone => vec!["It is reported to have gone.".to_owned()],
    }
}

fn data(spider: &Description) -> String {
    let version = spider.format.ocds_version.number();
    match spider.format.kind {
        Kind::ReleasePackage => format!("OCDS {version} release packages"),
        Kind::RecordPackage => format!("OCDS {version} record packages"),
        Kind::Release | Kind::Record => format!("OCDS {version} {}, stored in packages", spider.format.kind.entries()),
        Kind::Keyed(ref keyed) => format!("Records, keyed by {}", keyed.key_names().join(" and ")),
        ref other => other.entries().to_owned(),
    }
}

fn dates(spider: &Description) -> String {
    let Some(dates) = &spider.dates else { return "None: the source can't be asked for a range.".to_owned() };
    let without = if dates.range == RangeUse::Optional { "nothing is filtered" } else { "all of that is asked for" };
    let span = if dates.first.or(dates.last).is_some() { format!(", {}", list::dates(spider)) } else { String::new() };
    format!("By {}{span}. Without dates, {without}.", dates.by.unit())
}

fn argument(name: &str, argument: &Argument) -> String {
    let value = if argument.values.is_empty() { "VALUE".to_owned() } else { argument.values.join("|") };
    let default = argument.default.as_ref().map(|value| format!(" By default, {value}.")).unwrap_or_default();
    let required = if argument.required { " It is required." } else { "" };
    let repeatable = if argument.repeatable { " It can be repeated." } else { "" };
    format!("-a {name}={value}: {}.{default}{required}{repeatable}", argument.help.trim_end_matches('.'))
}

fn credentials(spider: &Description) -> Vec<String> {
    let variables =
        spider.credentials.iter().map(|(name, credential)| format!("Set {name}. Get it at {}", credential.from));
    let challenge = "Pass the challenge in a browser, then set CF_CLEARANCE to its cf_clearance cookie and CF_USER_AGENT to \
        its user agent. That may not be enough, since the cookie is tied to the browser.";
    let contact = "The publisher asks for a way to reach you: set http.contact to your e-mail address or URL.";
    let variables = variables.chain(spider.needs_contact.then(|| contact.to_owned()));
    variables.chain(matches!(spider.auth, Some(Auth::Challenge)).then(|| challenge.to_owned())).collect()
}

fn pace(settings: &Settings) -> String {
    let (politeness, pause) = (&settings.politeness, settings.retry.pause);
    let in_flight = politeness.concurrency.get();
    let parts = [
        Some(format!("{} at a time", count(in_flight as u64, "requests"))),
        (politeness.delay > Duration::ZERO).then(|| format!("{} apart", format_duration(politeness.delay))),
        (politeness.max_load > 0.0)
            .then(|| format!("keeping the server busy {}% of the time at most", politeness.max_load)),
        (pause > Duration::ZERO).then(|| format!("pausing {} when told to slow down", format_duration(pause))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn preference(spider: &Description, registry: &Registry) -> Vec<String> {
    if let Some(better) = &spider.prefer {
        return vec![format!("{better}, for most uses")];
    }
    let defers = |name: &&str| registry.describe(name).is_ok_and(|other| other.prefer.as_ref() == Some(&spider.name));
    let others: Vec<_> = registry.names().filter(defers).collect();
    (!others.is_empty()).then(|| format!("This one, rather than {}", others.join(", "))).into_iter().collect()
}

/// A command that collects a little: the source's first year or month.
fn example(spider: &Description) -> String {
    let mut command = format!("crawl run {}", spider.name);
    let is_needed = |argument: &Argument| {
        argument.required || (argument.values.is_empty() && argument.default.is_none() && !argument.repeatable)
    };
    for (name, argument) in spider.arguments.iter().filter(|(_, argument)| is_needed(argument)) {
        command += &format!(" -a {name}={}", argument.values.first().map_or("VALUE", String::as_str));
    }
    if let Some((by, first)) = spider.dates.as_ref().and_then(|dates| Some((dates.by, dates.first?))) {
        let period = by.min(Granularity::YearMonth).format(first.start());
        command += &format!(" --from-date {period} --until-date {period}");
    }
    if spider.needs_contact {
        command += " --set http.contact=YOUR_EMAIL";
    }
    command
}
