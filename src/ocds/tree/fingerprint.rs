//! Compares values by a digest, so that finding one among many takes constant time and 16 bytes.

use xxhash_rust::xxh3::xxh3_128_with_seed as digest;

use super::Json;

/// Seeds that keep values of different types apart.
enum Seed {
    Word,
    Number,
    String,
    Array,
    Member,
}

impl Json<'_> {
    /// A digest that equal values share, whatever the order of members or the spelling of numbers and strings.
    pub fn fingerprint(&self) -> u128 {
        match self {
            Self::Null | Self::Bool(_) => digest(self.spelling().as_bytes(), Seed::Word as u64),
            Self::Number(spelling) => number(spelling),
            Self::String(quoted) => string(&quoted.text()),
            Self::Array(items) => items.iter().fold(1, |earlier, item| pair(earlier, item.fingerprint(), Seed::Array)),
            Self::Object(object) => (object.members().iter())
                .map(|(name, value)| pair(string(name), value.fingerprint(), Seed::Member))
                .fold(0, u128::wrapping_add),
        }
    }
}

fn string(text: &str) -> u128 {
    digest(text.as_bytes(), Seed::String as u64)
}

fn pair(first: u128, second: u128, seed: Seed) -> u128 {
    digest([first.to_le_bytes(), second.to_le_bytes()].as_flattened(), seed as u64)
}

/// Digests the sign, the significant digits and the power of ten.
fn number(spelling: &str) -> u128 {
    let unsigned = spelling.trim_start_matches('-');
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let Ok(exponent) = exponent.parse::<i64>() else { return digest(spelling.as_bytes(), Seed::Number as u64) };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    let from_first = digits.trim_start_matches('0');
    if from_first.is_empty() {
        return digest(b"0", Seed::Number as u64);
    }
    let power = i128::from(exponent) + from_first.len() as i128 - fraction.len() as i128;
    let power_and_sign = (power * 2 + i128::from(spelling.starts_with('-'))).cast_unsigned();
    pair(string(from_first.trim_end_matches('0')), power_and_sign, Seed::Number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_equal_values_share_a_fingerprint() {
        let classes: [&[&str]; 13] = [
            &["150", "150.00", "1.5e2", "15E+1", "0.15e3"],
            &["-150"],
            &["15"],
            &["0", "-0.0", "0e5"],
            &["0.10000000000000000001"],
            &["0.1", "1e-1"],
            &[r#""150""#, r#""\u003150""#],
            &[r#"{"a":1,"b":2}"#, r#"{"b":2,"\u0061":1.0}"#],
            &[r#"{"a":2,"b":1}"#],
            &["[1,2]"],
            &["[2,1]"],
            &["[]"],
            &["{}"],
        ];
        let mut seen = Vec::new();
        for class in classes {
            let prints: Vec<_> = class.iter().map(|text| Json::parse(text).unwrap().fingerprint()).collect();
            assert!(prints.iter().all(|print| *print == prints[0] && !seen.contains(print)), "{class:?}");
            seen.push(prints[0]);
        }
    }
}
