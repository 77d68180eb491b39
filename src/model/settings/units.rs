//! Reads durations, sizes and percentages as people write them.

use std::time::Duration;

use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Reads a duration such as `50ms`, `1.5s` or `2h`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text.trim()).ok());
    // Longer ones would overflow the clock that they are added to.
    parsed.map(|time| time.min(CENTURY)).ok_or_else(|| format!("{text:?} isn't a duration, such as 50ms, 2s or 1h"))
}

/// Deserialises what [`parse_duration`] reads.
pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&scalar(input)?).map_err(D::Error::custom)
}

/// Deserialises a size such as `10MB`. A bare number is bytes.
pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let text = scalar(input)?;
    let parsed = text.trim().parse::<ByteSize>().map(|size| size.0);
    parsed.map_err(|_| D::Error::custom(format!("{text:?} isn't a size, such as 500kB or 10MB")))
}

pub(super) fn percentage<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let text = scalar(input)?;
    let parsed =
        text.trim().trim_end_matches('%').parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0);
    parsed.ok_or_else(|| D::Error::custom(format!("{text:?} isn't a percentage, such as 50")))
}

fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    Ok(match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    })
}
