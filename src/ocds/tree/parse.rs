//! Builds a tree from text. `serde_json` can't, because it gives a visitor a number's value and not its spelling.

use std::borrow::Cow;

use super::{Json, Object, Quoted};

/// The most levels of objects and lists in a release or record.
const MAX_DEPTH: usize = 256;

/// Why text can't be taken as a release, record or package.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// It isn't JSON.
    #[error("it isn't valid JSON at byte {0}")]
    Syntax(usize),
    /// It is nested too deeply.
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ParseError> {
        let mut parser = Parser { text, at: 0, items: Vec::new(), members: Vec::new() };
        let value = parser.value(0)?;
        if parser.peek().is_some() { Err(parser.error()) } else { Ok(value) }
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    // The contents of the lists and objects still open, so that each is allocated once, at its final size.
    items: Vec<Json<'a>>,
    members: Vec<(Cow<'a, str>, Json<'a>)>,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Json<'a>, ParseError> {
        match self.peek() {
            Some(b'"') => Ok(Json::String(Quoted(self.string()?.0.into()))),
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(ParseError::TooDeep),
            Some(b'{') => {
                let start = self.members.len();
                self.sequence(b'}', |parser| {
                    let member = (parser.name()?, parser.value(depth + 1)?);
                    parser.members.push(member);
                    Ok(())
                })?;
                Ok(Json::Object(Object(self.members.drain(start..).collect())))
            }
            Some(b'[') => {
                let start = self.items.len();
                self.sequence(b']', |parser| parser.value(depth + 1).map(|item| parser.items.push(item)))?;
                Ok(Json::Array(self.items.drain(start..).collect()))
            }
            Some(b'n') => self.word("null", Json::Null),
            Some(b't') => self.word("true", Json::Bool(true)),
            Some(b'f') => self.word("false", Json::Bool(false)),
            _ => self.number(),
        }
    }

    /// Reads from an opening bracket to its `close`.
    fn sequence(&mut self, close: u8, part: impl Fn(&mut Self) -> Result<(), ParseError>) -> Result<(), ParseError> {
        self.at += 1;
        if self.peek() != Some(close) {
            part(self)?;
            while self.peek() == Some(b',') {
                self.at += 1;
                part(self)?;
            }
        }
        self.expect(close)
    }

    /// Reads a member's name and its colon.
    fn name(&mut self) -> Result<Cow<'a, str>, ParseError> {
        self.peek();
        let name = match self.string()? {
            (quoted, false) => quoted[1..quoted.len() - 1].into(),
            (quoted, true) => Quoted(quoted.into()).text().into_owned().into(),
        };
        self.expect(b':').map(|()| name)
    }

    /// Reads a string with its quotes, and says whether it has escapes.
    fn string(&mut self) -> Result<(&'a str, bool), ParseError> {
        let (start, mut escaped) = (self.at, false);
        self.expect(b'"')?;
        loop {
            self.at += plain_length(self.rest());
            match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => self.at += 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => self.at += 6,
                _ => return Err(self.error()),
            }
            escaped = true;
        }
        self.at += 1;
        Ok((&self.text[start..self.at], escaped))
    }

    fn number(&mut self) -> Result<Json<'a>, ParseError> {
        let start = self.at;
        self.skip_one_of(b"-");
        if !self.skip_one_of(b"0") {
            self.digits()?;
        }
        if self.skip_one_of(b".") {
            self.digits()?;
        }
        if self.skip_one_of(b"eE") {
            self.skip_one_of(b"+-");
            self.digits()?;
        }
        Ok(Json::Number(&self.text[start..self.at]))
    }

    fn digits(&mut self) -> Result<(), ParseError> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.error()) } else { Ok(()) }
    }

    fn word(&mut self, word: &str, value: Json<'a>) -> Result<Json<'a>, ParseError> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.error());
        }
        self.at += word.len();
        Ok(value)
    }

    fn expect(&mut self, byte: u8) -> Result<(), ParseError> {
        if self.peek() != Some(byte) {
            return Err(self.error());
        }
        self.at += 1;
        Ok(())
    }

    fn skip_one_of(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|next| bytes.contains(next));
        self.at += usize::from(found);
        found
    }

    /// Skips white space, and gives the byte after it.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    fn error(&self) -> ParseError {
        ParseError::Syntax(self.at)
    }
}

/// How many bytes come before the first quote, backslash or control character. It tests eight at a time.
fn plain_length(bytes: &[u8]) -> usize {
    const EACH_BYTE: u64 = u64::MAX / 255;
    // The lowest bit that this sets is in the first byte that is less than the limit.
    let below = |word: u64, limit: u8| word.wrapping_sub(EACH_BYTE * u64::from(limit)) & !word & (EACH_BYTE << 7);
    let equal = |word: u64, byte: u8| below(word ^ (EACH_BYTE * u64::from(byte)), 1);

    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let special = below(word, b' ') | equal(word, b'"') | equal(word, b'\\');
        if special != 0 {
            return index * 8 + special.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::de::IgnoredAny;
    use serde_json::Value;

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = "(?s).{0,20}";
        let scalar = prop_oneof![Just(Value::Null), any::<i64>().prop_map(Value::from), text.prop_map(Value::from)];
        scalar.prop_recursive(3, 20, 4, move |inner| {
            let members = prop::collection::vec((text, inner.clone()), 0..4).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), members]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn writes_what_it_read_without_the_white_space(value in values()) {
            let indented = format!("{value:#}");
            prop_assert_eq!(Json::parse(&indented).unwrap().spelling().into_owned(), value.to_string());
        }

        #[test]
        fn accepts_only_what_serde_json_accepts(text in r#"([\[\]{},:"\\ 01.eE+\-é\n]|"a"|null|u00e9){0,7}"#) {
            prop_assert_eq!(Json::parse(&text).is_ok(), serde_json::from_str::<IgnoredAny>(&text).is_ok());
        }
    }

    #[test]
    fn numbers_and_strings_keep_their_spelling() {
        let text = r#"[1E5,-0.10,1e9999,123456789012345678901234567890,"\u00e9\/","\ud800",true]"#;
        assert_eq!(Json::parse(text).unwrap().spelling(), text);
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert_eq!(Json::parse(&"[".repeat(1_000_000)).unwrap_err(), ParseError::TooDeep);
    }
}
