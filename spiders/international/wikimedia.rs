//! The newest finished dump of each of some wikis.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use regex::Regex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::{Cause, FileError, count, did_you_mean};
use crate::spiders::prelude::*;

builtin!(
    "wikimedia",
    Wikimedia,
    r#"
country = "International"
publisher = "Wikimedia Foundation"
documentation = ["https://dumps.wikimedia.org/", "https://meta.wikimedia.org/wiki/Data_dumps"]
caveats = [
    "A large wiki's dump is hundreds of gigabytes. Its size is stated before it starts, and -a job= narrows it.",
    "By default it takes every job but the logs and the full history, and of split and joined copies only the split.",
    "Wikimedia calls the XML dumps deprecated: -a export=current takes the content exports that replace them.",
    "A sample is of the smallest files.",
]
skip_pluck = "Not contracting data"
is_bulk = true
needs_contact = true
format.kind = "files"

[arguments]
language = { help = "A wiki's language code, such as en or roa-tara", default = "en", repeatable = true }
job = { help = "A job of the dump, such as articlesdump", repeatable = true }
export = { help = "Take the content exports in place of the dumps", values = ["current", "history"] }
mirror = { help = "The address of a mirror of the dumps", default = "https://dumps.wikimedia.org" }

[arguments.site]
help = "The kind of wiki, where wiki is Wikipedia. By default, each that the language has"
values = ["wiki", "wikibooks", "wikinews", "wikiquote", "wikisource", "wikiversity", "wikivoyage", "wiktionary"]
repeatable = true
"#
);

/// The suffix of a job that joins the parts of another.
const JOINED: &str = "recombine";

struct Wikimedia(Description);

/// The search for one wiki's newest finished dump.
#[derive(Deserialize, Serialize)]
struct Search {
    wiki: String,
    /// The date being looked at, and then the older ones. It is empty until the wiki's index has been read.
    dates: Vec<String>,
}

#[derive(Deserialize)]
struct Status {
    jobs: BTreeMap<String, Job>,
}

#[derive(Deserialize)]
struct Job {
    status: String,
    #[serde(default)]
    files: BTreeMap<String, Dump>,
}

#[derive(Clone, Default, Deserialize)]
struct Dump {
    size: Option<u64>,
    url: Option<String>,
    #[serde(rename = "sha1")]
    checksum: Option<String>,
    md5: Option<String>,
}

type Dumps = Vec<(String, Dump)>;

impl Spider for Wikimedia {
    type Step = Search;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Search>, PlanError> {
        if plan.argument("export").is_some() && plan.argument("job").is_some() {
            return Err(PlanError("The content exports have no jobs: leave out job or export.".to_owned()));
        }
        let mut tasks = Vec::new();
        for language in plan.values("language") {
            if language.is_empty() || !language.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
                return Err(PlanError(format!("language takes one code, such as en, not {language:?}.")));
            }
            for site in self.0.arguments["site"].values.iter().filter(|site| plan.allows("site", site)) {
                let wiki = format!("{}{site}", language.to_lowercase().replace('-', "_"));
                // Most languages lack some of the smaller sites.
                let expected = if site != "wiki" && plan.argument("site").is_none() { vec![404] } else { Vec::new() };
                let index = Request { expected, ..get(&index(plan, &wiki))? };
                tasks.push(index.then(Search { wiki, dates: Vec::new() }));
            }
        }
        Ok(Box::new(tasks.into_iter()))
    }

    fn parse(&self, search: Search, response: &Response, out: &mut Output<'_, Search>) -> Result<(), ParseError> {
        if search.dates.is_empty() {
            return Search { dates: dates(response)?, ..search }.ask(out);
        }
        let dumps = match out.plan().argument("export") {
            Some(_) => Some(exported(response)?),
            None => match response.json() {
                Ok(status) => finished(&status, out.plan())?,
                Err(error) => {
                    out.warn(format!("{}: {error}, so an older dump is taken", response.request.url));
                    None
                }
            },
        };
        match dumps {
            Some(dumps) => search.download(dumps, response, out),
            None => search.go_back(out),
        }
    }

    /// A dump that has only begun has no status yet.
    fn failed(&self, search: Search, response: &Response, out: &mut Output<'_, Search>) -> Result<Verdict, ParseError> {
        if search.dates.is_empty() || response.status != 404 {
            return Ok(Verdict::Failure);
        }
        search.go_back(out).map(|()| Verdict::Answer)
    }
}

impl Search {
    fn ask(self, out: &mut Output<'_, Self>) -> Result<(), ParseError> {
        let (plan, wiki) = (out.plan(), &self.wiki);
        let none = || ParseError::unexpected(format!("{wiki} has no dump in which the wanted jobs are done"));
        let list = if plan.argument("export").is_some() { "xml/bzip2/SHA256SUMS" } else { "dumpstatus.json" };
        let request = get(&format!("{}{}/{list}", index(plan, wiki), self.dates.first().ok_or_else(none)?))?;
        out.follow(request, self);
        Ok(())
    }

