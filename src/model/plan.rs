//! What one crawl asks of its spider.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::{DateTime, date};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{DateRange, Description, Keys, Period, RangeUse, Stretch, did_you_mean};

/// The checked dates and arguments of a crawl. It is frozen in the journal, so a resumed crawl sees the same one.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Plan {
    /// What to ask for, in whole units of the source. `None` if the source has no dates, or needs none and got none.
    pub range: Option<DateRange>,
    /// The parts of the range that are due, newest first, if the crawl is of recent days. The spider walks each alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<DateRange>,
    /// Whether the range was chosen, rather than the source's default.
    pub dated: bool,
    /// The spider's own arguments, with `qs:NAME` and `path`.
    pub arguments: BTreeMap<String, Vec<String>>,
    /// When the crawl began: the only clock that a spider has.
    pub now: Timestamp,
    /// How many runs of a spider that cycles came before this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
    /// What it takes of each incrementer, or of each prefix of a walk.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub stretches: BTreeMap<String, Stretch>,
    /// The keyed records that it asks for, unless it asks for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Keys>,
    /// After how many files the crawl stops.
    pub sample: Option<u64>,
}

/// Dates or arguments that a spider can't take. The text says what it would.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PlanError(pub String);

impl Plan {
    /// Checks dates and arguments against what the spider declares, and fills in its defaults.
    pub fn new(
        description: &Description,
        (from, until): (Option<Period>, Option<Period>),
        arguments: &[(String, String)],
        now: Timestamp,
    ) -> Result<Self, PlanError> {
        Ok(Self {
            range: resolve_range(description, from, until, TimeZone::UTC.to_datetime(now))?,
            parts: Vec::new(),
            dated: from.is_some() || until.is_some(),
            arguments: resolve_arguments(description, arguments)?,
            now,
            turn: None,
            stretches: BTreeMap::new(),
            keys: None,
            sample: None,
        })
    }

    /// The value of an argument, or its default.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.values(name).last().map(String::as_str)
    }

    /// Every value of a repeatable argument.
    pub fn values(&self, name: &str) -> &[String] {
        self.arguments.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether an argument that narrows the crawl leaves this value in. One that wasn't given leaves all in.
    pub fn allows(&self, name: &str, value: &str) -> bool {
        self.values(name).is_empty() || self.values(name).iter().any(|given| given == value)
    }

    /// Whether something from that time is due. Without a range, everything is.
    pub fn covers(&self, time: impl Into<DateRange>) -> bool {
        let time = time.into();
        let in_a_part = self.parts.is_empty() || self.parts.iter().any(|part| part.overlaps(time));
        in_a_part && self.range.is_none_or(|range| range.overlaps(time))
    }

    /// The range, or its parts, in words.
    pub fn describe_dates(&self, by: super::Granularity) -> Option<String> {
        let ranges = if self.parts.is_empty() { self.range.as_slice() } else { &self.parts };
        ranges.iter().rev().map(|range| range.describe(by)).reduce(|all, next| format!("{all}, {next}"))
    }

    /// Whether it asks for only some of the source's keys, or of an incrementer's values.
    pub fn is_partial(&self) -> bool {
        self.keys.is_some() || self.stretches.values().any(|stretch| !stretch.is_whole)
    }

    /// Whether dates or arguments narrow the crawl, so that finding little is no surprise.
    pub fn is_filtered(&self) -> bool {
        self.dated || !self.arguments.is_empty()
    }
}

fn resolve_range(
    description: &Description,
    from: Option<Period>,
    until: Option<Period>,
    now: DateTime,
) -> Result<Option<DateRange>, PlanError> {
    let (name, given) = (&description.name, from.is_some() || until.is_some());
    let Some(dates) = &description.dates else {
        let refusal = format!("{name} has no dates: its source can't be asked for a range. Leave the dates out.");
        return if given { Err(PlanError(refusal)) } else { Ok(None) };
    };
    if !given && dates.range == RangeUse::Optional {
        return Ok(None);
    }
    let range = DateRange {
        from: from.or(dates.first).map_or(date(1970, 1, 1).into(), Period::start),
        until: until.or(dates.last).map_or(now, Period::end),
    };
    if range.from <= range.until {
        return Ok(Some(range.widened(dates.by)));
    }
    let (start, end) = (dates.by.format(range.from), dates.by.format(range.until));
    Err(PlanError(match (from, until) {
        (Some(from), Some(until)) => {
            format!("The range is reversed: --from-date {from} is after --until-date {until}.")
        }
        (Some(from), None) if dates.last.is_some() => format!("--from-date {from} is after {name}'s last date, {end}."),
        (Some(from), None) => format!("--from-date {from} is in the future. Add an --until-date if you mean it."),
        _ => format!("The range ends in {end}, before {name}'s first date, {start}. Add a --from-date if you mean it."),
    }))
}

fn resolve_arguments(
    description: &Description,
    given: &[(String, String)],
) -> Result<BTreeMap<String, Vec<String>>, PlanError> {
    let (spider, declared) = (&description.name, &description.arguments);
    let mut resolved = BTreeMap::<_, Vec<String>>::new();
    for (name, value) in given {
        let values = resolved.entry(name.clone()).or_default();
        if name == "path" || name.starts_with("qs:") {
            values.push(value.clone());
            continue;
        }
        let Some(argument) = declared.get(name) else {
            let own = declared.keys().map(String::as_str);
            let hint =
                did_you_mean(name, own.clone().chain(["path", "from_date", "until_date", "sample", "crawl_time"]));
            let all = own.chain(["qs:NAME", "path"]).collect::<Vec<_>>().join(", ");
            return Err(PlanError(format!("{spider} has no argument {name:?}.{hint} It takes: {all}.")));
        };
        let choices = &argument.values;
        let value = match choices.iter().find(|choice| choice.eq_ignore_ascii_case(value)) {
            Some(choice) => choice,
            None if choices.is_empty() => value,
            None => return Err(PlanError(format!("{name} can't be {value:?}. It takes: {}.", choices.join(", ")))),
        };
        if values.contains(value) {
            continue;
        }
        if !values.is_empty() && !argument.repeatable {
            return Err(PlanError(format!("{name} was given twice, and takes one value.")));
        }
        values.push(value.clone());
    }
    for (name, argument) in declared {
        if let Some(default) = &argument.default {
            resolved.entry(name.clone()).or_insert_with(|| vec![default.clone()]);
        } else if argument.required && !resolved.contains_key(name) {
            return Err(PlanError(format!("{spider} needs -a {name}=VALUE: {}", argument.help)));
        }
    }
    Ok(resolved)
}
