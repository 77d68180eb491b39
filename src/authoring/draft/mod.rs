//! Drafts a TOML spider from what a URL gives.
//!
//! A [`Page`] that holds OCDS is the last step. Any other is searched for listings, whose links are sorted into
//! varieties; a few of each are fetched, until some lead to OCDS. Failing that, the page is taken for records or a list
//! of documents. Paging and dates are guessed from names, and tried on the source wherever they can be.

mod dates;
mod explore;
mod links;
mod listing;
mod page;
mod paging;
mod parameters;
mod records;
mod rough;
mod shape;
mod site;
mod step;

use anyhow::anyhow;
use toml::Value;
use url::Url;

use self::explore::Found;
use self::page::Page;
use self::site::Site;
use self::step::Lines;
use crate::crawler::{Asked, Crawler};
use crate::middlewares::OMITTED;
use crate::model::Request;

/// A spider, as far as it could be guessed.
pub struct Draft {
    head: Lines,
    steps: Vec<(String, Lines)>,
    /// What its author must settle before trusting it.
    pub doubts: Vec<String>,
    /// What makes it ask for the very URL that it was drafted from.
    pub asked: Asked,
}

impl Draft {
    /// Makes `request`, and a few of those that it leads to.
    pub fn new(crawler: Crawler, name: &str, request: Request) -> anyhow::Result<Self> {
        let has_user = !request.url.username().is_empty() || request.url.password().is_some();
        let mut site = Site::new(crawler)?;
        let page = site.first(request).map_err(|error| {
            let hint = if error.status == Some(405) { " If it takes a POST, add --post." } else { "" };
            anyhow!("There is nothing to draft from: {error}.{hint}")
        })?;
        let Found { shape, mut steps } = explore::source(&mut site, &page);
        let page = site.moved.take().unwrap_or(page);

        let mut head = Lines::default();
        head.set("publisher", shape.publisher.as_deref().or(page.url.host_str()).unwrap_or_default());
        shape.write(&mut head);
        let url = credentials(name, &page, has_user, &mut head);
        let mut asked = Asked { partial: true, ..Asked::of(name) };
        let mut first = Lines::default();
        match dates::guess(&mut site, &page, &url) {
            Some(dated) => dated.write(&mut head, &mut first, &mut asked),
            None => first.set("request.url", step::literal(url.as_str())),
        }
        match (&page.response.request.body, page.response.request.method()) {
            (Some(body), _) if is_json(body) => first.set("request.json", step::literal_json(body)),
            (Some(body), _) => {
                let fields = url::form_urlencoded::parse(body.as_bytes()).into_owned();
                first.set("request.form", toml::Table::from_iter(fields.map(|(name, value)| (name, value.into()))));
            }
            (None, "GET") => {}
            (None, method) => first.set("request.method", method),
        }
        steps[0].lead_with(first);
        let last = steps.len() - 1;
        let named = steps.into_iter().enumerate().map(|(index, lines)| match index {
            _ if index == last => ("data".to_owned(), lines),
            0 => ("list".to_owned(), lines),
            _ => (format!("list_{}", index + 1), lines),
        });
        Ok(Self { head, steps: named.collect(), doubts: site.doubts, asked })
    }

    /// What was guessed, in words.
    pub fn guesses(&self) -> impl Iterator<Item = &str> {
        let steps = self.steps.iter().map(|(_, lines)| lines);
        [&self.head].into_iter().chain(steps).flat_map(Lines::reasons)
    }

    /// Its file, with each guess as a comment. The doubts are its caveats until they are settled.
    pub fn to_toml(&self) -> String {
        let mut text = "# Drafted by `crawl new --from`. Each comment is a guess to check.\n".to_owned();
        text += "# Every key is in docs/toml-spiders.md.\n\n";
        if !self.doubts.is_empty() {
            let doubts = self.doubts.iter().map(|doubt| format!("    {},\n", Value::from(doubt.as_str())));
            text += &format!("caveats = [\n{}]\n", doubts.collect::<String>());
        }
        text += &self.head.to_string();
        self.steps.iter().for_each(|(name, lines)| text += &format!("\n[step.{name}]\n{lines}"));
        text
    }
}

/// A POST of JSON, of a form's `name=value&…`, or of nothing. Its body goes in the spider's file, so it may have none
/// of the `secrets`.
pub fn post(url: Url, body: &str, secrets: &[String]) -> Result<Request, String> {
    let request = Request::post(url);
    let request = match body.trim() {
        "" => request,
        json if is_json(json) => {
            request.json(&serde_json::from_str(json).map_err(|error| format!("the JSON is invalid: {error}"))?)
        }
        form => request.form(url::form_urlencoded::parse(form.as_bytes())),
    };
    let in_query = request.url.query_pairs().count();
    let mut names = parameters::of(&request).into_iter().skip(in_query).map(|(name, _)| name);
    match names.find(|name| secrets.iter().any(|secret| secret.eq_ignore_ascii_case(name))) {
        Some(name) => Err(format!("{name} is a secret, and would be written in the spider: put it in the URL")),
        None => Ok(request),
    }
}

fn is_json(body: &str) -> bool {
    body.starts_with(['{', '['])
}

/// Declares the URL's secrets as credentials, and gives it without them.
fn credentials(name: &str, page: &Page, has_user: bool, head: &mut Lines) -> Url {
    let mut url = page.url.clone();
    let (secret, plain): (Vec<_>, Vec<_>) =
        page.url.query().unwrap_or_default().split('&').partition(|pair| pair.ends_with(&format!("={OMITTED}")));
    let mut declare = |what: &str, reason: String| {
        let variable = format!("{name}_{what}").to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        head.guess(format!("{reason}, so it goes in the environment variable {variable}."));
        head.set(&format!("credentials.{variable}.from"), page.url.origin().ascii_serialization());
        format!("{{{variable}}}")
    };
    if !secret.is_empty() {
        let names = secret.iter().filter_map(|pair| pair.split('=').next());
        let query =
            names.map(|name| (name.to_owned(), declare(name, format!("The parameter {name} is a secret")).into()));
        let query: toml::Table = query.collect();
        head.set("auth.query", query);
        url.set_query(Some(plain.join("&")).filter(|query| !query.is_empty()).as_deref());
    } else if has_user {
        let value = declare("login", "The Base64 of user:password is a secret".to_owned());
        head.set("auth.headers.Authorization", format!("Basic {value}"));
    }
    url
}
