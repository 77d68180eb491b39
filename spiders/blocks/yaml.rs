//! Listings in YAML, which are read as the JSON that they amount to.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::json;
use crate::model::{ParseError, Response};

const DEEPEST: usize = 100;
/// Aliases may repeat this many times the text's own size, and a little more.
const MOST_REPEATS: usize = 20;

/// The answer with its body as JSON, for [`json`] to read. Every scalar but null is a string, spelt as it was written,
/// so that `007`, `1.10` and `no` stay what they are. Several documents make an array.
pub fn as_json(response: &Response) -> Result<Response, ParseError> {
    let text = response.text()?;
    let value = parse(&text).map_err(|cause| {
        ParseError::retry(format!("expected YAML, but it is invalid ({cause}), in {}", json::beginning(response)))
    })?;
    Ok(Response { body: json::body(&value)?, ..response.clone() })
}

/// A sequence or mapping that hasn't ended: its anchor, and its items, or its keys and values in turn.
type Open = (usize, Vec<Value>);

fn parse(text: &str) -> Result<Value, String> {
    let (mut documents, mut open, mut anchors) = (Vec::new(), Vec::<Open>::new(), HashMap::new());
    let mut room = MOST_REPEATS * (text.len() + (64 << 10));
    let mut spend = |value: &Value| {
        room =
            room.checked_sub(weight(value, 0).ok_or("it is nested too deeply")?).ok_or("its aliases are too many")?;
        Ok::<_, String>(value.clone())
    };
    for event in Parser::new_from_str(text) {
        let (anchor, value) = match event.map_err(|error| error.to_string())?.0 {
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } if open.len() < DEEPEST => {
                open.push((anchor_id, Vec::new()));
                continue;
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => return Err("it is nested too deeply".into()),
            Event::SequenceEnd { .. } => open.pop().map(|(anchor, items)| (anchor, items.into())).unwrap_or_default(),
            Event::MappingEnd { .. } => open.pop().map(|(anchor, items)| (anchor, object(items))).unwrap_or_default(),
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_null = matches!(style, ScalarStyle::Plain { .. })
                    && matches!(&*value, "" | "~" | "null" | "Null" | "NULL");
                (anchor_id, if is_null { Value::Null } else { value.into() })
            }
            Event::Alias { anchor_id, .. } => (0, spend(anchors.get(&anchor_id).ok_or("an alias holds itself")?)?),
            _ => continue,
        };
        if anchor > 0 {
            anchors.insert(anchor, spend(&value)?);
        }
        open.last_mut().map_or(&mut documents, |(_, items)| items).push(value);
    }
    Ok(if documents.len() == 1 {
        documents.remove(0)
    } else if documents.is_empty() {
        "".into()
    } else {
        documents.into()
    })
}

/// The key `<<` brings in the members of other mappings, beneath its own mapping's.
fn object(items: Vec<Value>) -> Value {
    let (mut members, mut items) = (Map::new(), items.into_iter());
    while let Some((key, value)) = items.next().zip(items.next()) {
        members.insert(key.as_str().map_or_else(|| key.to_string(), str::to_owned), value);
    }
    let bases = match members.shift_remove("<<") {
        Some(Value::Array(bases)) => bases,
        base => base.into_iter().collect(),
    };
    for (key, value) in bases.iter().filter_map(Value::as_object).flatten() {
        members.entry(key).or_insert_with(|| value.clone());
    }
    members.into()
}

/// About how many bytes of text a value stands for, unless it is too deep.
fn weight(value: &Value, depth: usize) -> Option<usize> {
    let within = |value| weight(value, depth + 1).filter(|_| depth < DEEPEST);
    let inner = match value {
        Value::Array(items) => items.iter().map(within).sum(),
        Value::Object(members) => members.iter().map(|(key, value)| Some(key.len() + within(value)?)).sum(),
        scalar => Some(scalar.as_str().map_or(0, str::len)),
    };
    Some(inner? + 2)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scalars_keep_their_spelling_and_aliases_are_expanded() {
        let text = "base: &b {country: no, n: 1}\nitems:\n  - {<<: *b, n: 1.10, 7: 007, none: ~, word: 'null'}";
        let item = json!({"n": "1.10", "7": "007", "none": null, "word": "null", "country": "no"});
        assert_eq!(parse(text).unwrap()["items"], json!([item]));
        assert_eq!(parse("a: 1\n---\na: 2").unwrap(), json!([{"a": "1"}, {"a": "2"}]));
    }

    #[test]
    fn aliases_cannot_fill_the_memory() {
        let doubled: String = (1..40).map(|n| format!("k{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        assert_eq!(parse(&format!("k0: &a0 x\n{doubled}")).unwrap_err(), "its aliases are too many");
    }
}
