use super::*;
use crate::model::UnflattenOptions;

/// Made up, with two releases on two sheets.
const WORKBOOK: &[u8] = include_bytes!("../../tests/fixtures/unflatten/tenders.xlsx");

fn unflatten() -> Decode {
    Decode::Unflatten(UnflattenOptions::default())
}

#[test]
fn a_workbook_is_stored_as_a_package() {
    let outcome = process(&stages(Kind::ReleasePackage, &[unflatten()]), "2024.xlsx", WORKBOOK);
    assert_eq!(outcome.names(), ["2024.json"]);
    let package: serde_json::Value = serde_json::from_str(&outcome.files["2024.json"]).unwrap();
    assert_eq!(package["releases"][0]["tender"]["items"][1]["quantity"], 1500);
}

#[test]
fn each_spreadsheet_in_an_archive_stands_alone() {
    let table = gzip(b"ocid,tender/value/amount\no-1,many");
    let archive = zip(&[
        ("a.xlsx", WORKBOOK),
        ("b.csv.gz", &table),
        ("README", b"Tenders\nof 2024"),
        ("c.xlsx", &WORKBOOK[..900]),
    ]);
    let outcome = process(&stages(Kind::ReleasePackage, &[unflatten()]), "all.zip", archive);
    assert_eq!(outcome.names(), ["all-a.json", "all-b.json"]);
    assert_eq!(outcome.places(), ["README", "c.xlsx"]);
    assert!(outcome.warnings.iter().any(|warning| warning.starts_with("b.csv.gz: sheet \"CSV\", row 2, column B")));
}

#[test]
fn a_declared_encoding_applies_to_csv_and_spares_workbooks() {
    let decode = [Decode::Encoding("latin-1".into()), unflatten()];
    assert!(packages(&decode, b"ocid,tender/title\no-1,\xe9cole").files["a.json"].contains("école"));
    assert!(packages(&decode, WORKBOOK).files["a.json"].contains("Réparation"));
}

#[test]
fn a_response_that_is_no_table_is_rejected() {
    assert!(packages(&[unflatten()], "<html>Sign in</html>").refusal().contains("web page"));
    assert!(packages(&[unflatten()], "Service unavailable").refusal().contains("no heading"));
    assert!(packages(&[unflatten()], "").refusal().contains("no heading"));
}

#[test]
fn the_workbooks_in_an_archive_share_its_limit() {
    let size = ::zip::ZipArchive::new(io::Cursor::new(WORKBOOK)).unwrap().decompressed_size().unwrap() as u64;
    let limits = Limits { max_expanded: 3 * WORKBOOK.len() as u64 + 2 * size, ..limits() };
    let stages = Stages::new(&format(Kind::ReleasePackage, &[unflatten()]), limits, Some(100)).unwrap();
    let outcome = process(&stages, "all.zip", zip(&[("a.xlsx", WORKBOOK), ("b.xlsx", WORKBOOK), ("c.xlsx", WORKBOOK)]));
    assert_eq!(outcome.rejected.unwrap().cause, Cause::Limit);
}

#[test]
fn options_that_cannot_work_are_refused_before_the_crawl() {
    let refusal = |kind, stage| Stages::new(&format(kind, &[stage]), limits(), None).unwrap_err();
    let options = UnflattenOptions { timezone: Some("Mars/Olympus".into()), ..UnflattenOptions::default() };
    assert!(refusal(Kind::ReleasePackage, Decode::Unflatten(options)).contains("isn't a time zone"));
    assert!(refusal(Kind::Release, unflatten()).contains("makes release packages"));
}
