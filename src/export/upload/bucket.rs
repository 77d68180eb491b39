//! A place in an S3 bucket, and the client for it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

/// For one request, which carries at most one part of a file.
const TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct Bucket {
    name: String,
    prefix: Path,
    builder: AmazonS3Builder,
}

impl Bucket {
    /// Takes the region, endpoint and credentials from the usual `AWS_` variables.
    pub(super) fn new(url: &str) -> Result<Self, String> {
        Self::with(url, AmazonS3Builder::from_env())
    }

    fn with(url: &str, builder: AmazonS3Builder) -> Result<Self, String> {
        let form = || "An upload goes to s3://BUCKET or s3://BUCKET/PREFIX, with no credentials in it.".to_owned();
        let place = url.strip_prefix("s3://").ok_or_else(form)?;
        let (name, prefix) = place.split_once('/').unwrap_or((place, ""));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
            return Err(form());
        }
        let prefix = Path::parse(prefix).map_err(|error| format!("The upload's prefix: {error}."))?;
        let builder = builder.with_bucket_name(name);
        let given = |key| builder.get_config_value(&key).filter(|value| !value.is_empty());
        // Without keys, the client would go looking for a cloud's metadata service.
        if given(Key::AccessKeyId).and(given(Key::SecretAccessKey)).is_none() {
            return Err("Uploading needs the variables AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.".to_owned());
        }
        let endpoint = given(Key::S3Endpoint).or_else(|| given(Key::Endpoint));
        let scheme = endpoint.map(|endpoint| url::Url::parse(&endpoint).map(|url| url.scheme().to_owned()));
        let plain_http = match scheme.as_ref().map(|scheme| scheme.as_deref()) {
            None | Some(Ok("https")) => false,
            Some(Ok("http")) => true,
            Some(_) => return Err("AWS_ENDPOINT_URL must start with https:// or http://.".to_owned()),
        };
        let timeout = humantime::format_duration(TIMEOUT).to_string();
        let builder = builder.with_allow_http(plain_http).with_config(Key::Client(ClientConfigKey::Timeout), timeout);
        Ok(Self { name: name.to_owned(), prefix, builder })
    }

    pub(super) fn client(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(self.builder.clone().build()?))
    }

    /// Fails soon if the bucket can't be reached or listed.
    pub(super) async fn check(&self) -> Result<()> {
        let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
        let client = self.builder.clone().with_retry(retry).build()?;
        let listed = client.list(Some(&self.prefix)).try_next().await;
        listed.map(drop).map_err(flat).with_context(|| format!("can't list {}", self.url(&self.prefix)))
    }

    /// The key of a path below the prefix, spelt as it is on disk.
    pub(super) fn key(&self, path: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{path}", self.prefix))?)
    }

    pub(super) fn url(&self, key: &Path) -> String {
        format!("s3://{}/{key}", self.name)
    }
}

/// The server's own reason, if it gave one. The client's errors repeat their causes, all but the deepest.
pub(super) fn flat(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    let (text, root) = (error.to_string(), error.root_cause().to_string());
    let text = if text.contains(&root) { text } else { format!("{text}: {root}") };
    let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let reason = element("Code").zip(element("Message")).map(|(code, message)| format!("{code}: {message}"));
    anyhow::Error::msg(reason.unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No client is built, so nothing is asked of anyone.
    #[test]
    fn a_bad_address_or_missing_keys_are_refused_without_repeating_a_secret() {
        let local = AmazonS3Builder::new().with_endpoint("http://127.0.0.1:1").with_access_key_id("made-up-key");
        let keyed = local.clone().with_secret_access_key("hunter2");
        assert!(Bucket::with("s3://bucket/ocds/", keyed.clone()).is_ok());
        for (url, builder, words) in [
            ("s3://bucket", local.clone(), "AWS_SECRET_ACCESS_KEY"),
            ("s3://bucket", local.with_secret_access_key(""), "AWS_SECRET_ACCESS_KEY"),
            ("s3://bucket", keyed.clone().with_endpoint("127.0.0.1:1"), "AWS_ENDPOINT_URL"),
            ("s3://me:hunter2@bucket", keyed.clone(), "no credentials"),
            ("bucket/ocds", keyed.clone(), "s3://BUCKET"),
            ("s3://bucket/../other", keyed, "prefix"),
        ] {
            let message = Bucket::with(url, builder).err().unwrap();
            assert!(message.contains(words) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
