use serde_json::{Value, json};

use super::*;
use crate::ocds::input::packages;

struct Run {
    releases: Vec<Value>,
    warnings: Vec<String>,
    outcome: Outcome,
}

fn run(form: Form, input: Vec<Value>) -> Run {
    let (mut releases, mut warnings) = (Vec::new(), Vec::new());
    let mut warn = |warning: &str| warnings.push(warning.to_owned());
    let emit = |compiled: Compiled| {
        releases.push(serde_json::from_str(&compiled.json)?);
        Ok(())
    };
    let outcome = Releases::gather(packages(input), &mut warn).unwrap().compile(form, None, emit, warn).unwrap();
    Run { releases, warnings, outcome }
}

/// Merges the values that successive releases have for the field `x`.
fn merge(form: Form, values: Value) -> (Value, Vec<String>) {
    let release = |(x, id)| json!({"ocid": "a", "id": id, "date": "2020-01-01", "x": x});
    let releases: Vec<_> = values.as_array().unwrap().iter().zip(1..).map(release).collect();
    let run = run(form, vec![json!({"version": "1.1", "releases": releases})]);
    (run.releases[0]["x"].clone(), run.warnings)
}

fn history(versions: &[(u8, Value)]) -> Value {
    let version =
        |(id, value): &_| json!({"releaseID": id, "releaseDate": "2020-01-01", "releaseTag": null, "value": value});
    versions.iter().map(version).collect()
}

#[test]
fn compiled_fields_follow_the_merge_rules() {
    for (values, expected) in [
        (json!([{"a": 1, "b": 1}, {"a": 2}]), json!({"a": 2, "b": 1})),
        (json!([{"a": 1}, {"a": null}]), json!({})),
        (json!([{"a": 1}, null, {"b": 2}]), json!({"b": 2})),
        (json!([[{"id": 1}], [], {}, {"a": {}}]), json!([{"id": 1}])),
        (json!([["a"], ["b", null]]), json!(["b", null])),
        (
            json!([[{"id": 1, "a": 1}], [{"id": "1"}, {"id": 1, "b": 2}]]),
            json!([{"id": 1, "a": 1, "b": 2}, {"id": "1"}]),
        ),
        (json!([[{"id": null, "a": 1}], [{"id": null, "a": 1}, {}]]), json!([{"a": 1}, {"a": 1}])),
    ] {
        assert_eq!(merge(Form::Compiled, values), (expected, vec![]));
    }
}

#[test]
fn a_change_of_shape_is_reported_with_its_ocid_and_path() {
    let (compiled, warnings) = merge(Form::Compiled, json!([{"a": {"b": 1}}, {"a": 2}]));
    assert_eq!(compiled, json!({"a": 2}));
    assert!(warnings[0].starts_with("a, release 2: /x/a changes"), "{warnings:?}");

    let (versioned, warnings) = merge(Form::Versioned, json!([1, {"a": 2}]));
    assert_eq!((versioned, warnings.len()), (history(&[(1, json!(1))]), 1));
}

#[test]
fn a_history_has_each_change_of_value() {
    let (versioned, _) = merge(Form::Versioned, json!([null, 1, 1.0, "1"]));
    assert_eq!(versioned, history(&[(1, json!(null)), (2, json!(1)), (4, json!("1"))]));
}

#[test]
fn an_item_repeated_in_a_release_gives_one_version_and_a_warning() {
    let repeated = json!([{"id": 7, "a": 1}, {"id": 7, "a": 2}]);
    let (versioned, warnings) = merge(Form::Versioned, json!([repeated, repeated]));
    assert_eq!((versioned, warnings.len()), (json!([{"id": 7, "a": history(&[(1, json!(2))])}]), 2));
}

#[test]
fn a_versioned_null_reaches_every_field_beneath_it() {
    let (versioned, warnings) = merge(Form::Versioned, json!([null, [{"id": 7, "a": 1}], null]));
    assert_eq!((versioned, warnings), (json!([{"id": 7, "a": history(&[(2, json!(1)), (3, json!(null))])}]), vec![]));
}

