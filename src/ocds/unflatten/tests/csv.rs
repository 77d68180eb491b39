use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

const CLEAN: &str = "ocid,tender/title,tender/description\no-1,Réfection des écoles,\"Toits; portes\net fenêtres\"\n";

#[test]
fn a_table_gives_one_result_however_it_was_saved() {
    let tabs = CLEAN.replace(',', "\t").replace('\n', "\r\n");
    let saved: [Vec<u8>; 8] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.trim_end().replace(',', ";").into(),
        format!("sep=|\n{}", CLEAN.replace(',', "|")).into(),
        format!("\u{feff}{CLEAN}").into(),
        format!("\n,,\n{CLEAN},,\n  \n , \n").into(),
        CLEAN.replace('o', "o\0").into(),
        format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let tender = json!({"title": "Réfection des écoles", "description": "Toits; portes\net fenêtres"});
    for bytes in saved {
        let outcome = table(&bytes);
        assert_eq!(outcome.releases(), json!([{"ocid": "o-1", "tender": tender}]), "{}", bytes.escape_ascii());
        outcome.assert_warned(&[]);
    }
}

#[test]
fn a_guessed_encoding_is_named_and_a_declared_one_is_obeyed() {
    let (latin, ..) = encoding_rs::WINDOWS_1252.encode(CLEAN);
    let guessed = table(&latin);
    assert_eq!(guessed.text, table(CLEAN).text);
    guessed.assert_warned(&["sheet \"s\": the text isn't UTF-8, and was read as windows-1252"]);

    let declared =
        |label: &str| file("s.csv", &latin, &UnflattenOptions { encoding: Some(label.into()), ..no_schema() });
    declared("latin1").unwrap().assert_warned(&[]);
    assert!(declared("utf-8").unwrap_err().to_string().contains("isn't valid UTF-8 near byte"));
    assert!(matches!(declared("klingon"), Err(UnflattenError::UnknownEncoding(_))));
}

#[test]
fn row_numbers_count_empty_lines_but_not_breaks_in_cells() {
    let outcome = table("ocid,tender/value/amount\n\n\"o\n1\",5\n\n\no-2,many");
    outcome.assert_warned(&["sheet \"s\", row 6, column B (tender/value/amount): \"many\" isn't a number"]);
}

#[test]
fn what_is_no_table_is_refused_with_the_cause() {
    assert!(refusal("s.csv", "a,b\n\n1,\"cut\nshort").contains("a quote opens in row 3"));
    assert!(refusal("s.csv", "\n<!DOCTYPE html><p>Sign in").contains("web page"));
    assert!(refusal("s.xls", b"\xd0\xcf\x11\xe0\xa1\xb1").contains("XLS workbook"));
    assert!(refusal("s.xlsx", "a,b\n1,2").contains("isn't a workbook"));
    assert!(refusal("s.xlsx", b"PK\x03\x04 and no more").contains("damaged"));
}

#[test]
fn a_folders_sheets_are_its_csv_files_in_order_of_name() {
    let sheets = [
        ("a-b.csv", "n\n3"),
        ("a.csv", "n\n2"),
        ("B.CSV", "n\n1"),
        ("c.csv", ""),
        ("._a.csv", "n\n8"),
        ("d.txt", "n\n9"),
    ];
    assert_eq!(folder(&sheets, &no_schema()).releases(), json!([{"n": "1"}, {"n": "2"}, {"n": "3"}]));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..ProptestConfig::default() })]

    #[test]
    fn cells_come_back_as_they_were_written(rows in prop::collection::vec(["[a-c,;\t\"\n ]{1,6}", "[é,\"][a\n ]{0,3}"], 0..8)) {
        let mut writer = ::csv::WriterBuilder::new().quote_style(::csv::QuoteStyle::Always).from_writer(b"sep=,\na,b\n".to_vec());
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let expected: Value = rows.iter().map(|[a, b]| json!({"a": a, "b": b})).collect();
        prop_assert_eq!(file("s.csv", writer.into_inner().unwrap(), &no_schema()).unwrap().releases(), expected);
    }

    #[test]
    fn any_text_gives_json_or_a_refusal(text in "(id|tag|awards|value/amount|[#01/,,;\"\n\n.]){0,40}") {
        if let Ok(outcome) = file("s.csv", &text, &UnflattenOptions::default()) {
            prop_assert!(outcome.releases().is_array());
        }
    }
}
