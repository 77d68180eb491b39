//! Project Gutenberg's books and catalogue, by the only routes that it allows to robots.

use url::Url;

use crate::model::{Cause, FileError};
use crate::spiders::prelude::*;

builtin!(
    "gutenberg",
    Gutenberg,
    r#"
country = "International"
publisher = "Project Gutenberg"
documentation = ["https://www.gutenberg.org/policy/robot_access.html"]
caveats = [
    "The whole library is tens of thousands of files, and takes days at the pace asked for. --resume carries on.",
    "Text and HTML books are ZIP files, in the folders of Project Gutenberg's mirrors.",
    "No checksums or sizes are listed.",
]
skip_pluck = "Not contracting data"
is_bulk = true
frequency = "weekly"
settings.politeness = { concurrency = 1, delay = "2s" }
format.kind = "files"

[arguments.part]
help = "The books, or the catalogue in RDF or CSV"
values = ["library", "catalogue", "catalogue_csv"]
default = "library"
repeatable = true

[arguments.language]
help = "The ISO code of the books' language, such as en. By default, all"
repeatable = true

[arguments.filetype]
help = "The books' format. By default, txt and html"
values = ["txt", "html", "epub.images", "epub.noimages", "kindle.images", "kindle.noimages", "mp3"]
repeatable = true
"#
);

const SITE: &str = "https://www.gutenberg.org";

struct Gutenberg(Description);

impl Spider for Gutenberg {
    type Step = ();

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, ()>, PlanError> {
        let feed = |name| Ok(get(&format!("{SITE}/cache/epub/feeds/{name}"))?.stored());
        let tasks = plan.values("part").iter().map(|part| match part.as_str() {
            "catalogue" => feed("rdf-files.tar.bz2"),
            "catalogue_csv" => feed("pg_catalog.csv"),
            _ => Ok(get(&harvest(plan)?)?.then(())),
        });
        Ok(Box::new(tasks.collect::<Result<Vec<_>, PlanError>>()?.into_iter()))
    }

    fn parse(&self, (): (), response: &Response, out: &mut Output<'_, ()>) -> Result<(), ParseError> {
        let page = html::parse(response)?;
        if page.root_element().text().any(|text| text.contains("No more files")) {
            return Ok(());
        }
        let links = html::require(&page, &html::Css::new("a[href]")?)?;
        let urls = links.iter().filter_map(|found| link(&response.url, found.attr("href")?).ok());
        // The site itself is for people, and blocks a robot that takes books from it.
        let books: Vec<_> = urls.filter(|url| !is_for_people(url)).collect();
        if books.is_empty() {
            return Err(json::absent(response, "links to books"));
        }
        for url in books {
            let folder = url.path().rsplit_once('/').map(|(folder, _)| folder.to_owned());
            out.download(Request { folder, ..Request::get(url) });
        }
        match html::link_by_text(&page, "Next Page").and_then(|next| next.attr("href")) {
            Some(href) => out.follow(Request::get(link(&response.url, href)?), ()),
            None => out.error(FileError::new(Cause::Paging, "a page of books has no Next Page link")),
        }
        Ok(())
    }
}

fn is_for_people(url: &Url) -> bool {
    matches!(url.host_str(), Some("www.gutenberg.org" | "gutenberg.org"))
}

fn harvest(plan: &Plan) -> Result<String, PlanError> {
    let is_code = |code: &&String| matches!(code.len(), 2 | 3) && code.chars().all(|c| c.is_ascii_alphabetic());
    if let Some(wrong) = plan.values("language").iter().find(|code| !is_code(code)) {
        return Err(PlanError(format!("language takes one ISO code, such as en, not {wrong:?}.")));
    }
    let usual = ["txt", "html"].map(str::to_owned);
    let types = Some(plan.values("filetype")).filter(|given| !given.is_empty()).unwrap_or(&usual);
    let types = types.iter().map(|name| format!("filetypes[]={name}"));
    let languages = plan.values("language").iter().map(|code| format!("langs[]={}", code.to_lowercase()));
    Ok(format!("{SITE}/robot/harvest?{}", types.chain(languages).collect::<Vec<_>>().join("&")))
}
