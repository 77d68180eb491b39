//! Finds spiders by name. A spider's file is parsed only when that spider is asked for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::builtin::{self, Constructor};
use super::definition::{Definition, Source};
use crate::model::{AnySpider, Description, Spider, did_you_mean};

/// The folder of definitions that are shared by spiders, and aren't spiders themselves.
const SHARED: &str = "platforms";
/// How many folders deep users' files are looked for, which also ends a loop of links.
const DEEPEST: usize = 4;

#[derive(Clone)]
enum Entry {
    Toml(Source),
    Rust(Source, Constructor),
    Ready(Arc<dyn AnySpider>),
    /// A user's file that can't be read, and why.
    Unreadable(String),
}

/// The spiders that can be run, by name.
#[derive(Clone, Default)]
pub struct Registry {
    spiders: BTreeMap<String, Entry>,
    shared: BTreeMap<String, Source>,
    /// Every built-in TOML file, even one that a user has replaced.
    originals: BTreeMap<String, Source>,
    notices: Vec<String>,
}

impl Registry {
    /// The built-in spiders.
    pub fn builtin() -> Self {
        let mut registry = Self::default();
        for source in builtin::files() {
            let path = Path::new(&*source.path);
            let name = name_of(path);
            if is_shared(path) {
                registry.shared.insert(name.clone(), source.clone());
            } else {
                registry.spiders.insert(name.clone(), Entry::Toml(source.clone()));
            }
            registry.originals.insert(name, source);
        }
        registry.spiders.extend(builtin::modules().map(|(name, about, new)| (name.into(), Entry::Rust(about, new))));
        registry
    }

    /// Adds a spider, in place of any of its name.
    pub fn register(&mut self, spider: impl Spider) {
        self.spiders.insert(spider.description().name.clone(), Entry::Ready(Arc::new(spider)));
    }

    /// Adds the spider that `new` makes from a description, which is in the TOML of any other spider.
    pub fn define<S: Spider>(&mut self, name: &str, about: &str, new: impl Fn(Description) -> S) -> Result<(), String> {
        let source = Source { path: name.to_owned().into(), text: about.to_owned().into(), is_builtin: false };
        let (_, description) = self.read(name, &source)?;
        self.register(new(description));
        Ok(())
    }

    /// Adds the TOML spiders in a folder and its subfolders, each named after its file. The folder needn't exist.
    ///
    /// A mistake in one becomes a [notice](Self::notices), and the error of [`get`](Self::get) for that spider alone.
    pub fn load_folder(&mut self, folder: &Path) {
        let mut paths = Vec::new();
        self.find_files(folder, DEEPEST, &mut paths);
        paths.sort();
        let mut added = BTreeMap::new();
        for path in paths {
            let name = name_of(&path);
            match added.get(&name) {
                Some(first) => self.notices.push(format!("{} is ignored: {first} has its name.", path.display())),
                None if self.add_file(&name, &path) => drop(added.insert(name, path.display().to_string())),
                None => {}
            }
        }
        let mistakes: Vec<_> = added.keys().filter_map(|name| self.get(name).err()).collect();
        self.notices.extend(mistakes);
    }

    /// The user's file that holds the spider of that name, if one does.
    pub fn path(&self, name: &str) -> Option<&Path> {
        match self.spiders.get(name)? {
            Entry::Toml(source) if !source.is_builtin => Some(Path::new(&*source.path)),
            _ => None,
        }
    }

    /// What the user should know about the folders that were loaded: mistakes, and built-in spiders replaced.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The spiders' names, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.spiders.keys().map(String::as_str)
    }

    /// The spider of that name. The error gives the nearest name, or the mistake in the spider's file.
    pub fn get(&self, name: &str) -> Result<Arc<dyn AnySpider>, String> {
        match self.entry(name)? {
            Entry::Toml(source) => {
                let (definition, description) = self.read(name, source)?;
                Ok(Arc::new(definition.chain(description)?))
            }
            Entry::Rust(source, new) => Ok(new(self.read(name, source)?.1)),
            Entry::Ready(spider) => Ok(spider.clone()),
            Entry::Unreadable(cause) => Err(cause.clone()),
        }
    }

    /// What the spider of that name says about itself. For a built-in one, that is quicker than [`get`](Self::get).
    pub fn describe(&self, name: &str) -> Result<Description, String> {
        match self.entry(name)? {
            Entry::Toml(source) if source.is_builtin => Ok(self.read(name, source)?.1),
            _ => Ok(self.get(name)?.describe().clone()),
        }
    }

    fn entry(&self, name: &str) -> Result<&Entry, String> {
        let hint = || did_you_mean(name, self.names());
        self.spiders
            .get(name)
            .ok_or_else(|| format!("There is no spider {name:?}.{} `crawl list` has them all.", hint()))
    }

    fn read<'a>(&'a self, name: &str, source: &'a Source) -> Result<(Definition<'a>, Description), String> {
        let definition = Definition::new(source, |child, name| self.base(child, name))?;
        let mut description = definition.description(name)?;
        if source.is_builtin {
            builtin::add_settings(&mut description);
        } else {
            definition.check_settings()?;
        }
        Ok((definition, description))
    }

    /// What `child` means by `extends = name`. A user's file that extends its own name means the built-in one, and a
    /// built-in spider isn't changed by a user's replacing its sibling.
    fn base(&self, child: &Source, name: &str) -> Result<&Source, String> {
        let sibling = match self.spiders.get(name) {
            Some(Entry::Toml(source)) if !child.is_builtin => Some(source),
            _ => None,
        };
        let mut candidates = [self.shared.get(name), sibling, self.originals.get(name)].into_iter().flatten();
        candidates.find(|source| !std::ptr::eq(*source, child)).ok_or_else(|| {
            let others = self.shared.keys().map(String::as_str).chain(self.names()).filter(|other| *other != name);
            format!("there is no other TOML spider or shared definition {name:?}.{}", did_you_mean(name, others))
        })
    }

    fn find_files(&mut self, folder: &Path, depth: usize, paths: &mut Vec<PathBuf>) {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => return,
            Err(error) => return self.notices.push(format!("{}: {error}", folder.display())),
        };
        for entry in entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry.path();
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                paths.push(path);
            } else if depth > 0 && entry.file_type().is_ok_and(|kind| !kind.is_file()) {
                self.find_files(&path, depth - 1, paths);
            }
        }
    }

    /// Adds a user's file, unless it is a copy of a built-in one, and says whether that added a spider.
    fn add_file(&mut self, name: &str, path: &Path) -> bool {
        let shown = path.display().to_string();
        let text = match fs::read(path) {
            Ok(bytes) => encoding_rs::UTF_8.decode(&bytes).0.into_owned(),
            Err(error) => {
                self.spiders.insert(name.to_owned(), Entry::Unreadable(format!("{shown}: {error}")));
                return true;
            }
        };
        if self.originals.get(name).is_some_and(|original| original.text.lines().eq(text.lines())) {
            return false;
        }
        let source = Source { path: shown.clone().into(), text: text.into(), is_builtin: false };
        let replaces = if is_shared(path) {
            self.shared.insert(name.to_owned(), source).is_some()
        } else {
            self.spiders.insert(name.to_owned(), Entry::Toml(source)).is_some()
        };
        if replaces {
            self.notices.push(format!("{shown} replaces the built-in {name}."));
        }
        !is_shared(path)
    }
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_shared(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(SHARED))
}
