use super::*;
use crate::pipelines::{Found, read_entries};

fn read(bytes: impl Into<Body>) -> Vec<String> {
    let mut seen = Vec::new();
    let result = read_entries(&bytes.into(), limits(), |found| {
        seen.push(match found {
            Found::Package(package) => format!("{} {} at {}", package.array, package.metadata, package.place),
            Found::Release(entry) => format!("release {} {}", entry.index, entry.text),
            Found::Record(entry) => format!("record {} {}", entry.index, entry.text),
            Found::Other(entry) => format!("other {}", entry.text),
            Found::Unreadable(error) => error.to_string(),
        });
        Ok::<_, io::Error>(())
    });
    result.map(|()| seen).unwrap()
}

#[test]
fn any_layout_is_read_without_being_declared() {
    let mixed = br#"[{"ocid":"a"},null,{"ocid":"b","releases":[]}]
{"broken
{"records":[null,{"ocid":"c"}],"uri":"u"}{"error":1}"#;
    assert_eq!(
        read(zip(&[("m.gz", &gzip(mixed))])),
        [
            r#"release 0 {"ocid":"a"}"#,
            r#"record 0 {"ocid":"b","releases":[]}"#,
            r"m.gz: invalid JSON: control character (\u0000-\u001F) found while parsing a string at line 2, column 8",
            r#"records {"uri":"u"} at m.gz, line 3, column 1"#,
            "other null",
            r#"record 1 {"ocid":"c"}"#,
            r#"other {"error":1}"#,
        ]
    );
}

#[test]
fn a_large_package_has_its_later_metadata_before_its_entries() {
    let large = format!(r#"{{"releases":[{}],"license":"l"}}"#, releases(0..30));
    let seen = read(format!("{large}\n{}\n{large}", &large[..large.len() - 1]));
    assert_eq!(seen.len(), 63);
    assert_eq!(seen[32], r#"releases {"license":"l"} at line 3, column 1"#);
    assert_eq!(seen[62], r#"release 29 {"id":"29"}"#);
}

#[test]
fn the_visitor_can_stop_the_reading() {
    let error = read_entries(&package(0).into(), limits(), |_| Err(io::Error::from(io::ErrorKind::BrokenPipe)));
    assert_eq!(error.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
}

fn stored(text: &str) -> Scratch {
    let mut file = Scratch::new().unwrap();
    file.write_all(text.as_bytes()).map(|()| file).unwrap()
}

fn identities(kind: Kind, text: &str) -> Vec<Vec<u128>> {
    let mut all = Vec::new();
    let mut visit = |identities: &[u128]| {
        all.push(identities.to_vec());
        Ok(())
    };
    stages(kind, &[]).identify(stored(text).path(), &mut visit).unwrap();
    all
}

#[test]
fn a_release_is_known_by_its_content_and_a_record_by_its_releases() {
    let releases = identities(Kind::Release, r#"{"releases":[{"a":"b c"},{ "a" : "b c" },{"a":"bc"}]}"#);
    assert!(releases[0] == releases[1] && releases[0] != releases[2]);
    let text =
        r#"{"records":[{"ocid":"a","releases":[{"id":"1"}]},{"ocid":"a","releases":[{"id":"1","n":2},{"url":"u"}]}]}"#;
    let records = identities(Kind::RecordPackage, text);
    assert_eq!((&records[0][..], records[1].len()), (&records[1][..2], 3));
}

#[test]
fn retain_keeps_the_metadata_and_the_wanted_entries() {
    let (text, mut out) = (format!(r#"{{"uri":"u","releases":[{}],"n":1.0}}"#, releases(0..3)), Vec::new());
    let unwanted = identities(Kind::Release, &package(0));
    let count =
        stages(Kind::Release, &[]).retain(stored(&text).path(), &mut |found| Ok(found != unwanted[0]), &mut out);
    assert_eq!(
        (count.unwrap(), String::from_utf8(out).unwrap()),
        (2, format!(r#"{{"releases":[{}],"uri":"u","n":1.0}}"#, releases(1..3)))
    );
}
