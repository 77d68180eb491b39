//! Records that aren't OCDS: a list in JSON, or the rows of a CSV file or of a web page's table.

use std::collections::HashSet;

use scraper::{ElementRef, Html};
use serde_json::{Map, Value};

use super::page::{Content, Page};
use super::shape::{Shape, walk};
use super::step::Lines;
use crate::model::ParseError;
use crate::spiders::blocks::csv;
use crate::spiders::blocks::html::Css;

/// How many rows of a CSV file are looked at.
const MOST_ROWS: usize = 50_000;
/// Words in the name of a member that identifies a record, the likeliest first.
const OF_KEY: [&str; 8] = ["id", "uuid", "number", "reference", "ref", "code", "key", "no"];

/// The records in a page, which one of their fields tells apart.
pub(super) struct Records {
    pub shape: Shape,
    /// The step's `select`, if it needs one.
    pub lines: Lines,
    /// Where they are in the page.
    pub entries: String,
    pub count: usize,
}

impl Records {
    pub fn of(page: &Page) -> Option<Self> {
        match &page.content {
            Content::Json(value) => Self::in_json(value),
            Content::Values(rough) => {
                let records = match &rough.values[..] {
                    [only] => Self::in_json(only),
                    several => Self::new(several, Vec::new(), Lines::default()),
                };
                records.map(|records| Self { shape: records.shape.read_as(rough), ..records })
            }
            Content::Html(document) => Self::in_html(document),
            Content::Other => Self::in_csv(page),
            Content::Xml | Content::TooLarge => None,
        }
    }

    fn new(records: &[Value], path: Vec<String>, lines: Lines) -> Option<Self> {
        let shape = Shape::keyed(key_of(records)?, path);
        Some(Self { entries: shape.entries(), shape, lines, count: records.len() })
    }

    /// The longest list of objects.
    fn in_json(value: &Value) -> Option<Self> {
        let outer = walk(value).filter(|(path, _)| !path.iter().any(|step| step == "item"));
        let lists = outer.filter_map(|(path, value)| Some((path, value.as_array()?)));
        let (path, items) =
            lists.filter(|(_, items)| items.iter().any(Value::is_object)).min_by_key(|(_, items)| !items.len())?;
        let path = [path, vec!["item".to_owned()]].concat();
        Self::new(items, path.clone(), Lines::default()).or_else(|| {
            // Each record is wrapped, as in GraphQL's `node`.
            let (wrapper, _) = items.first()?.as_object()?.iter().find(|(_, member)| member.is_object())?;
            let inner: Vec<_> = items.iter().map(|item| item[wrapper].clone()).collect();
            Self::new(&inner, [path, vec![wrapper.clone()]].concat(), Lines::default())
        })
    }

    fn in_csv(page: &Page) -> Option<Self> {
        let media = page.response.header("content-type").unwrap_or_default();
        format!("{media} {}", page.url).to_lowercase().contains("csv").then_some(())?;
        let mut rows = Vec::new();
        let read = csv::each(&page.response, None, &[""; 0], |row| {
            rows.push(row.cells().map(|(heading, cell)| (heading.trim(), cell.trim())).collect());
            if rows.len() < MOST_ROWS { Ok(()) } else { Err(ParseError::unexpected("enough")) }
        });
        let mut lines = Lines::default();
        lines.guess("Each row of the CSV file is a record.");
        lines.set("select.csv", true);
        Self::new(&rows, Vec::new(), lines).filter(|_| read.is_ok() || rows.len() == MOST_ROWS)
    }

    /// The longest table that has headings.
    fn in_html(document: &Html) -> Option<Self> {
        let [tables, headings, rows] = ["table", "tr:has(th + th)", "tr:has(> td + td)"].map(|css| Css::new(css).ok());
        let (tables, headings, rows) = (tables?, headings?, rows?);
        let headed = document.select(&tables).filter_map(|table| Some((table, table.select(&headings).next()?)));
        let (table, headings) = headed.max_by_key(|(table, _)| table.select(&rows).count())?;
        let names: Vec<_> = cells(headings).enumerate().map(|(index, heading)| field_name(&heading, index)).collect();
        let record = |row| names.iter().cloned().zip(cells(row).map(Value::from)).collect::<Map<_, _>>().into();
        let records: Vec<Value> = table.select(&rows).map(record).collect();

        let is_plain = |name: &&str| {
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
        };
        let id = table.value().id().filter(is_plain).map(|id| format!("#{id}"));
        let class = || table.value().classes().find(is_plain).map(|class| format!(".{class}"));
        let entries = format!("table{} {rows}", id.or_else(class).unwrap_or_default());
        let mut lines = Lines::default();
        lines.guess("Each row of the longest table is a record, with a field for each heading.");
        lines.set("select.css", entries.as_str());
        for (index, name) in names.iter().enumerate() {
            lines.set(&format!("select.fields.{name}"), format!(":scope > :nth-child({})", index + 1));
        }
        let is_sound = records.len() > 1 && names.iter().collect::<HashSet<_>>().len() == names.len();
        Self::new(&records, Vec::new(), lines).filter(|_| is_sound).map(|records| Self { entries, ..records })
    }
}

fn cells(row: ElementRef<'_>) -> impl Iterator<Item = String> {
    row.child_elements().map(|cell| cell.text().collect::<String>().trim().to_owned())
}

/// A heading as a name that a spider can use.
fn field_name(heading: &str, index: usize) -> String {
    let ascii = deunicode::deunicode(heading).to_lowercase();
    let name =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("column_{}", index + 1) }
}

/// The member that every record has and no two share: one named like a key, or else the first.
fn key_of(records: &[Value]) -> Option<String> {
    let is_unique = |name: &&String| {
        let values = records.iter().map(|record| &record[name.as_str()]);
        let usable = values.filter(|value| value.is_number() || value.as_str().is_some_and(|text| !text.is_empty()));
        usable.map(Value::to_string).collect::<HashSet<_>>().len() == records.len()
    };
    let rank = |name: &&String| {
        let name = name.to_lowercase();
        let word = OF_KEY.iter().position(|word| name.trim_end_matches('.').ends_with(word));
        (word.unwrap_or(OF_KEY.len()), word.map(|_| name.len()))
    };
    records.first()?.as_object()?.keys().filter(is_unique).min_by_key(rank).cloned()
}
