use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde::de::IgnoredAny;

use super::*;

/// Gives at most that many bytes at each read.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1 as u64).read(buffer)
    }
}

/// Enters `depth` levels of containers, and writes them out again without white space.
fn copy(walker: &mut Walker, depth: u32) -> Result<String, Error> {
    let mut parts = Vec::new();
    Ok(match walker.peek()? {
        Some(b'{') if depth > 0 => {
            let mut members = walker.object()?;
            while let Some(key) = members.next(walker)? {
                parts.push(format!("{}:{}", key.text(), copy(walker, depth - 1)?));
            }
            format!("{{{}}}", parts.join(","))
        }
        Some(b'[') if depth > 0 => {
            let mut items = walker.array()?;
            while items.next(walker)? {
                parts.push(copy(walker, depth - 1)?);
            }
            format!("[{}]", parts.join(","))
        }
        _ => walker.value()?.to_owned(),
    })
}

fn copy_all(mut walker: Walker, depth: u32) -> Result<String, String> {
    copy(&mut walker, depth).and_then(|text| walker.end().map(|()| text)).map_err(|error| error.to_string())
}

fn message(bytes: &[u8]) -> String {
    copy_all(Walker::reading(Trickle(bytes, 1), u64::MAX), 1).unwrap_err()
}

