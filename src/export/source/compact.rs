//! Takes the layout out of JSON.

/// Appends a valid JSON object without the white space between its tokens, so that layout can't hide a repeat.
///
/// An object that is on one line, with no space around its first name, is taken to be compact already.
pub(super) fn compact(json: &str, out: &mut String) {
    let bytes = json.as_bytes();
    let is_spaced = bytes.iter().skip_while(|byte| **byte != b':').nth(1) == Some(&b' ') || json.starts_with("{ ");
    if !is_spaced && memchr::memchr2(b'\n', b'\r', bytes).is_none() {
        return out.push_str(json);
    }
    let (mut kept_from, mut at) = (0, 0);
    while let Some(byte) = bytes.get(at) {
        if *byte == b'"' {
            at += 1;
            while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
                at += if *byte == b'\\' { 2 } else { 1 };
            }
            at += 1;
        } else if byte.is_ascii_whitespace() {
            out.push_str(&json[kept_from..at]);
            at += bytes[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            kept_from = at;
        } else {
            at += 1;
        }
    }
    out.push_str(&json[kept_from..]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_compacts_to_the_same_text() {
        let tight = r#"{"a":"é \" \\","b":[1.50,{}]}"#;
        for json in
            [tight, r#"{"a": "é \" \\", "b": [1.50, { }]}"#, "{\r\n\t\"a\" :\"é \\\" \\\\\",\n\"b\":[1.50,{}]\n}"]
        {
            let mut out = String::new();
            compact(json, &mut out);
            assert_eq!(out, tight);
        }
    }
}
