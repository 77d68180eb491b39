//! Reads the start of some JSON, faults and all, for its shape alone.

use serde_json::Value;

/// The values in the start of a file, and what had to be mended to read them.
#[derive(Debug, Default)]
pub(super) struct Rough {
    pub values: Vec<Value>,
    /// The stage that parts the values, if there are several.
    pub split: Option<&'static str>,
    /// The repairs that it needs, by their names in a spider.
    pub repairs: Vec<&'static str>,
    pub is_utf8: bool,
    /// Whether it ends within a value.
    pub is_cut: bool,
}

/// More values than this say nothing new.
const MOST_VALUES: usize = 20;

impl Rough {
    /// `None` if it isn't JSON objects or arrays.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        bytes.trim_ascii_start().first().filter(|first| matches!(first, b'{' | b'['))?;
        // A character that is cut short at the end is no fault.
        let is_utf8 = str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true);
        let mut rough = Self { is_utf8, ..Self::default() };
        let text = rough.mend(&String::from_utf8_lossy(bytes));
        let mut stream = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
        let (mut start, mut are_lines) = (0, true);
        while let Some(Ok(value)) = stream.next().filter(|_| rough.values.len() < MOST_VALUES) {
            let written = &text[std::mem::replace(&mut start, stream.byte_offset())..start];
            let (gap, written) = written.split_at(written.len() - written.trim_start().len());
            are_lines &= !written.contains('\n') && (rough.values.is_empty() || gap.contains('\n'));
            rough.values.push(value);
        }
        rough.split = (rough.values.len() > 1).then_some(if are_lines { "line_delimited" } else { "concatenated" });
        (!rough.values.is_empty()).then_some(rough)
    }

    /// Valid JSON of the same shape. Text that is cut short ends at its last comma.
    fn mend(&mut self, text: &str) -> String {
        let (mut out, mut open) = (String::with_capacity(text.len()), Vec::new());
        let (mut quoted, mut escaped, mut cut) = (false, false, (0, Vec::new()));
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '\0' => {
                    self.needs("nul_bytes");
                    continue;
                }
                ..' ' if quoted => {
                    self.needs("control_characters");
                    out.push(' ');
                    continue;
                }
                _ if quoted => (quoted, escaped) = (escaped || letter != '"', !escaped && letter == '\\'),
                '"' => quoted = true,
                '{' => open.push('}'),
                '[' => open.push(']'),
                '}' | ']' => _ = open.pop(),
                ',' => {
                    cut.0 = out.len();
                    cut.1.clone_from(&open);
                }
                '0'..='9' => {
                    let rest = std::iter::from_fn(|| letters.next_if(|next| "0123456789.eE+-".contains(*next)));
                    out += self.number(&[letter].into_iter().chain(rest).collect::<String>());
                    continue;
                }
                _ => {}
            }
            out.push(letter);
        }
        self.is_cut = !open.is_empty();
        if self.is_cut {
            out.truncate(cut.0);
            out.extend(cut.1.iter().rev());
        }
        out
    }

    fn number<'a>(&mut self, digits: &'a str) -> &'a str {
        if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            self.needs("leading_zeros");
        }
        // One that overflows is valid, but can't be held.
        if digits.parse::<serde_json::Number>().is_ok() { digits } else { "0" }
    }

    fn needs(&mut self, repair: &'static str) {
        if !self.repairs.contains(&repair) {
            self.repairs.push(repair);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn it_names_each_fault_that_it_reads_past() {
        let rough = Rough::read(b"{\"a\":\"x\ny\xF1\",\0\"b\":007,\"c\":1e999}").unwrap();
        assert_eq!(rough.values, [json!({"a": "x y\u{FFFD}", "b": 0, "c": 0})]);
        assert_eq!(rough.repairs, ["control_characters", "nul_bytes", "leading_zeros"]);
        assert!(!rough.is_utf8);
    }

    #[test]
    fn it_tells_lines_from_values_that_only_follow_each_other() {
        let split = |text: &str| Rough::read(text.as_bytes()).unwrap().split;
        assert_eq!(split("{}\r\n{}\n"), Some("line_delimited"));
        assert_eq!([split("{}{}"), split("{\n}\n{}")], [Some("concatenated"); 2]);
        assert_eq!(split("{\n}\n"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_file_cut_anywhere_keeps_what_came_before(text in "[ -~ñ]{0,12}", end in 0..200_usize) {
            let whole = json!({"first": 1, "rest": [{"a": text, "b": [text, 1.5]}, null]}).to_string();
            let rough = Rough::read(&whole.as_bytes()[..(end + 11).min(whole.len())]).unwrap();
            prop_assert_eq!(&rough.values[0]["first"], 1);
            prop_assert!(rough.is_utf8 && rough.repairs.is_empty());
        }

        #[test]
        fn no_text_panics(text in r#"\[[\[\]{}",:\\0-9e\nñ ]{0,30}"#) {
            Rough::read(text.as_bytes());
        }
    }
}
