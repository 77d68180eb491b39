//! How a spreadsheet is read as OCDS.

use std::path::PathBuf;

use serde::Deserialize;

/// The options of [`Decode::Unflatten`](super::Decode::Unflatten), and of `crawl unflatten`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct UnflattenOptions {
    /// Where the types and titles of fields come from.
    pub schema: UnflattenSchema,
    /// Whether headings may be the titles of fields, such as `Awards:0:Value:Amount`.
    pub convert_titles: bool,
    /// The field that groups rows: `ocid` unless given. Empty for none.
    pub root_id: Option<String>,
    /// The field by which rows and items join: `id`, unless this or the Meta sheet names another.
    pub id_name: Option<String>,
    /// The key of the list of objects: `releases`, unless this or the Meta sheet names another.
    pub root_list_path: Option<String>,
    /// The sheet that holds the package's own fields.
    pub metatab_name: Option<String>,
    /// Whether that sheet has its headings in the first column.
    pub metatab_vertical: bool,
    /// The IANA name of the time zone that date cells are in: UTC unless given.
    pub timezone: Option<String>,
    /// The label of the encoding of a CSV file with no byte order mark: detected unless given.
    pub encoding: Option<String>,
}

/// The schema that a spreadsheet's rows follow.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum UnflattenSchema {
    /// The standard's release schema.
    #[default]
    Standard,
    /// A JSON Schema file.
    File(PathBuf),
    /// None: each cell keeps the type that it has.
    None,
}
