//! The options that every command takes, and what they set up.

use std::path::{Path, PathBuf};

use clap::{ArgAction, Args};

use super::{Program, Usage, logging};
use crate::crawler::{Config, Crawler};
use crate::middlewares::{OwnLayers, Route};
use crate::model::{Settings, without_password};
use crate::spiders::Registry;

#[derive(Args)]
#[command(next_help_heading = "Settings and logs")]
pub(super) struct Global {
    /// Change a setting; `crawl settings` lists them
    #[arg(long, short = 's', global = true, value_name = "KEY=VALUE", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Read settings from this file, in place of ./settings.toml
    #[arg(long, global = true, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Log requests; twice, decisions too; three times, bodies too
    #[arg(long, short, global = true, action = ArgAction::Count)]
    verbose: u8,
    /// Print only results and errors
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Add the log to this file too
    #[arg(long, alias = "logfile", global = true, value_name = "FILE")]
    log_file: Option<String>,
    /// Write the log as text, or as a JSON object on each line
    #[arg(long, global = true, value_name = "FORMAT", value_parser = ["text", "json"])]
    log_format: Option<String>,
}

/// What every command starts with.
pub(super) struct App {
    pub config: Config,
    /// The settings that apply outside any spider.
    pub settings: Settings,
    /// The options that named settings, as they would be typed again. Secret ones are left out.
    pub words: Vec<String>,
    middlewares: OwnLayers,
    built_in: Registry,
}

/// Reads `NAME=VALUE`.
pub(super) fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it must be NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

impl Global {
    pub(super) fn start(self, Program { registry: built_in, middlewares }: Program) -> anyhow::Result<App> {
        let config = logging::early(|| self.config()).map_err(Usage)?;
        let settings = config.general().map_err(Usage)?;
        logging::start(&settings.log)?;
        let mut words = Vec::new();
        if let Some(path) = &self.settings {
            words.extend(["--settings".to_owned(), path.display().to_string()]);
        }
        for (key, value) in &self.set {
            match Config::key_of(key) {
                "database.url" => words.extend(["--set".to_owned(), format!("{key}={}", without_password(value))]),
                ours if is_secret(ours, value) => {}
                _ => words.extend(["--set".to_owned(), format!("{key}={value}")]),
            }
        }
        Ok(App { config, settings, words, middlewares, built_in })
    }

    fn config(&self) -> Result<Config, String> {
        let mut config = Config::from_environment()?;
        let usual = Some(Path::new("settings.toml")).filter(|path| path.exists());
        if let Some(path) = self.settings.as_deref().or(usual) {
            config.read_file(path)?;
        }
        self.set.iter().try_for_each(|(key, value)| config.set(key, value))?;
        let level = match self.verbose {
            0 => self.quiet.then_some("error"),
            1 => Some("debug"),
            2 => Some("trace"),
            _ => Some("bodies"),
        };
        let flags =
            [("log.level", level), ("log.file", self.log_file.as_deref()), ("log.format", self.log_format.as_deref())];
        flags.into_iter().try_for_each(|(key, value)| value.map_or(Ok(()), |value| config.set(key, value)))?;
        Ok(config)
    }
}

/// Credentials have no section, and a URL may hold a password.
fn is_secret(key: &str, value: &str) -> bool {
    !key.contains('.') || key == "challenge.clearance" || (value.contains("://") && value.contains(['@', '?']))
}

impl App {
    /// A crawler with the program's own middlewares.
    pub(super) fn crawler(&self, config: Config, route: Route) -> Crawler {
        let mut crawler = Crawler::new(config, route);
        crawler.network.own = self.middlewares.clone();
        crawler
    }

    /// The built-in spiders and the user's own.
    pub(super) fn registry(&self) -> anyhow::Result<Registry> {
        let mut registry = self.built_in.clone();
        registry.load_folder(&self.settings.paths.spiders);
        registry.notices().iter().for_each(|notice| tracing::warn!("{notice}"));
        let is_credential = |name: &str| {
            let mut spiders = registry.names().filter_map(|spider| registry.get(spider).ok());
            spiders.any(|spider| spider.describe().credentials.contains_key(name))
        };
        self.config.check_names(registry.names(), is_credential).map_err(Usage)?;
        Ok(registry)
    }
}
