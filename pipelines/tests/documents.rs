use std::sync::Arc;

use super::*;
use crate::model::{Fault, Invalid, Repair, Spool, Stage, Workspace};

#[test]
fn a_package_is_stored_byte_for_byte_less_its_bom() {
    let text = " {\"releases\" : [ null, {\"n\": 1.50E+3} ] }\r\n";
    assert_eq!(packages(&[], format!("\u{FEFF}{text}")).files["a.json"], text);
}

#[test]
fn a_refusal_says_what_came_instead() {
    for (body, words) in [
        ("", "empty"),
        ("<html>", "HTML"),
        (r#"{"releases":[{}"#, "cut short"),
        (r#"{"records":[]}"#, "looks like a record package"),
        (r#"{"ocid":"a"}"#, "looks like a release"),
        (r#"{"status":500,"detail":"busy"}"#, r#""detail": "busy""#),
        ("[]", "root path"),
        ("%PDF-1.7", "a PDF document"),
        ("{\0}\0", "utf-16le"),
    ] {
        for stages in [&[][..], &[Decode::Resize]] {
            assert!(packages(stages, body).refusal().contains(words), "{body}");
        }
    }
    assert!(
        packages(&[root("data.item")], r#"{"rows":[]}"#)
            .refusal()
            .contains(r#"data.item isn't in the JSON; it meets the keys "rows""#)
    );
}

#[test]
fn every_piece_of_a_big_package_has_all_its_metadata() {
    let body = format!(r#"{{"uri":"u","releases":[null,{}],"license":"l"}}"#, releases(0..650));
    let outcome = packages(&[Decode::Resize], &body);
    assert_eq!(outcome.files.len(), 7);
    for piece in 1..=7 {
        let entries = releases(piece * 100 - 100..650.min(piece * 100));
        assert_eq!(
            outcome.files[&format!("a-{piece}.json")],
            format!(r#"{{"uri":"u","releases":[{entries}],"license":"l"}}"#)
        );
    }
    assert!(packages(&[Decode::Resize], &body[..body.len() - 1]).refusal().contains("cut short"));
    assert_eq!(packages(&[Decode::Resize], r#"{"releases":[]}"#), Outcome::default());
}

#[test]
fn packages_are_merged_by_the_hundred_while_their_terms_agree() {
    let many: Vec<_> = (1..101).map(package).collect();
    let others =
        r#"{"publisher":{"a":1,"b":2},"releases":[{"id":"x"}]}, {"releases":[{"id":"y"}],"publisher":{"b":2, "a":1}}"#;
    let outcome = packages(&[root("item")], format!(r#"[{{"uri":"u"}},{},{others},null,{{}}]"#, many.join(",")));
    assert_eq!(outcome.names(), ["a-1.json", "a-2.json", "a-3.json"]);
    assert_eq!(outcome.files["a-1.json"], format!(r#"{{"uri":"u","releases":[{}]}}"#, releases(1..100)));
    assert_eq!(outcome.files["a-2.json"], package(100));
    assert_eq!(outcome.files["a-3.json"], r#"{"publisher":{"a":1,"b":2},"releases":[{"id":"x"},{"id":"y"}]}"#);
    assert_eq!(outcome.warnings, [r#"a.json: the array "releases" is missing from 1 of the packages"#]);
}

#[test]
fn a_broken_item_on_its_own_line_is_set_aside() {
    let broken = r#"{"releases":[{"id":"a "b" c"}]}"#;
    let outcome = packages(&[root("item")], format!("[\n{},\n{broken},\n{},\n7,\n{broken}\n]", package(0), package(1)));
    assert_eq!(outcome.files["a-1.json"], format!(r#"{{"releases":[{}]}}"#, releases(0..2)));
    assert_eq!(outcome.places(), ["item 2", "item 4", "item 5"]);
    assert_eq!(outcome.aside["item 2"].1, format!("{broken},\n").as_bytes());

    assert!(packages(&[root("item")], format!("[{},{broken}]", package(0))).refusal().contains("invalid JSON"));
    assert!(packages(&[root("item")], format!("[\n{},\n{{\"rel", package(0))).refusal().contains("cut short"));
}

#[test]
fn bare_entries_are_wrapped() {
    let outcome = process(
        &stages(Kind::Record, &[root("a.item.b")]),
        "a.json",
        r#"{"a":[{"b":{"ocid":"1"}},{},{"b":{"error":1}}]}"#,
    );
    assert_eq!(outcome.files["a-1.json"], r#"{"version":"1.1","records":[{"ocid":"1"}]}"#);
    assert_eq!((outcome.places(), outcome.warnings.len()), (vec!["item 2"], 1));
    let bare = stages(Kind::Release, &[]);
    assert_eq!(
        process(&bare, "a.zip", r#"{"id":1}"#).files["a.zip.json"],
        r#"{"version":"1.1","releases":[{"id":1}]}"#
    );
    assert!(process(&bare, "a.json", package(0)).refusal().contains("looks like a release package"));
}

#[test]
fn lines_are_numbered_and_stand_alone() {
    let format = Format { invalid: Invalid::Expected, ..format(Kind::ReleasePackage, &[Decode::LineDelimited]) };
    let stages = Stages::new(&format, Limits { max_value: 400, ..limits() }, None).unwrap();
    let body = format!("{}\r\n\n {{\"a\":01}}\n\"{}\"\n\u{FEFF}{}", package(1), "x".repeat(400), package(5));
    let outcome = process(&stages, "a.json", body);
    assert_eq!(outcome.names(), ["a-1.json", "a-5.json"]);
    let [(invalid, bytes), (too_large, none)] = ["line 3", "line 4"].map(|place| &outcome.aside[place]);
    assert_eq!((&*invalid.message, invalid.expected), ("invalid JSON: invalid number at line 3, column 8", true));
    assert_eq!((&bytes[..], none.len()), (&b"{\"a\":01}"[..], 0));
    assert_eq!((too_large.cause, too_large.expected), (Cause::Limit, false));
    assert!(process(&stages, "a.json", "{\n  \"releases\": []\n}").refusal().contains("spread over lines"));
    assert!(process(&stages, "a.json", "<html>\n<body>").refusal().contains("HTML"));
    assert!(process(&stages, "a.json", "{\"error\":1}\n").refusal().contains("error"));
}

#[test]
fn concatenated_values_go_on_after_a_broken_one() {
    let body = [
        package(1).as_bytes(),
        b"{\"releases\":[\"\xE9\"]}",
        package(3).as_bytes(),
        b"{\"a\" 1}\n",
        package(5).as_bytes(),
    ]
    .concat();
    let outcome = packages(&[Decode::Concatenated], body);
    assert_eq!(
        (outcome.names(), outcome.places()),
        (vec!["a-1.json", "a-3.json", "a-5.json"], vec!["value 2", "value 4"])
    );
}

#[test]
fn skip_empty_skips_no_error_message() {
    for stages in [&[Decode::SkipEmpty][..], &[Decode::Resize, Decode::SkipEmpty]] {
        for body in [r#"{"releases":[]}"#, r#"{"uri":"u","releases":null}"#, r#"{"uri":"u"}"#] {
            assert_eq!(packages(stages, body), Outcome::default());
        }
        assert!(packages(stages, r#"{"status":503}"#).refusal().contains("503"));
    }
}

#[test]
fn repairs_touch_only_what_is_broken() {
    let repaired = |repair, release: &str| {
        let stored = packages(&[Decode::Repair(repair)], format!(r#"{{"releases":[{release}]}}"#))
            .files
            .remove("a.json")
            .unwrap();
        stored[r#"{"releases":["#.len()..stored.len() - 2].to_owned()
    };
    assert_eq!(repaired(Repair::NulBytes, "{\"a\0\":\0\"\\u0000\"}"), r#"{"a":"\u0000"}"#);
    assert_eq!(repaired(Repair::ControlCharacters, "{\n\t\"a\":\"\\\"\r\n\t\"}"), "{ \t\"a\":\"\\\"   \"}");
    assert_eq!(
        repaired(Repair::LeadingZeros, r#"[000,-007,00.00,100,1e-05,0e00,"\" 000,"]"#),
        r#"[0,-7,0.00,100,1e-05,0e00,"\" 000,"]"#
    );
    assert_eq!(
        repaired(Repair::OcidFromId, r#"{"id":"a-b-c-d"},{"id":"x","ocid":"y"}"#),
        r#"{"ocid":"a-b-c","id":"a-b-c-d"},{"id":"x","ocid":"y"}"#
    );
}

#[test]
fn an_invalid_byte_fails_only_its_line() {
    let body = b"{\"releases\":[\"\x82\xA0\"]}\n{\"releases\":[\"\xFD\"]}";
    let outcome = packages(&[Decode::Encoding("Shift_JIS".into()), Decode::LineDelimited], body);
    assert_eq!((&*outcome.files["a-1.json"], outcome.places()), (r#"{"releases":["あ"]}"#, vec!["line 2"]));
}

#[test]
fn a_mended_body_is_stored_as_the_original_is() {
    let (utf8, latin1) = (r#"{"releases":["£",000]}"#.as_bytes(), &b"{\"releases\":[\"\xA3\",000]}"[..]);
    let (declared, either) = (Decode::Encoding("latin-1".into()), Decode::Utf8Or("latin1".into()));
    for (encoding, bytes) in [(declared, latin1), (either.clone(), latin1), (either, utf8)] {
        let stages = stages(Kind::ReleasePackage, &[encoding, Decode::Repair(Repair::LeadingZeros)]);
        let mend = |bytes: &[u8]| stages.readable(&on_disk(bytes), &std::env::temp_dir()).unwrap().bytes().unwrap();
        assert_eq!(mend(bytes), "\u{FEFF}{\"releases\":[\"£\",0]}");
        for body in [bytes, &mend(bytes)] {
            assert_eq!(process(&stages, "a.json", body).files["a.json"], r#"{"releases":["£",0]}"#);
        }
        assert_eq!(mend(&gzip(bytes)), gzip(bytes));
    }
}

#[test]
fn a_sample_is_kept_before_the_end_is_read() {
    let unfinished = format!(r#"{{"uri":"u","releases":[{},"#, releases(0..5));
    let sample = |decode: &[Decode], body: &str| {
        let stages = Stages::new(&format(Kind::ReleasePackage, decode), limits(), Some(2)).unwrap();
        Shelf::new(2).take(&stages, "a.json", on_disk(body.as_bytes())).files.into_values().collect::<Vec<_>>()
    };
    let pieces = [0..2, 2..4].map(|ids| format!(r#"{{"uri":"u","releases":[{}]}}"#, releases(ids)));
    assert_eq!(sample(&[], &unfinished), pieces[..1]);
    assert_eq!(sample(&[Decode::Resize], &unfinished), pieces);
    assert_eq!(sample(&[root("item")], &format!("[{unfinished}null]}},")), pieces);
}

#[test]
fn plain_files_are_untouched() {
    let text = "\u{FEFF}PK, and no JSON";
    assert_eq!(process(&stages(Kind::Files, &[]), "a.txt", text).files["a.txt"], text);
}

#[test]
fn a_program_can_add_a_stage() {
    #[derive(Debug)]
    struct Wrap;
    impl Stage for Wrap {
        fn apply(&self, input: Content, _: &dyn Workspace) -> Result<Content, Fault> {
            Ok(input.map(|reader| Ok(br#"{"releases":["#.chain(reader).chain(&b"]}"[..]))))
        }
    }
    assert_eq!(packages(&[Decode::Custom(Arc::new(Wrap))], releases(0..1)).files["a.json"], package(0));
}

#[test]
fn an_impossible_format_is_named() {
    let error = |stages: &[Decode]| Stages::new(&format(Kind::ReleasePackage, stages), limits(), None).unwrap_err();
    assert_eq!(error(&[root("a"), Decode::LineDelimited]), "the stage line_delimited must come before root_path");
    assert!(error(&[Decode::LineDelimited, Decode::Concatenated]).contains("can't be used together"));
    assert!(error(&[Decode::Encoding("klingon".into())]).contains("\"klingon\""));
}

#[tokio::test]
async fn a_broken_download_is_not_invalid_data() {
    let (folder, shelf) = (TempDir::new().unwrap(), Shelf::new(usize::MAX));
    let spool = Spool::new(folder.path().join("download"), 0);
    spool.restart(None).unwrap().write(b"{}\n{\n").unwrap();
    let file = File { name: "a.json".into(), body: spool.arriving().await };
    assert!(matches!(stages(Kind::Release, &[Decode::LineDelimited]).process(file, &shelf), Err(Halt::Io(_))));
    assert_eq!(shelf.outcome.into_inner(), Outcome::default());
}

#[test]
fn a_failed_write_is_not_invalid_data() {
    for (decode, body) in [(&[][..], zip(&[("a", package(0).as_bytes())])), (&[Decode::Resize], package(0).into())] {
        let shelf = Shelf::new(usize::MAX);
        fs::remove_dir(&shelf.folder).unwrap();
        let file = File { name: "a.json".into(), body: body.into() };
        assert!(matches!(stages(Kind::ReleasePackage, decode).process(file, &shelf), Err(Halt::Io(_))));
    }
}
