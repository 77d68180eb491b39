//! The layers of settings, and how they stack for one spider.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use toml::{Table, Value};

use crate::model::settings::DEFAULTS;
use crate::model::{Description, Settings, did_you_mean};

/// Kingfisher Collect's and Scrapy's names for settings, and whether each is read from the environment too.
const VARIABLES: &[(&str, &str, bool)] = &[
    ("FILES_STORE", "paths.output", true),
    ("KINGFISHER_PLUCK_PATH", "paths.pluck", true),
    ("CF_CLEARANCE", "challenge.clearance", true),
    ("CF_USER_AGENT", "challenge.user_agent", true),
    ("CURL_IP_VERSION", "http.ip_version", true),
    ("KINGFISHER_API2_URL", "process.url", true),
    ("RABBIT_URL", "process.rabbit_url", true),
    ("RABBIT_EXCHANGE_NAME", "process.exchange", true),
    ("RABBIT_ROUTING_KEY", "process.routing_key", true),
    ("DATABASE_URL", "database.url", false),
    ("DOWNLOAD_DELAY", "politeness.delay", false),
    ("DOWNLOAD_TIMEOUT", "http.idle_timeout", false),
    ("DOWNLOAD_MAXSIZE", "limits.max_download", false),
    ("CONCURRENT_REQUESTS_PER_DOMAIN", "politeness.concurrency", false),
    ("LOG_LEVEL", "log.level", false),
    ("LOG_FILE", "log.file", false),
];
/// Those of their settings that stand for nothing here.
const WITHOUT_EFFECT: [&str; 4] = ["HTTPPROXY_ENABLED", "CURL_IMPERSONATE", "SENTRY_DSN", "SLACK_WEBHOOK_URL"];
/// Lists that each layer adds to, where other settings are replaced.
const CUMULATIVE: [&str; 2] = ["secrets.parameters", "tls.extra_certificates"];

/// Values by dotted key.
type Layer = BTreeMap<String, Value>;

static BUILT_IN: LazyLock<Layer> = LazyLock::new(|| flatten(DEFAULTS.parse().unwrap_or_default()));

/// The user's settings. Weakest first: the built-in ones, the file, the spider's own, the file's table for that spider,
/// the environment, and those that are [`set`](Config::set).
#[derive(Clone, Default)]
pub struct Config {
    file: Layer,
    by_spider: BTreeMap<String, Layer>,
    environment: Layer,
    given: Layer,
    credentials: BTreeMap<String, String>,
    reads_environment: bool,
}

impl Config {
    /// The built-in settings, under those of the environment's variables.
    pub fn from_environment() -> Result<Self, String> {
        let mut config = Self { reads_environment: true, ..Self::default() };
        for (name, key, _) in VARIABLES.iter().filter(|(.., in_environment)| *in_environment) {
            if let Some(text) = std::env::var(name).ok().filter(|text| !text.is_empty()) {
                config
                    .environment
                    .insert((*key).into(), checked(key, text.into()).map_err(|why| format!("{name}: {why}"))?);
            }
        }
        Ok(config)
    }

    /// Reads a settings file.
    pub fn read_file(&mut self, path: &Path) -> Result<(), String> {
        let here = |why: String| format!("{}: {why}", path.display());
        let bytes = std::fs::read(path).map_err(|error| here(error.to_string()))?;
        let mut table: Table = encoding_rs::UTF_8.decode(&bytes).0.parse().map_err(|error| here(format!("{error}")))?;
        if let Some(Value::Table(spiders)) = table.remove("spiders") {
            for (name, settings) in spiders {
                let Value::Table(settings) = settings else {
                    return Err(here(format!("spiders.{name} isn't a table.")));
                };
                self.by_spider.insert(name, checked_layer(settings).map_err(here)?);
            }
        }
        self.file = checked_layer(table).map_err(here)?;
        Ok(())
    }

