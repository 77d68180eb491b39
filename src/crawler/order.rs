//! The order that the engine is given, with no secret in it.

use url::Url;

use super::Options;
use crate::engine::Order;
use crate::export::Database;
use crate::middlewares::{OMITTED, Vault};
use crate::model::{Description, Plan, Request, without_password};

/// What the engine is asked for. It is stored, so its secrets are masked.
pub(super) fn order(spider: &Description, options: &Options, plan: Plan, vault: &Vault) -> Order {
    let masked_url = |url: &Url| {
        let mut request = Request::get(url.clone());
        request.handling.first = true;
        vault.conceal(&mut request);
        request.url.to_string()
    };
    let is_secret = |name: &str| vault.is_secret_argument(name);
    let mut arguments = plan.arguments.clone();
    for (_, values) in arguments.iter_mut().filter(|(name, _)| is_secret(name)) {
        values.iter_mut().for_each(|value| vault.remember(&std::mem::replace(value, OMITTED.to_owned())));
    }
    let urls = options.targets.iter().chain(&options.from_files).map(masked_url);
    let targets = urls.chain(options.follow.clone()).collect();
    let masked_word = |word: &String| match (word.split_once('='), Url::parse(word)) {
        (Some((name, _)), _) if is_secret(name) => format!("{name}={OMITTED}"),
        _ if Database::is_url(word) => without_password(word),
        (_, Ok(url)) if url.has_host() => masked_url(&url),
        _ => vault.mask_text(word),
    };
    let mut command: Vec<_> = options.command.iter().map(masked_word).collect();
    if command.is_empty() {
        command = ["crawl", "run", &spider.name].map(str::to_owned).into();
    }
    let given = options.arguments.iter().map(|(name, _)| name.clone()).collect();
    Order { mode: options.mode, dates: (options.from, options.until), plan, arguments, given, targets, command }
}
