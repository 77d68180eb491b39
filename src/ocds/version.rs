//! The versions of the standard.

use std::fmt;
use std::str::FromStr;

pub use crate::model::OcdsVersion as Version;

impl Version {
    /// The version of a package, from its `version` field. That field came with 1.1, so a package without it is 1.0.
    pub fn of_package(declared: Option<&str>) -> Self {
        if declared.is_none_or(|version| version.starts_with("1.0")) { Self::V1_0 } else { Self::V1_1 }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
        })
    }
}

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::V1_0, Self::V1_1].into_iter().find(|version| version.to_string() == text).ok_or("expected 1.0 or 1.1")
    }
}
