use serde_json::{Value, json};

use super::*;
use crate::ocds::input::packages;

fn upgraded(release: Value) -> (Value, Vec<String>) {
    let Upgraded { json, warnings } = upgrade_entry(&release.to_string(), List::Releases).unwrap();
    (serde_json::from_str(&json).unwrap(), warnings)
}

#[test]
fn an_organization_in_two_roles_becomes_one_party() {
    let acme = json!({"name": "Acme Inc.", "identifier": {"id": 1}, "address": null});
    let (release, warnings) = upgraded(json!({"tender": {"tenderers": [acme]}, "awards": [{"suppliers": [acme]}]}));
    let reference = json!({"id": "3c9756cf8983b14066a034079aa7aae4", "name": "Acme Inc."});
    let mut party = acme;
    party["id"] = reference["id"].clone();
    party["roles"] = json!(["tenderer", "supplier"]);
    let expected =
        json!({"tender": {"tenderers": [reference]}, "awards": [{"suppliers": [reference]}], "parties": [party]});
    assert_eq!((release, warnings), (expected, vec![]));
}

#[test]
fn a_party_that_is_there_stays_and_what_is_lost_is_named() {
    let party = json!({"id": "1", "name": "First", "roles": "payer"});
    let (release, warnings) = upgraded(json!({"ocid": "a", "parties": [party], "buyer": {"id": "1", "details": 2}}));
    assert_eq!(release["parties"], json!([{"id": "1", "name": "First", "roles": ["payer", "buyer"]}]));
    assert!(warnings[0].starts_with("a: ") && warnings[0].ends_with("details"), "{warnings:?}");
}

#[test]
fn an_amendment_joins_the_list_once() {
    let stages =
        json!([{"amendment": {"a": 1}}, {"amendment": {"a": 1}, "amendments": [{"a": 1}]}, {"amendment": null}]);
    let expected = json!([{"amendments": [{"a": 1}]}, {"amendments": [{"a": 1}]}, {}]);
    assert_eq!(upgraded(json!({"awards": stages})).0, json!({"awards": expected}));
}

#[test]
fn a_transaction_gets_a_value_and_parties() {
    let transactions = json!([{"amount": {"amount": 1}, "providerOrganization": {"legalName": "Bank"}}, {"id": 2}]);
    let (release, _) = upgraded(json!({"contracts": [{"implementation": {"transactions": transactions}}]}));
    let party = &release["parties"][0];
    assert_eq!((&party["identifier"], &party["roles"]), (&json!({"legalName": "Bank"}), &json!(["payer"])));
    assert_eq!(
        release["contracts"][0]["implementation"]["transactions"],
        json!([{"value": {"amount": 1}, "payer": {"id": party["id"], "name": "Bank"}}, {"id": 2}])
    );
}

#[test]
fn fields_of_the_wrong_shape_are_kept_with_a_warning() {
    for release in [
        json!({"buyer": "Ministry"}),
        json!({"buyer": {"name": "Ministry"}, "parties": {"id": 1}}),
        json!({"awards": [{"suppliers": {"name": "Acme"}}]}),
        json!({"tender": {"amendment": {"a": 1}, "amendments": "none"}}),
    ] {
        let (after, warnings) = upgraded(release.clone());
        assert_eq!((after, warnings.len()), (release, 1));
    }
}

#[test]
fn each_package_is_a_line_and_only_1_0_changes() {
    let (old, new) = (json!({"tender": {"amendment": 1}}), json!({"tender": {"amendments": [1]}}));
    let record = |release| json!({"releases": [release], "compiledRelease": release, "versionedRelease": old});
    let current = json!({"version": "1.1", "releases": [old, old]});
    let input = vec![json!({"records": [record(&old)], "uri": "u"}), current.clone(), json!({"releases": []})];

    let mut out = Vec::new();
    let outcome = upgrade(packages(input), &mut out, |warning| panic!("{warning}")).unwrap();
    let lines: Vec<Value> = str::from_utf8(&out).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let records = json!({"version": "1.1", "records": [record(&new)], "uri": "u"});
    assert_eq!(lines, [records, current, json!({"version": "1.1", "releases": []})]);
    assert_eq!(outcome, Outcome { upgraded: 1, current: 2, failed: 0 });
}