    fn go_back(mut self, out: &mut Output<'_, Self>) -> Result<(), ParseError> {
        self.dates.remove(0);
        self.ask(out)
    }

    fn download(&self, mut dumps: Dumps, list: &Response, out: &mut Output<'_, Self>) -> Result<(), ParseError> {
        if let Some(sample) = out.plan().sample {
            dumps.sort_by_key(|(_, dump)| dump.size.unwrap_or(u64::MAX));
            dumps.truncate(sample.try_into().unwrap_or(usize::MAX));
        }
        let bytes = dumps.iter().filter_map(|(_, dump)| dump.size).reduce(u64::saturating_add);
        let size = bytes.map(|bytes| format!(", {}", ByteSize(bytes).display().si())).unwrap_or_default();
        tracing::info!("{} of {}: {}{size}", self.wiki, self.dates[0], count(dumps.len() as u64, "files"));
        for (name, Dump { size, url, checksum, md5 }) in dumps {
            // A mirror may keep the dumps below a path of its own.
            let url: Url = match url {
                Some(path) => format!("{}/{}", root(out.plan()), path.trim_start_matches('/')).parse()?,
                None => with_segment(&link(&list.url, ".")?, &name)?,
            };
            match checksum.or(md5).map(|text| text.parse()).transpose() {
                Ok(checksum) => {
                    let folder = Some(self.wiki.clone());
                    out.download(Request { folder, checksum, size, ..Request::get(url).named(name) });
                }
                Err(cause) => out.error(FileError::new(Cause::Listing, cause).at(name)),
            }
        }
        Ok(())
    }
}

fn root(plan: &Plan) -> &str {
    plan.argument("mirror").unwrap_or_default().trim_end_matches('/')
}

fn index(plan: &Plan, wiki: &str) -> String {
    let exports = plan.argument("export").map(|kind| format!("/other/mediawiki_content_{kind}"));
    format!("{}{}/{wiki}/", root(plan), exports.unwrap_or_default())
}

/// The dates in a wiki's index, newest first.
fn dates(index: &Response) -> Result<Vec<String>, ParseError> {
    let page = html::parse(index)?;
    let links = html::require(&page, &html::Css::new("a[href]")?)?;
    let folders = links.iter().filter_map(|link| link.attr("href")?.trim_end_matches('/').rsplit('/').next());
    let is_date = |name: &&str| matches!(name.len(), 8 | 10) && name.parse::<jiff::civil::Date>().is_ok();
    let mut dates: Vec<_> = folders.filter(is_date).map(str::to_owned).collect();
    dates.sort_by(|a, b| b.cmp(a));
    dates.dedup();
    if dates.is_empty() { Err(json::absent(index, "folders named after dates")) } else { Ok(dates) }
}

/// The wanted files of a dump, unless some are still to come or have failed.
fn finished(Status { jobs }: &Status, plan: &Plan) -> Result<Option<Dumps>, ParseError> {
    let named = plan.values("job");
    if let Some(name) = named.iter().find(|name| !jobs.is_empty() && !jobs.contains_key(*name)) {
        let all: Vec<_> = jobs.keys().map(String::as_str).collect();
        let hint = did_you_mean(name, all.iter().copied());
        return Err(ParseError::unexpected(format!("there is no job {name:?}.{hint} There are: {}.", all.join(", "))));
    }
    let runs = |name: &str| jobs.get(name).is_some_and(|job| job.status != "skipped");
    let is_usual = |name: &str| {
        let is_huge = name.starts_with("metahistory") || name.starts_with("xmlpagelogs");
        runs(name) && !is_huge && !name.strip_suffix(JOINED).is_some_and(runs)
    };
    let wanted = jobs.iter().filter(|(name, _)| if named.is_empty() { is_usual(name) } else { named.contains(name) });
    if wanted.clone().any(|(_, job)| job.status != "done") {
        return Ok(None);
    }
    let files = wanted.flat_map(|(_, job)| job.files.clone());
    let dumps: Dumps = files.filter(|(name, _)| !named.is_empty() || !name.contains("meta-history")).collect();
    Ok(Some(dumps).filter(|dumps| !dumps.is_empty()))
}

/// The files of a content export, from lines as `sha256sum` writes them.
fn exported(sums: &Response) -> Result<Dumps, ParseError> {
    let line = Regex::new(r"^(\w{64})\s+\*?(?:\S*/)?(\S+)$").expect("the pattern is valid");
    let dump = |text: &str| {
        let (_, [checksum, name]) = line.captures(text.trim())?.extract();
        Some((name.to_owned(), Dump { checksum: Some(checksum.to_owned()), ..Dump::default() }))
    };
    let dumps: Option<Dumps> = sums.text()?.lines().filter(|text| !text.trim().is_empty()).map(dump).collect();
    dumps.filter(|dumps| !dumps.is_empty()).ok_or_else(|| json::absent(sums, "a checksum and a name on each line"))
}
