//! Finds spiders by name.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::model::{AnySpider, Spider, did_you_mean};

/// The spiders that can be run, by name.
#[derive(Clone, Default)]
pub struct Registry {
    spiders: BTreeMap<String, Arc<dyn AnySpider>>,
    notices: Vec<String>,
}

impl Registry {
    /// The built-in spiders.
    pub fn builtin() -> Self {
        Self::default()
    }

    /// Adds a spider, in place of any of its name.
    pub fn register(&mut self, spider: impl Spider) {
        self.spiders.insert(spider.description().name.clone(), Arc::new(spider));
    }

    /// Adds the TOML spiders in a folder, which needn't exist.
    pub fn load_folder(&mut self, _folder: &Path) {}

    /// What the user should know about the folders that were loaded.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The spiders' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.spiders.keys().map(String::as_str)
    }

    /// The spider of that name. The error gives the nearest name, or the mistake in the spider's file.
    pub fn get(&self, name: &str) -> Result<Arc<dyn AnySpider>, String> {
        let unknown = || format!("There is no spider {name:?}.{}", did_you_mean(name, self.names()));
        self.spiders.get(name).cloned().ok_or_else(unknown)
    }
}
