//! `crawl unflatten` and `crawl get --unflatten`, as a user runs them. All the data is made up.

use std::fs;

use serde_json::{Value, json};

use crate::conversions::Folder;

const TABLE: &[u8] = include_bytes!("../fixtures/unflatten/tenders.csv");
const WORKBOOK: &[u8] = include_bytes!("../fixtures/unflatten/tenders.xlsx");

#[test]
fn a_table_becomes_a_release_package() {
    let ran = Folder::with(&[("a.csv", TABLE)]).run("unflatten a.csv", "");
    let items = json!([{"id": "1", "quantity": 2.25}, {"id": "2", "quantity": 1500}]);
    assert_eq!((ran.status, &ran.json()["releases"][0]["tender"]["items"]), (0, &items));
    assert!(ran.stderr.contains("Joined 3 rows into 2 objects."), "{}", ran.stderr);
}

#[test]
fn options_choose_the_schema_keys_and_zone() {
    let folder = Folder::with(&[("a.xlsx", WORKBOOK)]);
    let ran = folder.run("unflatten a.xlsx --no-schema --root-list-path rows --timezone Asia/Kolkata", "");
    let first = &ran.json()["rows"][0];
    assert_eq!((&first["id"], &first["date"]), (&json!(1), &json!("2024-03-18T09:30:00+05:30")));
    assert_eq!(folder.run("unflatten a.xlsx --timezone Mars/Olympus", "").status, 2);
}

#[test]
fn unreadable_input_leaves_the_output_file_as_it_was() {
    let folder = Folder::with(&[("in/a.csv", TABLE), ("in/b.csv", b"id\n\"1"), ("out.json", b"earlier")]);
    let ran = folder.run("unflatten in --output out.json", "");
    assert_eq!((ran.status, ran.stderr.lines().count()), (1, 1));
    assert!(ran.stderr.contains("b.csv: a quote opens in row 2"), "{}", ran.stderr);
    assert_eq!(fs::read(folder.0.path().join("out.json")).unwrap(), b"earlier");
}

#[test]
fn repeated_warnings_are_counted_unless_verbose() {
    let table = format!("tender/value/amount\n{}", "many\n".repeat(50));
    let folder = Folder::with(&[("a.csv", table.as_bytes())]);
    let brief = folder.run("unflatten a.csv", "");
    assert_eq!((brief.status, brief.stderr.matches("isn't a number").count()), (0, 4));
    assert!(brief.stderr.contains("and 46 more"));
    assert_eq!(folder.run("unflatten a.csv -v", "").stderr.matches("isn't a number").count(), 50);
}

#[test]
fn a_crawl_stores_what_the_command_prints() {
    let folder = Folder::with(&[("a.xlsx", WORKBOOK)]);
    let ran = folder.run("get a.xlsx --unflatten --output data --crawl-time 2024-01-01T00:00:00", "");
    assert_eq!(ran.status, 0, "{}", ran.stderr);
    let stored = fs::read_dir(folder.0.path().join("data/get/20240101_000000")).unwrap();
    let stored = stored.map(|entry| entry.unwrap().path().join("a.json")).find(|path| path.exists()).unwrap();
    let stored: Value = fs::read_to_string(stored).unwrap().parse().unwrap();
    assert_eq!(stored, folder.run("unflatten a.xlsx", "").json());
}

#[test]
fn an_encoding_has_the_same_labels_as_in_get() {
    let folder = Folder::with(&[("a.csv", b"ocid\nA\xf1o\n")]);
    assert_eq!(folder.run("unflatten a.csv --encoding latin-1", "").json()["releases"][0]["ocid"], "Año");
}
