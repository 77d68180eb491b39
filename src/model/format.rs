//! How a spider's files are decoded, and what they hold.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Keyed, Sighting, Stage, UnflattenOptions};

/// An ordered list of decoding stages, and the kind of data that comes out of them.
///
/// Archives are always opened, a byte order mark is always dropped, and the result is always validated.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Format {
    /// What each value is, once decoded.
    pub kind: Kind,
    /// The version of OCDS, which bare releases and records are packaged under.
    pub ocds_version: OcdsVersion,
    /// The stages, in order.
    pub stages: Vec<Decode>,
    /// What a unit that isn't valid means for this publisher.
    pub invalid: Invalid,
    /// What starts a message about a mistake in the stages: their file and line, if they have one.
    #[serde(skip)]
    pub written_at: String,
}

impl Format {
    /// How what is stored differs from what was published: a sentence for each repair and conversion.
    pub fn changes(&self) -> Vec<String> {
        self.stages.iter().filter_map(Decode::change).collect()
    }
}

/// What a source's values are.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// OCDS release packages.
    #[default]
    ReleasePackage,
    /// OCDS record packages.
    RecordPackage,
    /// Bare OCDS releases, stored in packages.
    Release,
    /// Bare OCDS records, stored in packages.
    Record,
    /// Files of any type, stored as they are and under their own extensions.
    Files,
    /// Records with a key, such as licences, stored as they came in an array called `entries`.
    Keyed(Keyed),
}

impl Kind {
    /// Whether it is releases or records of the standard.
    pub fn is_ocds(&self) -> bool {
        matches!(self, Self::ReleasePackage | Self::RecordPackage | Self::Release | Self::Record)
    }

    /// What its entries are called, in the plural. For OCDS, that is also their key in a package.
    pub fn entries(&self) -> &'static str {
        match self {
            Self::ReleasePackage | Self::Release => "releases",
            Self::RecordPackage | Self::Record => "records",
            Self::Files => "files",
            Self::Keyed(_) => "entries",
        }
    }

    /// Its key, fields and schema, if it is keyed records.
    pub fn keyed(&self) -> Option<&Keyed> {
        if let Self::Keyed(keyed) = self { Some(keyed) } else { None }
    }

    /// Checks the JSON of one stored entry: a keyed record against its mapping and schema, and a release or record for
    /// the `ocid` that identifies it. The error says what is wrong.
    pub fn validate(&self, entry: &str) -> Result<(), String> {
        #[derive(Deserialize)]
        struct Identified {
            ocid: String,
        }
        match self {
            Self::Files => Ok(()),
            Self::Keyed(keyed) => keyed.map(entry, Sighting::ANY).map(drop),
            _ => match serde_json::from_str(entry) {
                Ok(Identified { ocid }) if !ocid.trim().is_empty() => Ok(()),
                _ => Err("it has no ocid".to_owned()),
            },
        }
    }
}

/// A version of OCDS.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum OcdsVersion {
    /// 1.0
    #[serde(rename = "1.0")]
    V1_0,
    /// 1.1
    #[default]
    #[serde(rename = "1.1")]
    V1_1,
}

impl OcdsVersion {
    /// The version as a package states it.
    pub fn number(self) -> &'static str {
        match self {
            Self::V1_0 => "1.0",
            Self::V1_1 => "1.1",
        }
    }
}

/// One decoding stage.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Decode {
    /// Takes only the archive members whose path holds this text.
    Members(String),
    /// The text is in the encoding with this label.
    Encoding(String),
    /// The text is UTF-8 where that is valid, and otherwise in the encoding with this label.
    Utf8Or(String),
    /// Mends a known fault of the publisher's JSON.
    Repair(Repair),
    /// The file is a spreadsheet.
    Unflatten(UnflattenOptions),
    /// There is a value on each line.
    LineDelimited,
    /// Values follow each other.
    Concatenated,
    /// The data is at this dotted path, in which `item` stands for each item of an array.
    RootPath(String),
    /// A package is big, and is stored as packages of 100 entries.
    Resize,
    /// A package whose array is empty or absent isn't stored, and is no failure.
    SkipEmpty,
    /// The same, for a source that always gives the array, so that a package without one is a failure.
    SkipEmptyArray,
    /// A program's own stage.
    #[serde(skip)]
    Custom(Arc<dyn Stage>),
}

impl Decode {
    fn change(&self) -> Option<String> {
        Some(match self {
            Self::Members(text) => format!("Only the archive members whose path holds {text:?} are stored."),
            Self::Encoding(label) => format!("Text is converted from {label} to UTF-8."),
            Self::Utf8Or(label) => format!("A file that isn't valid UTF-8 is converted from {label}."),
            Self::Repair(repair) => repair.change().to_owned(),
            Self::Unflatten(_) => "Spreadsheets are converted to JSON.".to_owned(),
            Self::RootPath(path) if path.split('.').any(|step| step != "item") => {
                format!("Only the data at {path} is stored.")
            }
            Self::Resize => "A big package is stored as packages of 100 entries.".to_owned(),
            Self::SkipEmpty | Self::SkipEmptyArray => "A package with no entries isn't stored.".to_owned(),
            Self::Custom(stage) => return stage.change(),
            Self::LineDelimited | Self::Concatenated | Self::RootPath(_) => return None,
        })
    }
}

/// A change to what was published, which `show` states.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Repair {
    /// Removes raw NUL bytes.
    NulBytes,
    /// Replaces each line feed, and any other raw control character inside a string, with a space.
    ControlCharacters,
    /// Removes the leading zeros of numbers, such as `000`.
    LeadingZeros,
    /// Gives a release with no `ocid` its `id`, up to the third hyphen.
    OcidFromId,
}

impl Repair {
    fn change(self) -> &'static str {
        match self {
            Self::NulBytes => "Raw NUL bytes are removed.",
            Self::ControlCharacters => "Line feeds, and other raw control characters inside strings, become spaces.",
            Self::LeadingZeros => "Numbers lose their leading zeros: 000 becomes 0.",
            Self::OcidFromId => "A release with no ocid is given its id, up to the third hyphen.",
        }
    }
}

/// What a unit that isn't valid means. Either way it is set aside with its bytes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Invalid {
    /// A failure. A whole response is first asked for again.
    #[default]
    Retry,
    /// A failure, which asking again wouldn't mend.
    Fail,
    /// A known habit of the publisher: counted, without changing the exit status.
    Expected,
    /// The same, but only for a member or line. A whole response, such as an archive that is cut short, is retried.
    ExpectedParts,
}
