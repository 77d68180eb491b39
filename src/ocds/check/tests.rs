use serde_json::{Value, json};

use super::*;
use crate::ocds::input::packages;

const DATE: &str = "2020-01-01T00:00:00Z";

fn release(id: &str) -> Value {
    json!({"ocid": "a", "id": id, "date": DATE, "tag": ["tender"], "initiationType": "tender"})
}

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn package(fields: Value) -> Value {
    let publisher = json!({"name": "Made up"});
    with(json!({"uri": "https://a.example/", "version": "1.1", "publishedDate": DATE, "publisher": publisher}), fields)
}

fn errors(schema: Option<Value>, package: Value) -> Vec<Violation> {
    let schema = schema.map(|schema| Schema::from_json(schema).unwrap());
    let mut found = Vec::new();
    let keep = |violation| {
        found.push(violation);
        Ok(())
    };
    let outcome = Checker::new(schema.as_ref()).unwrap().check(packages(vec![package]), keep).unwrap();
    assert_eq!(outcome.errors, found.len() as u64);
    found
}

fn places(schema: Option<Value>, package: Value) -> Vec<String> {
    let mut places: Vec<_> = errors(schema, package).iter().map(|e| format!("{} {}", e.path, e.keyword)).collect();
    places.sort();
    places
}

#[test]
fn unknown_fields_and_open_codes_are_no_errors() {
    let release = with(release("1"), json!({"mine": 1, "parties": [{"id": "1", "roles": ["gardener"]}]}));
    assert_eq!(errors(None, package(json!({"releases": [release]}))), []);
}

#[test]
fn every_error_has_its_path_and_keyword() {
    let tender = json!({"status": 1, "title_es": 1, "numberOfTenderers": 1.0, "items": [{"id": 1}, {"id": 1}]});
    let faulty = with(release(""), json!({"date": "2020-02-30T00:00:00Z", "tender": tender}));
    let expected = [
        "/releases/1/date format",
        "/releases/1/id minLength",
        "/releases/1/tender required",
        "/releases/1/tender/items uniqueItems",
        "/releases/1/tender/numberOfTenderers type",
        "/releases/1/tender/status enum",
        "/releases/1/tender/status type",
        "/releases/1/tender/title_es type",
        "/releases/2 type",
        "/uri format",
    ];
    assert_eq!(places(None, package(json!({"uri": "a b", "releases": [release("1"), faulty, null]}))), expected);
}

#[test]
fn a_list_of_releases_must_be_filled_and_free_of_repeats() {
    assert_eq!(places(None, package(json!({"releases": []}))), ["/releases minItems"]);
    let reordered = with(json!({"tag": null}), release("1"));
    let found = errors(None, package(json!({"releases": [release("1"), release("2"), reordered, release("2")]})));
    assert_eq!(found.len(), 1);
    assert_eq!(found[0].detail.as_deref(), Some("/releases/2 repeats an earlier one"));
}

#[test]
fn a_bad_embedded_release_is_one_error_that_says_why() {
    let found = errors(None, package(json!({"records": [{"ocid": "a", "releases": [release("")]}]})));
    assert_eq!((found.len(), &*found[0].path, &*found[0].keyword), (1, "/records/0/releases", "oneOf"));
    assert_eq!(found[0].detail.as_deref(), Some("/records/0/releases/0/id: the value is empty"));
}

#[test]
fn every_keyword_of_a_users_schema_counts_in_records_too() {
    let schema = json!({
        "id": "https://a.example/schema.json",
        "properties": {
            "n": {"allOf": [{"$ref": "#/definitions/even"}], "maximum": 3, "exclusiveMaximum": true},
            "next": {"$ref": "https://a.example/schema.json#"},
            "pair": {"items": [{"not": {"enum": [[1.0]]}}], "additionalItems": false},
        },
        "additionalProperties": false,
        "definitions": {"even": {"multipleOf": 2}},
    });
    let record =
        json!({"ocid": "a", "releases": [{}], "compiledRelease": {"n": 3, "pair": [[1], 2], "next": {"z": 1}}});
    let expected = ["n maximum", "n multipleOf", "next additionalProperties", "pair additionalItems", "pair/0 not"];
    assert_eq!(
        places(Some(schema), package(json!({"records": [record]}))),
        expected.map(|place| format!("/records/0/compiledRelease/{place}"))
    );
}

#[test]
fn a_schema_that_cant_be_used_is_refused_at_once() {
    for property in [json!({"pattern": "("}), json!({"not": {"$ref": "other.json"}})] {
        let schema = Schema::from_json(json!({"properties": {"a": property}})).unwrap();
        assert!(matches!(Checker::new(Some(&schema)), Err(SchemaError::Invalid(_))));
    }
}

#[test]
fn the_summary_counts_each_kind_and_shows_a_few() {
    let releases: Vec<_> = (0..5).map(|n| with(release(&n.to_string()), json!({"date": format!("day {n}")}))).collect();
    let mut summary = Summary::default();
    errors(None, package(json!({"releases": releases}))).into_iter().for_each(|error| summary.add(error));
    let text = summary.to_string();
    assert!(text.starts_with("5 × releases/date: "), "{text}");
    assert!(text.trim_end().ends_with(r#"1.json  a  /releases/2/date  "day 2""#), "{text}");
}