    /// Sets one value, over all others. The key may be Kingfisher Collect's name for it, or a credential's.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        // To Scrapy, 0 is no limit.
        let value = if (key, value) == ("DOWNLOAD_MAXSIZE", "0") { "1000PB" } else { value };
        let key = Self::key_of(key);
        if WITHOUT_EFFECT.contains(&key) {
            tracing::warn!("the setting {key} has no effect in crawl");
        } else if key.contains('.') || key.contains(char::is_lowercase) {
            self.given.insert(key.to_owned(), checked(key, value.into())?);
        } else {
            self.credentials.insert(key.to_owned(), value.to_owned());
        }
        Ok(())
    }

    /// Our key for a setting that may have Kingfisher Collect's or Scrapy's name.
    pub fn key_of(name: &str) -> &str {
        VARIABLES.iter().find(|(theirs, ..)| *theirs == name).map_or(name, |(_, key, _)| key)
    }

    /// Fails if the settings name a spider, or a credential, that doesn't exist.
    pub fn check_names<'a>(
        &self,
        spiders: impl Iterator<Item = &'a str>,
        is_credential: impl Fn(&str) -> bool,
    ) -> Result<(), String> {
        let spiders: Vec<_> = spiders.chain(["get"]).collect();
        if let Some(name) = self.by_spider.keys().find(|name| !spiders.contains(&name.as_str())) {
            return Err(format!("[spiders.{name}] in the settings names no spider.{}", did_you_mean(name, spiders)));
        }
        if let Some(name) =
            self.general()?.quality.expected_to_fail.iter().find(|name| !spiders.contains(&name.as_str()))
        {
            return Err(format!(
                "quality.expected_to_fail has {name}, which is no spider.{}",
                did_you_mean(name, spiders)
            ));
        }
        self.credentials.keys().find(|name| !is_credential(name)).map_or(Ok(()), |name| Err(unknown(name)))
    }

    /// The value of a spider's credential.
    pub fn credential(&self, name: &str) -> Option<String> {
        let inherited = || std::env::var(name).ok().filter(|_| self.reads_environment);
        self.credentials.get(name).cloned().or_else(inherited).filter(|value| !value.is_empty())
    }

    /// The settings that apply outside any spider.
    pub fn general(&self) -> Result<Settings, String> {
        self.for_spider(&Description::default())
    }

    /// The settings as they stand for one spider.
    pub fn for_spider(&self, spider: &Description) -> Result<Settings, String> {
        let own = checked_layer(spider.settings.clone()).map_err(|why| format!("{}'s settings: {why}", spider.name))?;
        let chosen = self.by_spider.get(&spider.name);
        let mut merged = BUILT_IN.clone();
        for (key, value) in
            [&self.file, &own].into_iter().chain(chosen).chain([&self.environment, &self.given]).flatten()
        {
            match (merged.get_mut(key), value) {
                (Some(Value::Array(all)), Value::Array(more)) if CUMULATIVE.contains(&key.as_str()) => {
                    all.retain(|item| !more.contains(item));
                    all.extend_from_slice(more);
                }
                _ => _ = merged.insert(key.clone(), value.clone()),
            }
        }
        typed(merged).map_err(|error| error.message().to_owned())
    }
}

fn flatten(table: Table) -> Layer {
    let mut layer = Layer::new();
    for (section, value) in table {
        match value {
            Value::Table(inner) => {
                layer.extend(inner.into_iter().map(|(key, value)| (format!("{section}.{key}"), value)))
            }
            value => _ = layer.insert(section, value),
        }
    }
    layer
}

fn typed(layer: Layer) -> Result<Settings, toml::de::Error> {
    let mut sections = BTreeMap::<String, Table>::new();
    for (key, value) in layer {
        let (section, name) = key.split_once('.').unwrap_or_default();
        sections.entry(section.to_owned()).or_default().insert(name.to_owned(), value);
    }
    Value::from(sections).try_into()
}

fn checked_layer(table: Table) -> Result<Layer, String> {
    flatten(table).into_iter().map(|(key, value)| Ok((key.clone(), checked(&key, value)?))).collect()
}

/// `value` in the type of the setting's default, if the setting exists and can take it.
fn checked(key: &str, value: Value) -> Result<Value, String> {
    let default = BUILT_IN.get(key).ok_or_else(|| unknown(key))?;
    if value == *default {
        return Ok(value);
    }
    let literal = |text: &str| text.trim().to_lowercase().parse().unwrap_or_else(|_| Value::from(text.trim()));
    let value = match (default, value) {
        (Value::String(_), value @ Value::String(_)) => value,
        (Value::String(_), other) => other.to_string().into(),
        (Value::Array(_), Value::String(text)) => text.parse().ok().filter(Value::is_array).unwrap_or_else(|| {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            items.map(|item| item.parse().map_or_else(|_| item.into(), Value::Integer)).collect::<Vec<_>>().into()
        }),
        (_, Value::String(text)) => literal(&text),
        (_, value) => value,
    };
    let mut trial = BUILT_IN.clone();
    trial.insert(key.to_owned(), value.clone());
    typed(trial)
        .map(|_| value)
        .map_err(|error| format!("The setting {key}: {}.", error.message().trim_end_matches('.')))
}

fn unknown(key: &str) -> String {
    let known = || BUILT_IN.keys().map(String::as_str).chain(VARIABLES.iter().map(|(name, ..)| *name));
    let same_name = known().find(|known| known.split_once('.').is_some_and(|(_, name)| key.ends_with(name)));
    let hint = did_you_mean(key, known());
    let hint = if hint.is_empty() { did_you_mean(same_name.unwrap_or_default(), same_name) } else { hint };
    format!("There is no setting {key}.{hint} `crawl settings` lists them.")
}
