//! The walker agrees with serde_json, however its input is cut into reads.
#![no_main]

use std::io::Read;

use crawl::json::{Error, Walker, select_in};
use serde::de::IgnoredAny;

fn is_json(mut walker: Walker) -> bool {
    walker.skip().and_then(|()| walker.end()).is_ok()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let valid = str::from_utf8(bytes).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok());
    assert_eq!(is_json(Walker::in_memory(bytes, u64::MAX)), valid);

    let cut = xxhash_rust::xxh3::xxh3_64(bytes) as usize % (bytes.len() + 1);
    let (head, tail) = bytes.split_at(cut);
    assert_eq!(is_json(Walker::reading(head.chain(tail), u64::MAX)), valid);

    // Wildcards make the walker read the punctuation itself. The byte order mark keeps one in `bytes` from being dropped.
    let body = ["\u{FEFF}".as_bytes(), bytes].concat().into();
    let selected = select_in(&body, u64::MAX, &["/*/*/*", "/0/a"], |found| {
        serde_json::from_str::<IgnoredAny>(found.text).expect("a match is JSON");
        Ok::<_, Error>(())
    });
    assert_eq!(selected.is_ok(), valid);
});