#[test]
fn releases_merge_by_instant_across_packages() {
    let package = |date, x| json!({"releases": [{"ocid": "a", "date": date, "x": x}, {"ocid": "ab", "x": x, "date": "2020-01-01"}]});
    let run = run(Form::Compiled, vec![package("2020-01-01T23:00:00-05:00", 1), package("2020-01-02T01:00:00Z", 2)]);
    let (id, date) = ("a-2020-01-01T23:00:00-05:00", "2020-01-01T23:00:00-05:00");
    assert!(run.releases.contains(&json!({"ocid": "a", "id": id, "date": date, "tag": ["compiled"], "x": 1})));
    assert!(run.releases.iter().any(|release| release["ocid"] == "ab" && release["x"] == 2));
}

#[test]
fn suppliers_are_replaced_whole_only_in_1_0() {
    let release = |id| json!({"ocid": "a", "date": "2020-01-01", "awards": [{"id": 1, "suppliers": [{"id": id}]}]});
    for (version, expected) in [("1.0.1", json!([{"id": 2}])), ("1.1", json!([{"id": 1}, {"id": 2}]))] {
        let run = run(Form::Compiled, vec![json!({"version": version, "releases": [release(1), release(2)]})]);
        assert_eq!(run.releases[0]["awards"][0]["suppliers"], expected);
    }
}

#[test]
fn releases_that_cant_be_placed_are_named_and_the_rest_compiled() {
    let releases = json!([
        {"id": "no-ocid"},
        {"ocid": "a", "id": "undated", "date": "soon", "x": 1},
        {"ocid": "a", "date": "2020-01-01"},
        {"ocid": "alone", "x": 1},
    ]);
    let run = run(Form::Compiled, vec![json!({"releases": releases})]);
    assert_eq!(run.outcome, Outcome { processes: 2, releases: 2, left_out: 2 });
    assert!(run.warnings[0].starts_with("1.json /releases/0: left out"));
    assert!(run.warnings[1].starts_with(r#"a, release "undated": left out"#));
}

#[test]
fn a_record_gives_its_releases_or_else_its_compiled_release() {
    let link = json!({"url": "https://publisher.example/1", "date": "2020-01-01"});
    let records = json!([
        {"releases": [{"ocid": "a", "x": "embedded"}], "compiledRelease": {"ocid": "a", "x": "stale"}},
        {"releases": [link], "compiledRelease": {"ocid": "b", "x": "compiled"}},
        {"releases": [link]},
    ]);
    let run = run(Form::Compiled, vec![json!({"records": records})]);
    assert_eq!(run.releases.iter().map(|release| &release["x"]).collect::<Vec<_>>(), ["embedded", "compiled"]);
    assert_eq!((run.outcome.left_out, run.warnings.len()), (1, 2));
}

#[test]
fn a_process_too_large_to_wait_merges_in_order() {
    let filler = "x".repeat(MAX_WAITING_BYTES / 2);
    let release = |id| json!({"ocid": "a", "date": "2020-01-01", "awards": [{"id": id}], "filler": filler});
    let run = run(Form::Compiled, vec![json!({"releases": [release(1), release(2), release(3)]})]);
    assert_eq!(run.releases[0]["awards"], json!([{"id": 1}, {"id": 2}, {"id": 3}]));
}

#[test]
fn the_deepest_release_allowed_fits_the_stack() {
    let release = format!("{}1{}", r#"{"a":"#.repeat(256), "}".repeat(256));
    let (mut merger, mut versioned) = (Merger::new("a", Form::Versioned), String::new());
    merger.add(&release, Schema::builtin(Version::V1_1)).unwrap();
    merger.write(&mut versioned);
    assert_eq!(versioned.matches(r#""a":"#).count(), 256);
}
