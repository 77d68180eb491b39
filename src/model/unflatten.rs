//! How a spreadsheet is read as OCDS.

use serde::Deserialize;

/// The options of [`Decode::Unflatten`](super::Decode::Unflatten).
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct UnflattenOptions {
    /// The sheet that holds the package's own fields.
    pub metatab_name: Option<String>,
    /// Whether that sheet has its headings in the first column.
    pub metatab_vertical: bool,
}