fn document() -> impl Strategy<Value = String> {
    let scalars = ["null", "true", "false", "0", "-12.50e+3", "125", "1E9999", r#""""#, r#""ñ🚌\u00e9\"\\]}""#];
    prop::sample::select(scalars.to_vec()).prop_map(str::to_owned).prop_recursive(3, 12, 4, |inner| {
        let list = |item| {
            (prop::collection::vec(item, 0..4), "[ \n]?,[ \r]?")
                .prop_map(|(all, comma): (Vec<String>, String)| all.join(&comma))
        };
        let member = ("[aé]{0,2}", inner.clone()).prop_map(|(key, value)| format!("\"{key}\" :{value}"));
        prop_oneof![
            list(inner).prop_map(|items| format!("[{items}]")),
            list(member.boxed()).prop_map(|members| format!("{{ {members}}}"))
        ]
    })
}

fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let byte = prop::sample::select(b"{}[],:\"\\0-.e \n\0\xFF".to_vec());
    (document(), any::<prop::sample::Index>(), byte, 0..4).prop_map(|(text, at, byte, harm)| {
        let (at, mut bytes) = (at.index(text.len()), text.into_bytes());
        match harm {
            0 => bytes.truncate(at),
            1 => bytes[at] = byte,
            2 => bytes.insert(at, byte),
            _ => {}
        }
        bytes
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Config::default() })]

    #[test]
    fn agrees_with_serde_json_at_every_cut_of_the_window(bytes in damaged(), depth in 0..4u32) {
        let valid = str::from_utf8(&bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
        let whole = copy_all(Walker::in_memory(&bytes, u64::MAX), depth);
        prop_assert_eq!(whole.is_ok(), valid);
        if let Ok(text) = &whole {
            let dense = |text: &[u8]| text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
            prop_assert_eq!(dense(text.as_bytes()), dense(&bytes));
        }
        for cut in 0..=bytes.len() {
            let (head, tail) = bytes.split_at(cut);
            prop_assert_eq!(&copy_all(Walker::reading(head.chain(tail), u64::MAX), depth), &whole);
        }
        // With so low a limit, `skip` has to enter the containers.
        let mut walker = Walker::reading(Trickle(&bytes, 1), 40);
        let skipped = walker.skip().and_then(|()| walker.end());
        prop_assert_eq!(skipped.is_ok(), valid, "{:?}", skipped);
    }

    #[test]
    fn a_glance_at_either_end_finds_nothing_but_the_top_level_value(before in document(), value in document(), after in document()) {
        let decoy = r#"{"x": ",\"a\":1}", "a": "inner"}"#;
        let text = format!(r#"{{"b": [{decoy}, {before}], "a": {value}, "c": {after}}}"#);
        let without = format!(r#"{{"b": {before}, "c": {decoy}}}"#);
        for cut in 0..=text.len() {
            let (head, tail) = text.as_bytes().split_at(cut);
            for found in [glance::in_head(head.to_vec(), "/a"), glance::in_tail(tail, "/a")].into_iter().flatten() {
                prop_assert_eq!(&found, &value);
            }
            prop_assert_eq!(glance::in_tail(without.as_bytes().get(cut..).unwrap_or_default(), "/a"), None);
        }
    }

    #[test]
    fn a_container_that_ends_early_is_cut_short(text in document()) {
        let text = format!("[{text}]");
        for cut in 1..text.len() {
            prop_assert!(message(&text.as_bytes()[..cut]).contains("cut short"), "{}", cut);
        }
    }
}

#[test]
fn errors_say_what_and_where() {
    assert_eq!(message(b"{\n\"a\": [1,\n  000]}"), "invalid JSON: invalid number at line 3, column 4");
    assert!(message(b"[\n\"caf\xE9\"]").starts_with("the bytes at line 2, column 5 aren't valid text"));
    assert!(message(b"\n<!DOCTYPE html>").contains("HTML"));
    assert!(message(b"{}\n{}").contains("a second value starts at line 2, column 1"));
    assert!(message(b"").contains("empty"));
}

#[test]
fn a_value_past_the_limit_is_refused_before_it_is_all_read() {
    let mut endless = Walker::reading(b"\"".chain(io::repeat(b'x')), 1000);
    assert!(endless.value().unwrap_err().to_string().contains("limits.max_value"));
    assert_eq!(Walker::reading(Trickle(b"1234", 1), 4).value().unwrap(), "1234");
    assert!(matches!(Walker::in_memory(b"12345", 4).value(), Err(Error::TooLarge(4))));
}

#[test]
fn reading_resumes_at_the_next_line_that_starts_an_object() {
    for step in 1..8 {
        let mut walker = Walker::reading(Trickle(b"{\"a\": \"b\"c\",\n\n {\n{\"d\": 1}", step), u64::MAX);
        assert!(walker.capture(|walker| copy(walker, 1)).is_err());
        assert_eq!(io::read_to_string(walker.until_line(b"{")).unwrap(), "{\"a\": \"b\"c\",\n\n {\n");
        assert_eq!(walker.value().unwrap(), "{\"d\": 1}");
    }
}

fn selected(body: &'static str, patterns: &[&str]) -> (Vec<String>, Vec<Container>) {
    let mut texts = Vec::new();
    let selections = select_in(&body.into(), u64::MAX, patterns, |found| {
        texts.push(format!("{} {}", found.pattern, found.text));
        Ok::<_, Error>(())
    });
    (texts, selections.unwrap().iter().map(|selection| selection.container).collect())
}

#[test]
fn select_gives_each_match_of_patterns_that_overlap() {
    let body = "\u{FEFF}{\"a/b\": [{\"n\": 1.0}, {\"\\u006e\": null}, 3], \"c\": {\"x\": 4}}";
    let (texts, _) = selected(body, &["/a~1b/*/n", "/a~1b/0", "/c/*"]);
    assert_eq!(texts, ["1 {\"n\": 1.0}", "0 1.0", "0 null", "2 4"]);
}

#[test]
fn select_tells_absent_null_and_empty_apart() {
    use Container::*;
    let patterns = ["/x/*", "/null/*", "/null/next", "/empty/*/id", "/full/*/id", "/text/*", "/empty/next", "/text"];
    let (_, containers) = selected(r#"{"null": null, "empty": [], "full": [null], "text": "no"}"#, &patterns);
    assert_eq!(containers, [Absent, Null, Null, Empty, Filled, Scalar, Absent, Scalar]);
}

#[test]
fn a_glance_reads_only_the_ends_of_a_large_body() {
    let (link, middle) = (r#""links": {"next": "/2"}"#, "not JSON ".repeat(10_000));
    let next = |text: String| glance(&text.into(), "/links/next").unwrap();
    assert_eq!(next(format!(r#"{{{link}, "releases": [{middle}]}}"#)).as_deref(), Some(r#""/2""#));
    assert_eq!(next(format!(r#"{{"releases": [{middle}], {link}, "uri": ""}}"#)).as_deref(), Some(r#""/2""#));
    assert_eq!(next(format!(r#"{{"releases": [{middle}, {{"id": 1, {link}}}]}}"#)), None);
}
