//! What a client may ask of a job, and the crawl that it stands for.

use super::Job;
use crate::crawler::{Config, Crawler, Options, Prepared};
use crate::middlewares::Vault;
use crate::model::Settings;
use crate::spiders::Registry;

/// None of these names a path, a host or a credential, or weakens a check.
const ALLOWED: [&str; 9] = [
    "politeness.delay",
    "politeness.random_delay",
    "politeness.concurrency",
    "retry.max_attempts",
    "retry.backoff",
    "http.connect_timeout",
    "http.idle_timeout",
    "http.ip_version",
    "log.level",
];
const LONGEST_ID: usize = 128;

/// Whether the text can be a file's name, a part of a URL's path and a key in NATS, as it is.
pub fn is_plain_name(text: &str) -> bool {
    (1..=LONGEST_ID).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The crawl that `job` asks for, on top of the operator's `options`. The error is for the client.
pub(super) fn prepare(
    job: &Job,
    registry: &Registry,
    crawler: &Crawler,
    mut options: Options,
) -> Result<Prepared, String> {
    if !is_plain_name(&job.id) {
        return Err(format!("jobid is invalid: it must be 1 to {LONGEST_ID} letters, digits, - and _"));
    }
    if registry.names().all(|name| name != job.spider) {
        return Err(format!("spider '{}' not found", job.spider));
    }
    let spider = registry.get(&job.spider)?;
    let usual = crawler.config.for_spider(spider.describe())?;
    let mut crawler = crawler.clone();
    let mut command = ["crawl", "run", &job.spider].map(str::to_owned).to_vec();
    for (name, value) in &job.settings {
        if !ALLOWED.contains(&Config::key_of(name)) {
            let allowed = ALLOWED.join(", ");
            return Err(format!("A job can't set {name}. It can set {allowed}; others go in the server's settings."));
        }
        crawler.config.set(name, value)?;
        command.extend(["--set".to_owned(), format!("{name}={value}")]);
    }
    check_pace(&usual, &crawler.config.for_spider(spider.describe())?)?;
    let vault = Vault::new(&usual.secrets.parameters);
    for (name, value) in &job.arguments {
        if vault.is_secret_argument(name) {
            return Err(format!(
                "The argument {name} is a secret, and jobs are stored. Make it a spider's credential."
            ));
        }
        if name == "table_name" {
            return Err(
                "A job can't have the argument table_name, since the table of that name is replaced.".to_owned()
            );
        }
        options.argument(name, value)?;
        command.extend(["-a".to_owned(), format!("{name}={value}")]);
    }
    options.hand_off.insert("job".to_owned(), job.id.clone());
    options.command.splice(..0, command);
    crawler.prepare(spider, &options).map_err(|error| error.to_string())
}

/// A client may slow a crawl down, but only the operator may speed one up.
fn check_pace(usual: &Settings, asked: &Settings) -> Result<(), String> {
    let pace = |settings: &Settings| {
        let politeness = &settings.politeness;
        [
            ("politeness.delay", politeness.delay.as_secs_f64()),
            ("politeness.random_delay", politeness.random_delay.as_secs_f64()),
            ("politeness.concurrency", -(politeness.concurrency.get() as f64)),
            ("retry.backoff", settings.retry.backoff.as_secs_f64()),
        ]
    };
    match pace(usual).into_iter().zip(pace(asked)).find(|((_, usual), (_, asked))| asked < usual) {
        Some(((key, usual), _)) => Err(format!(
            "A job can only make a crawl gentler, and {key} is {} for this spider. Change it in the server's settings.",
            usual.abs()
        )),
        None => Ok(()),
    }
}
