use super::*;

const LICENCE: &str = r#"
    key = "licence_number"
    schema = "simple_licence"
    fields.licence_number = "/id"
    fields.company_name = "/holder/names/0"
    fields.company_jurisdiction.value = "Freedonia"
    fields.status = { at = "state", values = { A = "active" } }
    fields.start_date = "/since"
    fields.retrieved_at = "/fetched"
"#;

fn keyed(toml: &str) -> Keyed {
    toml::from_str(toml).unwrap()
}

fn mapped(toml: &str, raw: &str) -> Result<String, String> {
    keyed(toml).map(raw, Sighting::ANY).map(|record| record.unwrap().to_json())
}

#[test]
fn a_licence_is_mapped_converted_and_given_its_sighting() {
    let raw = r#"{"id": 7, "holder": {"names": [" Made Up Ltd "]}, "state": "A", "since": "31 Jan 2020", "other": 1}"#;
    let expected = serde_json::json!({
        "licence_number": "7", "company_name": "Made Up Ltd", "company_jurisdiction": "Freedonia", "status": "active",
        "start_date": "2020-01-31", "source_url": "https://example.com/", "sample_date": "2000-01-01",
    });
    assert_eq!(mapped(LICENCE, raw).unwrap().parse::<Value>().unwrap(), expected);
}

#[test]
fn a_bad_record_says_what_is_wrong() {
    for (raw, cause) in [
        (r#"{"id": 7, "holder": {"names": [" "]}}"#, "company_name"),
        (r#"{"id": 7, "holder": {"names": ["a"]}, "since": "01/02/2020"}"#, "start_date: \"01/02/2020\" isn't clearly"),
        (r#"{"error": "down"}"#, "no single value for its key, licence_number; its members are [\"error\"]"),
        ("[1]", "a JSON object"),
    ] {
        let error = mapped(LICENCE, raw).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn numbers_keep_their_spelling_and_a_time_keeps_its_own_day() {
    let raw = r#"{"end_date": "2020-01-01T00:30:00+09:00", "fee": 1.10, "id": 123456789012345678901234567890}"#;
    let expected = r#"{"end_date":"2020-01-01","fee":1.10,"id":123456789012345678901234567890}"#;
    assert_eq!(mapped("key = 'id'", raw).unwrap(), expected);
}

#[test]
fn a_statement_leaves_out_observation_dates_and_unmapped_members() {
    let statement = |rest: &str| {
        let raw = format!(r#"{{"id":1,"holder":{{"names":["a"]}},{rest}}}"#);
        keyed(LICENCE).map(&raw, Sighting::ANY).unwrap().unwrap().digest()
    };
    assert_eq!(statement(r#""fetched":"2020-01-01","views":1"#), statement(r#""fetched":"2021-01-01","views":2"#));
    assert_ne!(statement(r#""state":"A""#), statement(r#""state":"B""#));
}

#[test]
fn the_parts_of_a_key_never_run_together() {
    let key = keyed("key = ['a', 'b']").key(r#"{"a": "x|%7C", "b": "y"}"#).unwrap();
    assert_eq!(Keyed::key_parts(&key, 2).unwrap(), ["x|%7C", "y"]);
}

#[test]
fn a_name_matches_in_any_case_but_a_pointer_does_not() {
    let toml = "key = 'id'\nfields = { id = 'Id', fee = '/Fee' }";
    assert_eq!(mapped(toml, r#"{"ID ": 1, "FEE": 2}"#).unwrap(), r#"{"id":1}"#);
}

#[test]
fn a_mapping_can_skip_a_record() {
    assert_eq!(keyed("key = 'id'\nskip.id = '^test'").map(r#"{"id": "test-1"}"#, Sighting::ANY), Ok(None));
}

#[test]
fn a_mistake_in_a_mapping_is_refused_with_the_nearest_name() {
    let mistake = |from, to| toml::from_str::<Keyed>(&LICENCE.replace(from, to)).unwrap_err().to_string();
    assert!(mistake("fields.status", "fields.statuss").contains("no field \"statuss\". Did you mean"));
    assert!(mistake("key = \"licence_number", "key = \"number").contains("no field \"number\""));
}
