use serde_json::json;

use super::*;

#[test]
fn headings_match_the_schema_despite_case_and_spaces() {
    let outcome = table("OCID, Tender /\u{a0}TITLE,Tag[],tender/LocalCode\no-1,Roads,tender,7");
    let expected = json!([{"ocid": "o-1", "tender": {"title": "Roads", "LocalCode": "7"}, "tag": ["tender"]}]);
    assert_eq!(outcome.releases(), expected);
}

#[test]
fn rows_above_the_header_are_passed_over_with_a_warning() {
    let outcome = table("Notices of 2024\n\nMade up,for a test\nocid,id\no-1,1");
    assert_eq!(outcome.releases(), json!([{"ocid": "o-1", "id": "1"}]));
    outcome.assert_warned(&["sheet \"s\", row 1: this row is above", "sheet \"s\", row 3: this row is above"]);
    table("a,b\n1,2").assert_warned(&["sheet \"s\", row 1: no heading names a field"]);
}

#[test]
fn a_likely_slip_in_the_header_is_named() {
    let outcome = table("id,Tender/Has Enquiries\n1,true");
    assert_eq!(outcome.releases(), json!([{"id": "1", "tender": {"Has Enquiries": "true"}}]));
    assert!(outcome.warnings[0].ends_with("did you mean hasEnquiries?"));
    table("ocid, id, language\no-1, 1, en").assert_warned(&["sheet \"s\", row 1: a space follows each separator"]);
}

#[test]
fn titles_give_way_to_a_path() {
    let options = UnflattenOptions { convert_titles: true, ..UnflattenOptions::default() };
    let outcome = file("s.csv", "release id,Awards:0:Value:Amount,Tender:value/x:y\n1,5,z", &options).unwrap();
    let expected = json!([{"id": "1", "awards": [{"value": {"amount": 5}}], "tender": {"value": {"x:y": "z"}}}]);
    assert_eq!(outcome.releases(), expected);
}

#[test]
fn cells_with_nowhere_to_go_are_named() {
    let outcome = table(format!("id,,0/a,{}\n1,a,b,c,d\n,e", "a/".repeat(10_000)));
    assert_eq!(outcome.releases(), json!([{"id": "1"}]));
    let causes: Vec<_> = outcome.warnings.iter().filter_map(|warning| warning.split("since ").nth(1)).collect();
    let none = "it has no heading";
    assert_eq!(causes, [none, "its heading begins with an index", "its heading has more than 50 parts", none, none]);
}

#[test]
fn the_rightmost_filled_column_of_a_heading_wins() {
    let outcome = table("id,language,Language\n1,en,fr\n2,es,");
    assert_eq!(outcome.releases(), json!([{"id": "1", "language": "fr"}, {"id": "2", "language": "es"}]));
    outcome.assert_warned(&[
        "sheet \"s\", row 1, column C",
        "sheet \"s\", row 2, column B (language): \"en\" is left out",
    ]);
}

#[test]
fn a_heading_against_the_schema_is_followed_with_a_warning() {
    let outcome = table("buyer,tender/title/en,planning/0/budget/amount/amount\nWorks,Roads,5");
    let planning = json!([{"budget": {"amount": {"amount": 5}}}]);
    assert_eq!(
        outcome.releases(),
        json!([{"buyer": "Works", "tender": {"title": {"en": "Roads"}}, "planning": planning}])
    );
    outcome.assert_warned(&[
        "sheet \"s\", row 1, column A",
        "sheet \"s\", row 1, column B",
        "sheet \"s\", row 1, column C",
    ]);
}

#[test]
fn the_meta_sheets_commands_hold_for_sheets_with_none() {
    let sheets = [
        ("Meta.csv", "#,SKIPROWS 2,hashComments,RootListPath rows,IDName key\nversion,1.1\nextensions,a;b\n"),
        ("#notes.csv", "\n\nkey\n9"),
        ("a.csv", "junk\n\nkey,#note,x\n1,hidden,2"),
        ("b.csv", "#,headerRows 2\nkey,#kept\nThe key,A remark\n1,3"),
        ("c.csv", "#,ignore\nkey\n8"),
    ];
    let options = UnflattenOptions { metatab_name: Some("Meta".into()), metatab_vertical: true, ..Default::default() };
    let rows = json!([{"key": "1", "x": "2", "#kept": "3"}]);
    assert_eq!(folder(&sheets, &options).package(), json!({"version": "1.1", "extensions": ["a", "b"], "rows": rows}));

    let given = UnflattenOptions { root_list_path: Some("main".into()), id_name: Some("id".into()), ..options };
    assert_eq!(folder(&sheets, &given).package()["main"], json!([{"key": "1", "x": "2"}, {"key": "1", "#kept": "3"}]));
}

#[test]
fn the_meta_sheet_gives_only_its_first_object_and_never_the_list() {
    let options = UnflattenOptions { metatab_name: Some("m".into()), metatab_vertical: true, ..no_schema() };
    let outcome = folder(&[("m.csv", "uri,first,second\nreleases,x,")], &options);
    assert_eq!(outcome.package(), json!({"uri": "first", "releases": []}));
    outcome.assert_warned(&["sheet \"m\", column B: the field \"releases\"", "sheet \"m\", column C: only the first"]);
}
