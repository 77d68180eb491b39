//! The spiders that are compiled in: every TOML file under this folder, and every Rust module that declares one.

use std::sync::Arc;

use include_dir::{Dir, DirEntry, include_dir};

use super::definition::Source;
use crate::model::{AnySpider, Description};

static FOLDER: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/spiders");

/// Makes a Rust spider from its description.
pub(super) type Constructor = fn(Description) -> Arc<dyn AnySpider>;

/// A built-in Rust spider, as [`builtin!`] declares it.
pub(super) struct Module {
    pub name: &'static str,
    pub path: &'static str,
    /// Its description, in the TOML of any other spider.
    pub about: &'static str,
    pub new: Constructor,
}

inventory::collect!(Module);

/// Declares a built-in Rust spider: its name, a function from its description to the spider, and that description.
macro_rules! builtin {
    ($name:literal, $new:expr, $about:expr) => {
        inventory::submit! {
            $crate::spiders::builtin::Module {
                name: $name,
                path: file!(),
                about: $about,
                new: |description| std::sync::Arc::new($new(description)),
            }
        }
    };
}
pub(crate) use builtin;

/// Each Rust spider's name, description and constructor.
pub(super) fn modules() -> impl Iterator<Item = (&'static str, Source, Constructor)> {
    inventory::iter::<Module>().map(|module| {
        (module.name, Source { path: module.path.into(), text: module.about.into(), is_builtin: true }, module.new)
    })
}

/// Each TOML file.
pub(super) fn files() -> impl Iterator<Item = Source> {
    let files = FOLDER.dirs().flat_map(Dir::entries).filter_map(DirEntry::as_file);
    files.filter_map(|file| {
        let path = file.path().to_str().filter(|path| path.ends_with(".toml"))?;
        Some(Source { path: path.into(), text: file.contents_utf8()?.into(), is_builtin: true })
    })
}

/// Puts what holds for every built-in spider beneath its own settings: it reads a documented open-data endpoint, at a
/// pace that the publisher is known to take.
pub(super) fn add_settings(description: &mut Description) {
    let politeness = description.settings.entry("politeness").or_insert_with(|| toml::Table::new().into());
    if let Some(politeness) = politeness.as_table_mut() {
        politeness.entry("robots").or_insert("named".into());
        if !description.pace_unknown {
            politeness.entry("max_load").or_insert(0.into());
        }
    }
}
