//! Prints the table of the standard's fields, from a folder that holds one version's four schema files.
//!
//! ```sh
//! cargo run --example field_table -- standard/schema > fields.tsv && mv fields.tsv src/ocds/schema/fields-1.1.tsv
//! ```

use std::path::PathBuf;

use anyhow::{Context, Result};
use crawl::ocds::schema::table::{self, Document};

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).context("name a folder of schemas")?);
    let mut schemas = Vec::new();
    for document in Document::ALL {
        let path = folder.join(document.file_name());
        let bytes = std::fs::read(&path).with_context(|| format!("can't read {}", path.display()))?;
        schemas.push((document, serde_json::from_slice(&bytes)?));
    }
    print!("{}", table::generate(&schemas)?);
    Ok(())
}
