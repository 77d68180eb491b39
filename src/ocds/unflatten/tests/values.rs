use serde_json::json;

use super::*;

fn amounts(cells: &[&str]) -> Value {
    let outcome = table(format!("sep=|\ntender/value/amount\n{}", cells.join("\n")));
    outcome.releases().as_array().unwrap().iter().map(|release| release["tender"]["value"]["amount"].clone()).collect()
}

#[test]
fn numbers_keep_every_digit() {
    let outcome = table("id,tender/value/amount\n007,123456789012345678901234567890.10");
    assert!(outcome.text.contains(r#"{"id":"007","tender":{"value":{"amount":123456789012345678901234567890.10}}}"#));
}

#[test]
fn the_sheet_decides_what_an_ambiguous_number_means() {
    assert_eq!(amounts(&["1.500", "1,500", "2,5"]), json!([1500, 1.5, 2.5]));
    assert_eq!(amounts(&["1.500", "1,500", "2.5"]), json!([1.5, 1500, 2.5]));
    assert_eq!(amounts(&["1.500", "1,500", "2.5", "2,5"]), json!([1.5, "1,500", 2.5, 2.5]));
    assert_eq!(amounts(&["1.500", "1,500", "1 500"]), json!([1.5, "1,500", 1500]));
}

#[test]
fn what_will_not_convert_is_kept_with_a_warning() {
    let outcome = table("tender/numberOfTenderers,tender/hasEnquiries\n3.0, TRUE \n2.5,0\nNaN,maybe");
    let tender = |count, flag| json!({"tender": {"numberOfTenderers": count, "hasEnquiries": flag}});
    let expected =
        [tender(json!(3), json!(true)), tender(json!(2.5), json!(false)), tender(json!("NaN"), json!("maybe"))];
    assert_eq!(outcome.releases(), json!(expected));
    outcome.assert_warned(&[
        "sheet \"s\", row 3, column A",
        "sheet \"s\", row 4, column A",
        "sheet \"s\", row 4, column B",
    ]);
}

#[test]
fn text_in_a_date_field_is_left_alone() {
    let outcome = table("date\n2024-02-01T09:30:00Z\n01/02/2024");
    assert_eq!(outcome.releases(), json!([{"date": "2024-02-01T09:30:00Z"}, {"date": "01/02/2024"}]));
    outcome.assert_warned(&["sheet \"s\", row 3, column A (date): \"01/02/2024\" is kept as text"]);
}

#[test]
fn a_comma_in_a_list_means_what_the_items_are() {
    let schema = json!({"properties": {
        "names": {"type": "array", "items": {"type": "string"}},
        "codes": {"type": "array", "items": {"enum": ["a", "b", "c"]}},
        "grid": {"type": "array", "items": {"type": "array", "items": {"type": "integer"}}},
        "either": {"type": "array", "items": {"type": ["number", "array"]}},
    }});
    let text = "sep=|\nnames|codes|grid|either\nDoe, J; Roe;|a, b;c|1,2;3|1,2;3,4\nDoe|;|1|1;2";
    let expected = json!([
        {"names": ["Doe, J", "Roe"], "codes": ["a", "b", "c"], "grid": [[1, 2], [3]], "either": [[1, 2], [3, 4]]},
        {"names": ["Doe"], "grid": [[1]], "either": [1, 2]},
    ]);
    assert_eq!(with_schema(&schema, UnflattenOptions::default(), text).releases(), expected);

    let indexed = with_schema(&schema, UnflattenOptions::default(), "either/1,either/0,grid/0/0,names/0\n2,1,3,a;b");
    assert_eq!(indexed.releases(), json!([{"either": [1, 2], "grid": [[3]], "names": ["a;b"]}]));
}
