use std::fmt::Write;

use serde_json::json;

use super::*;

#[test]
fn objects_come_by_group_and_those_without_an_id_last() {
    let outcome = table("ocid,id,language\nb,,1\na,1,2\nb,2,3\n,1,4\nb,1,5\nb,,1\nb,2,3");
    let expected = json!([
        {"ocid": "b", "id": "2", "language": "3"},
        {"ocid": "b", "id": "1", "language": "5"},
        {"ocid": "b", "language": "1"},
        {"ocid": "b", "language": "1"},
        {"ocid": "a", "id": "1", "language": "2"},
        {"id": "1", "language": "4"},
    ]);
    assert_eq!(outcome.releases(), expected);
    outcome.assert_warned(&["sheet \"s\", row 2: the row has no id", "sheet \"s\", row 7: the row has no id"]);
}

#[test]
fn items_join_by_id_within_a_row_and_across_sheets() {
    let sheets = [
        ("a.csv", "id,awards/9/id,awards/9/title,awards/2/id,awards/2/status,awards/title\n1,x,Nine,x,active,Bare"),
        ("b.csv", "id,awards/0/id,awards/0/items/0/id\n1,y,i\n1,x,j"),
    ];
    let awards = json!([
        {"id": "x", "status": "active", "title": "Nine", "items": [{"id": "j"}]},
        {"id": "y", "items": [{"id": "i"}]},
        {"title": "Bare"},
    ]);
    assert_eq!(folder(&sheets, &UnflattenOptions::default()).releases(), json!([{"id": "1", "awards": awards}]));
}

#[test]
fn the_first_value_or_shape_stays_with_a_warning() {
    let outcome = table("id,tag,tender/value/amount,x,x/y\n1,award,1.50,a,b\n1,tender,1.5,,c");
    assert_eq!(
        outcome.releases(),
        json!([{"id": "1", "tag": ["award"], "tender": {"value": {"amount": 1.5}}, "x": "a"}])
    );
    outcome.assert_warned(&[
        r#"sheet "s", row 2, column E (x/y): "b" is left out, since an earlier cell made this field "a""#,
        r#"sheet "s", row 3, column B (tag): ["tender"] is left out"#,
        r#"sheet "s", row 3, column E (x/y): {"y":"c"} is left out"#,
    ]);
}

#[test]
fn rows_join_across_a_table_too_large_for_memory() {
    const RELEASES: usize = 300;
    let padding = "x".repeat(30_000);
    let mut text = String::from("id,items/0/id,items/0/text\n");
    for row in 0..2 * RELEASES {
        writeln!(text, "{},{},{padding}", row % RELEASES, row / RELEASES).unwrap();
    }
    let options = UnflattenOptions { encoding: Some("utf-8".into()), ..no_schema() };
    let items = json!([{"id": "0", "text": padding}, {"id": "1", "text": padding}]);
    let expected: Value = (0..RELEASES).map(|id| json!({"id": id.to_string(), "items": items})).collect();
    assert!(file("s.csv", text, &options).unwrap().releases() == expected);
}

#[test]
fn an_observer_can_stop_the_work() {
    struct Impatient;
    impl Observer for Impatient {
        fn warn(&self, _: Warning) {}
        fn advance(&self, _: Progress) -> ControlFlow<()> {
            ControlFlow::Break(())
        }
    }
    let unflattener = Unflattener::new(&no_schema(), Version::V1_1, Settings::default().limits).unwrap();
    let source = Source::Body { name: "s.csv", body: &Body::from("id\n1") };
    assert!(matches!(unflattener.unflatten(source, &mut Vec::new(), &Impatient), Err(UnflattenError::Stopped)));
}
