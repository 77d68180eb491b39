//! The settings, a type for each component. `settings.toml` lists them, with their defaults and meanings.
#![allow(missing_docs)]

mod units;

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use units::percentage;
pub use units::{duration, parse_duration, size};

use super::{Cause, FileError};

/// The text of the built-in `settings.toml`.
pub const DEFAULTS: &str = include_str!("../../../settings.toml");

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub paths: Paths,
    pub run: Run,
    pub log: Log,
    pub http: Http,
    pub tls: Tls,
    pub retry: RetrySettings,
    pub politeness: Politeness,
    pub limits: Limits,
    pub quality: Quality,
    pub recent: Recent,
    pub cache: CacheSettings,
    pub secrets: Secrets,
    pub challenge: Challenge,
    pub database: Database,
    pub process: Process,
}

impl Default for Settings {
    fn default() -> Self {
        toml::from_str(DEFAULTS).expect("the built-in settings are valid")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub output: PathBuf,
    pub spiders: PathBuf,
    pub pluck: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Run {
    pub max_spiders: std::num::NonZeroUsize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub level: LogLevel,
    pub file: String,
    pub format: LogFormat,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Database {
    pub url: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Process {
    pub url: String,
    pub rabbit_url: String,
    pub exchange: String,
    pub routing_key: String,
    #[serde(deserialize_with = "duration")]
    pub patience: Duration,
}

/// Scrapy's names are accepted too.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    #[serde(alias = "ERROR", alias = "CRITICAL")]
    Error,
    #[serde(alias = "WARNING")]
    Warning,
    #[serde(alias = "INFO")]
    Info,
    #[serde(alias = "DEBUG")]
    Debug,
    Trace,
    Bodies,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub contact: String,
    pub browser_agent: bool,
    pub cookies: bool,
    pub proxy: String,
    pub ip_version: IpVersion,
    #[serde(deserialize_with = "duration")]
    pub connect_timeout: Duration,
    #[serde(deserialize_with = "duration")]
    pub idle_timeout: Duration,
    #[serde(deserialize_with = "size")]
    pub min_rate: u64,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
pub enum IpVersion {
    #[serde(rename = "any")]
    Any,
    #[serde(rename = "4")]
    V4,
    #[serde(rename = "6")]
    V6,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub extra_certificates: Vec<String>,
    pub insecure_hosts: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetrySettings {
    pub max_attempts: std::num::NonZeroU32,
    #[serde(deserialize_with = "duration")]
    pub backoff: Duration,
    pub statuses: Vec<u16>,
    #[serde(deserialize_with = "duration")]
    pub pause: Duration,
    #[serde(deserialize_with = "duration")]
    pub max_wait: Duration,
}

impl RetrySettings {
    /// The wait after that many failed attempts, or `None` if they have run out.
    pub fn wait_after(&self, failures: u32) -> Option<Duration> {
        let doubled = self.backoff.saturating_mul(1 << failures.saturating_sub(1).min(8)).min(self.max_wait);
        (failures < self.max_attempts.get()).then(|| doubled.mul_f64(0.75 + fastrand::f64() / 2.0))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Politeness {
    pub throttle: bool,
    pub concurrency: std::num::NonZeroUsize,
    #[serde(deserialize_with = "duration")]
    pub delay: Duration,
    #[serde(deserialize_with = "duration")]
    pub random_delay: Duration,
    #[serde(deserialize_with = "percentage")]
    pub max_load: f64,
    pub robots: Robots,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Robots {
    Strict,
    Named,
    Off,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "size")]
    pub max_download: u64,
    #[serde(deserialize_with = "size")]
    pub max_expanded: u64,
    pub max_ratio: u64,
    pub max_nesting: u32,
    #[serde(deserialize_with = "size")]
    pub max_value: u64,
    pub max_redirects: u32,
}

impl Limits {
    /// How far an archive of `size` bytes may expand, and the setting that says so.
    pub fn expansion(&self, size: u64) -> (u64, &'static str) {
        const AT_ANY_RATIO: u64 = 256_000_000;
        let by_ratio = size.saturating_mul(self.max_ratio).max(AT_ANY_RATIO);
        (self.max_expanded, "limits.max_expanded").min((by_ratio, "limits.max_ratio"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quality {
    pub max_bad: u64,
    #[serde(deserialize_with = "percentage")]
    pub max_bad_percent: f64,
    #[serde(deserialize_with = "percentage")]
    pub min_entries_percent: f64,
    pub expected_to_fail: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recent {
    pub always: std::num::NonZeroU16,
    pub max_gap: std::num::NonZeroU16,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CacheSettings {
    pub mode: CacheMode,
    pub directory: PathBuf,
    pub max_age: super::MaxAge,
    pub normalise_query: bool,
}

impl CacheSettings {
    /// Whether an answer may come from the cache without the source being asked.
    pub fn may_be_stale(&self) -> bool {
        let revalidates = self.mode == CacheMode::On && self.max_age == super::MaxAge::Within(Duration::ZERO);
        self.mode != CacheMode::Off && !revalidates
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum CacheMode {
    Off,
    On,
    Offline,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Secrets {
    pub parameters: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    pub clearance: String,
    pub user_agent: String,
}

impl std::fmt::Debug for Challenge {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Challenge").field("user_agent", &self.user_agent).finish_non_exhaustive()
    }
}

/// The refusal of something larger than a limit of `bytes`, which names the setting that raises it.
pub fn past_limit(what: &str, bytes: u64, setting: &str) -> FileError {
    let limit = ByteSize(bytes).display().si();
    FileError::new(Cause::Limit, format!("{what} is past the limit of {limit}; the setting {setting} raises it"))
}
