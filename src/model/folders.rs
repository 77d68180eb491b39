//! The folders in which plain files are stored.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// Levels of folders that keep a great many files apart.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FanOut {
    /// This many levels of 256 folders, by a hash of the name. They fill evenly, however alike the names are.
    Hash(u8),
    /// A level for each of this many first characters of the name, less its extension and padded with zeros.
    Name(u8),
}

impl FanOut {
    /// The most levels that there can be.
    pub const DEEPEST: u8 = 8;

    /// The folders of a file of that name, outermost first.
    ///
    /// ```
    /// use crawl::model::FanOut;
    ///
    /// assert_eq!(FanOut::Name(3).folders("12345.json"), ["1", "2", "3"]);
    /// assert_eq!(FanOut::Name(3).folders("42.json"), ["0", "4", "2"]);
    /// assert_eq!(FanOut::Hash(2).folders("42.json").len(), 2);
    /// ```
    pub fn folders(self, name: &str) -> Vec<String> {
        let depth = usize::from(self.depth().min(Self::DEEPEST));
        match self {
            Self::Hash(_) => xxh3_64(name.as_bytes()).to_be_bytes()[..depth].chunks(1).map(hex::encode).collect(),
            Self::Name(_) => {
                let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
                let folder = |character: char| if character.is_alphanumeric() { character } else { '_' }.to_string();
                format!("{stem:0>depth$}").chars().take(depth).map(folder).collect()
            }
        }
    }

    /// How many levels there are.
    pub fn depth(self) -> u8 {
        let (Self::Hash(depth) | Self::Name(depth)) = self;
        depth
    }
}
