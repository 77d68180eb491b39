//! A request's parameters, wherever they are: in its query, its form or its JSON.

use serde_json::{Map, Value};
use url::form_urlencoded;

use super::step::{Lines, literal_json, table};
use crate::model::Request;

/// Where GraphQL has its parameters.
const VARIABLES: &str = "variables";

/// Where a parameter is, or would go.
enum Place {
    Query,
    Form(Vec<(String, String)>),
    Json(Map<String, Value>),
}

fn body(request: &Request) -> Place {
    match request.body.as_deref() {
        None if request.method() == "GET" => Place::Query,
        None => Place::Json(Map::new()),
        Some(json) if super::is_json(json) => serde_json::from_str(json).map_or(Place::Query, Place::Json),
        Some(form) => Place::Form(form_urlencoded::parse(form.as_bytes()).into_owned().collect()),
    }
}

fn place(request: &Request, name: &str) -> Place {
    if request.url.query_pairs().any(|pair| pair.0 == name) { Place::Query } else { body(request) }
}

/// Each one's name and text.
pub(super) fn of(request: &Request) -> Vec<(String, String)> {
    let text = |(name, value): (String, Value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let in_body = match body(request) {
        Place::Query => Vec::new(),
        Place::Form(fields) => fields,
        Place::Json(members) => members
            .get(VARIABLES)
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or(members)
            .into_iter()
            .map(text)
            .collect(),
    };
    request.url.query_pairs().into_owned().chain(in_body).collect()
}

/// `request`, with that parameter.
pub(super) fn with(request: Request, name: &str, value: impl Into<Value>) -> Request {
    let value = value.into();
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match place(&request, name) {
        Place::Query => request.query(name, &text),
        Place::Form(mut fields) => {
            fields.retain(|field| field.0 != name);
            request.form(fields.into_iter().chain([(name.to_owned(), text)]))
        }
        Place::Json(mut members) => {
            match members.get_mut(VARIABLES).and_then(Value::as_object_mut) {
                Some(variables) => variables.insert(name.to_owned(), value),
                None => members.insert(name.to_owned(), value),
            };
            request.json(&members.into())
        }
    }
}

/// Writes that the pages after `request` have this `{value}` as that parameter.
pub(super) fn write_later(request: &Request, name: &str, value: &str, is_number: bool, lines: &mut Lines) {
    match place(request, name) {
        Place::Query => lines.set("later.query", table([(name, value.into())])),
        Place::Form(_) => lines.set("later.form", table([(name, value.into())])),
        Place::Json(_) => {
            let json = literal_json(&with(request.clone(), name, value).body.unwrap_or_default());
            let json = json.replace(&literal_json(&format!("\"{value}\"")), &format!("\"{value}\""));
            // Outside quotation marks, a number stays a number.
            lines.set("later.json", if is_number { json.replace(&format!("\"{value}\""), value) } else { json });
        }
    }
}
