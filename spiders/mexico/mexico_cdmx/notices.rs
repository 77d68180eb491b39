//! Calls for tender and restricted invitations, from a CSV file that isn't OCDS.

use std::collections::{BTreeMap, HashSet};

use jiff::civil::Date;
use serde_json::value::to_raw_value;
use serde_json::{Map, Value, json};

use super::{Step, package};
use crate::model::{Cause, FileError, Granularity, Period};
use crate::spiders::prelude::*;

pub(super) const CATALOGUE: &str = "https://datos.cdmx.gob.mx/api/3/action/package_show?id=concursos-compras-publicas";
const LAST_KNOWN_URL: &str = "https://datos.cdmx.gob.mx/dataset/a16471a6-2a7d-4c7d-996e-d804f8ad3772/resource/\
    e20d341a-5558-4a84-be33-31aee566ccbd/download/e20d341a-5558-4a84-be33-31aee566ccbd.csv";
const NO_VALUE: [&str; 4] = ["", "NA", "NO ESPECIFICADO", "0000-00-00 00:00:00"];

/// Asks for the CSV that the catalogue lists, or else for the one that it last did.
pub(super) fn request(catalogue: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
    let resources: Vec<Value> = json::all(catalogue, "/result/resources/*").unwrap_or_default();
    let is_csv = |resource: &&Value| resource["format"].as_str().is_some_and(|name| name.eq_ignore_ascii_case("csv"));
    let listed = resources.iter().filter(is_csv).find_map(|csv| link(&catalogue.url, csv["url"].as_str()?).ok());
    if listed.is_none() {
        out.warn(format!("{CATALOGUE} gave no CSV resource, so the notices were asked for at their last known URL"));
    }
    out.follow(listed.map_or_else(|| get(LAST_KNOWN_URL), |url| Ok(Request::get(url)))?, Step::Notices);
    Ok(())
}

/// Stores a package for each month that has rows in the range.
pub(super) fn store(response: &Response, out: &mut Output<'_, Step>) -> Result<(), ParseError> {
    let mut reader = csv::Reader::from_reader(response.body.reader()?);
    let header = reader.headers().cloned().unwrap_or_default();
    if let Some(column) = ["id", "post_date"].iter().find(|column| !header.iter().any(|name| name == **column)) {
        return Err(json::absent(response, &format!("a CSV file with the column {column}")));
    }
    let (mut months, mut ids, mut dated) = (BTreeMap::<_, Vec<_>>::new(), HashSet::new(), 0);
    for (number, record) in (1..).zip(reader.records()) {
        let failure = |message: String| FileError::new(Cause::Invalid, message).at(format!("row {number}"));
        let row = match record {
            Ok(record) => Row(header.iter().zip(&record).map(|(name, cell)| (name.into(), cell.into())).collect()),
            Err(error) if error.is_io_error() => return Err(std::io::Error::from(error).into()),
            Err(error) => {
                out.error(failure(error.to_string()));
                continue;
            }
        };
        let day = row.day("post_date");
        dated += u64::from(day.is_some());
        match (day, row.text("id")) {
            (Some(day), _) if !out.plan().covers(Period::holding(day.into(), Granularity::Date)) => {}
            (None, _) if out.plan().dated => {
                out.error(FileError {
                    expected: true,
                    ..failure("it has no post_date, so may be in the range".into())
                });
            }
            (_, None) => out.error(failure("it has no id".into())),
            (_, Some(id)) => {
                if !ids.insert(id.to_owned()) {
                    out.warn(format!("several notices have the id {id}. All are stored, under one OCID"));
                }
                let month = day.map_or_else(|| "undated".to_owned(), |day| day.strftime("%Y-%m").to_string());
                months.entry(month).or_default().push(to_raw_value(&row.release(id)).map_err(std::io::Error::from)?);
            }
        }
    }
    if dated == 0 {
        return Err(json::absent(response, "a row with a post_date like 2020-01-31"));
    }
    out.count("notices from the CSV", months.values().map(|releases| releases.len() as u64).sum());
    for (month, releases) in months.into_iter().rev() {
        out.file(package(format!("notices-{month}.json"), &releases, response)?);
    }
    Ok(())
}

struct Row(Map<String, Value>);

impl Row {
    fn text(&self, column: &str) -> Option<&str> {
        self.0.get(column)?.as_str().map(str::trim).filter(|text| !NO_VALUE.contains(text))
    }

    fn day(&self, column: &str) -> Option<Date> {
        self.text(column)?.get(..10)?.parse().ok()
    }

    fn release(&self, id: &str) -> Value {
        let time = |column| self.day(column).map(|day| format!("{day}T00:00:00Z"));
        let (buyer_id, buyer) = (self.text("id_convocante"), self.text("entidad_convocante"));
        let method = self.text("metodo_contratacion");
        let category = self.text("tipo_contratacion").and_then(|kind| match kind {
            "PRESTACION DE SERVICIOS" => Some("services"),
            _ => kind.starts_with("OBRA PUBLICA").then_some("works"),
        });
        let mut release = json!({
            // The city didn't issue this OCID, so it doesn't have the city's prefix.
            "ocid": format!("crawl-cdmx-notice-{id}"),
            "id": format!("notice-{id}"),
            "date": time("post_date"),
            "tag": ["tender"],
            "initiationType": "tender",
            "language": "es",
            "parties": buyer_id.or(buyer).map(|id| json!([{"id": id, "name": buyer, "roles": ["buyer"]}])),
            "buyer": {"id": buyer_id.or(buyer), "name": buyer},
            "tender": {
                "id": self.text("no_procedimiento").unwrap_or(id),
                "title": self.text("post_title"),
                "description": self.text("contratacion_descripcion"),
                "procurementMethod": (method == Some("LICITACION PUBLICA")).then_some("open"),
                "procurementMethodDetails": method,
                "mainProcurementCategory": category,
                "tenderPeriod": {"startDate": time("post_date"), "endDate": time("propuestas_fecha")},
            },
            "sourceRow": self.0,
        });
        drop_nulls(&mut release);
        release
    }
}

/// In OCDS a null erases an earlier value, so what has no value is left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(members) => members.retain(|_, member| {
            drop_nulls(member);
            !member.is_null() && member.as_object().is_none_or(|object| !object.is_empty())
        }),
        _ => {}
    }
}
