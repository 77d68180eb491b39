//! Users' own TOML spiders: how they load, and what the interpreter makes of an answer. No server is needed.

use std::fs;
use std::sync::Arc;

use crawl::model::{AnySpider, Cause, Emit, File, FileError, Note, ParseError, Plan, Response, Task};
use crawl::spiders::Registry;

fn load(files: &[(&str, &str)]) -> Registry {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut registry = Registry::builtin();
    registry.load_folder(folder.path());
    registry
}

/// What a spider made of one answer.
#[derive(Default)]
pub struct Made {
    pub tasks: Vec<Task<String>>,
    pub files: Vec<File>,
    pub errors: Vec<FileError>,
    pub warnings: Vec<String>,
}

impl Emit for Made {
    fn task(&mut self, task: Task<String>) {
        self.tasks.push(task);
    }
    fn file(&mut self, file: File) {
        self.files.push(file);
    }
    fn error(&mut self, error: FileError) {
        self.errors.push(error);
    }
    fn note(&mut self, note: Note) {
        if let Note::Warning(text) = note {
            self.warnings.push(text);
        }
    }
}

impl Made {
    pub fn urls(&self) -> Vec<&str> {
        self.tasks.iter().map(|task| task.request.url.as_str()).collect()
    }
}

struct Walk {
    spider: Arc<dyn AnySpider>,
    plan: Plan,
}

impl Walk {
    fn new(spider: Arc<dyn AnySpider>, dates: Option<[&str; 2]>) -> Self {
        let [from, until] = [0, 1].map(|end| dates.map(|dates| dates[end].parse().unwrap()));
        let plan = Plan::new(spider.describe(), (from, until), &[], "2026-09-01T10:00:00Z".parse().unwrap()).unwrap();
        Self { spider, plan }
    }

    fn builtin(name: &str, dates: Option<[&str; 2]>) -> Self {
        Self::new(Registry::builtin().get(name).unwrap(), dates)
    }

    /// A listing at example.com with these keys, whose entries' `link`s are the data.
    fn listing(keys: &str) -> Self {
        let text =
            format!("[step.a]\nrequest.url = 'https://example.com/list'\n{keys}\n[step.b]\nrequest.url = '{{link}}'");
        Self::new(load(&[("own.toml", &text)]).get("own").unwrap(), None)
    }

    fn first(&self) -> Task<String> {
        self.spider.first_tasks(&self.plan, 0).unwrap().next().unwrap()
    }

    fn answer(&self, task: &Task<String>, body: &str) -> Result<Made, ParseError> {
        let (mut made, response) = (Made::default(), Response::new(task.request.clone(), 200, body.to_owned()));
        self.spider.handle(&self.plan, task.step.as_ref().unwrap(), &response, &mut made).map(|_| made)
    }

    fn answer_first(&self, body: &str) -> Result<Made, ParseError> {
        self.answer(&self.first(), body)
    }
}

#[test]
fn a_mistake_names_its_file_line_and_nearest_key_and_stops_no_other_spider() {
    let step = "[step.data]\nrequest.url = 'https://example.com/'\n";
    let mistakes = [
        (format!("publsher = 'x'\n{step}"), "bad.toml:1: ", "Did you mean publisher?"),
        (format!("extend = 'ghana'\n{step}"), "bad.toml:1: ", "Did you mean extends?"),
        (format!("{step}request.name.segmnts = 2"), "bad.toml:3: ", "Did you mean segments?"),
        (format!("{step}pages.nextlink.at = '/next'"), "bad.toml:3: ", "Did you mean next_link?"),
        (format!("{step}pages.next_link.at = 'links.next'"), "bad.toml:3: ", "/links/next"),
        (format!("{step}pages.count.at = '/pages'"), "bad.toml:3: ", "later pages must differ"),
        (format!("\nsettings.politeness.dealy = '1s'\n{step}"), "bad.toml:2: ", "Did you mean delay?"),
        (
            format!("dates.by = 'year'\n{step}each.period = 'year'\nrequest.name = '{{yaer}}'"),
            "bad.toml:5: ",
            "mean year?",
        ),
        ("extends = 'ghana'\n\nstep.months.select.revers = true".to_owned(), "bad.toml:3: ", "Did you mean reverse?"),
        (format!("{step}pages.counter.last = 3\nrequest.query.a = '{{offset}}'"), "bad.toml:3: ", "a page's size"),
        (format!("{step}pages.next_link.at.cs = 'a'"), "bad.toml:3: ", "Did you mean css?"),
        (format!("{step}request.encoding = 'latin-99'"), "bad.toml:3: ", "isn't an encoding"),
        (format!("{step}request.method = 'GET ALL'"), "bad.toml:3: ", "one word"),
        (format!("{step}request.folder = 'a'"), "bad.toml:3: ", "only plain files"),
        (format!("{step}select = {{ text = '(a)', fields.b = '2' }}"), "bad.toml:3: ", "no group"),
        (format!("{step}select.xml = '//item'"), "bad.toml:3: ", "isn't a path"),
        ("[step.data]\nrequest.url = 'example.com/a'".to_owned(), "bad.toml:2: ", "starts with http"),
        ("extends = 'gana'".to_owned(), "bad.toml:1: ", "Did you mean ghana?"),
        ("extends = 'opentender'".to_owned(), "bad.toml extends)", "{code}"),
        ("country = 'x'\ncountry = ".to_owned(), "bad.toml:2: ", ""),
        (String::new(), "bad.toml:1: ", "needs a step"),
    ];
    for (text, place, hint) in mistakes {
        let registry = load(&[("bad.toml", &text), ("good.toml", step)]);
        let error = registry.get("bad").err().expect(&text);
        assert!(error.contains(place) && error.contains(hint), "{text}\n{error}");
        assert_eq!(registry.notices(), [error]);
        assert!(registry.get("good").is_ok());
    }
}

#[test]
fn spiders_that_extend_each_other_are_refused() {
    let registry = load(&[("a.toml", "extends = 'b'"), ("b.toml", "extends = 'a'")]);
    assert!(registry.get("a").err().unwrap().contains("extends itself"));
}

#[test]
fn a_users_file_mends_a_built_in_spider_with_a_notice_and_the_default_manners() {
    let registry = load(&[("ghana.toml", "\u{feff}extends = 'ghana'\r\nconstants.root = 'https://example.com'")]);
    assert!(matches!(registry.notices(), [notice] if notice.ends_with("replaces the built-in ghana.")));
    let walk = Walk::new(registry.get("ghana").unwrap(), None);
    assert_eq!(walk.first().request.url.host_str(), Some("example.com"));
    assert!(walk.spider.describe().settings.is_empty());
}

#[test]
fn a_shared_definition_is_no_spider() {
    let shared = "[step.data]\nrequest.url = 'https://example.com/{code}'";
    let registry = load(&[("platforms/shop.toml", shared), ("a/own.toml", "extends = 'shop'\nconstants.code = 'x'")]);
    assert!(registry.notices().is_empty() && registry.get("shop").is_err());
    assert_eq!(Walk::new(registry.get("own").unwrap(), None).first().request.url.path(), "/x");
}

#[test]
fn the_documented_examples_load() {
    let examples = include_str!("../../docs/toml-spiders.md").split("```toml").skip(1);
    for example in examples.map(|rest| rest.split("```").next().unwrap()) {
        assert_eq!(load(&[("example.toml", example)]).notices(), [""; 0]);
    }
}

#[test]
fn a_remote_page_cannot_link_to_a_local_file() {
    let walk = Walk::listing("select = { css = 'a', fields.link = '@href' }");
    let made = walk.answer_first("<a href='file:///made/up.json'></a><a href='ok.json'></a>").unwrap();
    assert_eq!(made.urls(), ["https://example.com/ok.json"]);
    assert!(matches!(&made.errors[..], [error] if error.message.contains("file:///made/up.json")));
}

#[test]
fn an_entry_that_lacks_its_field_is_a_failure_and_one_that_is_null_is_not() {
    let walk = Walk::listing("select = { json = '/*', fields.link = '/url' }");
    let made = walk.answer_first(r#"[{"url": "a"}, {"url": null}, {"uri": "c"}]"#).unwrap();
    assert_eq!(made.urls(), ["https://example.com/a"]);
    assert!(matches!(&made.errors[..], [error] if error.message == "1 of 3 entries lack /url"));
}

#[test]
fn only_an_empty_or_null_array_is_an_empty_listing() {
    let walk = Walk::listing("select = { json = '/data/*/files/*', fields.link = '', optional = true }");
    for empty in [r#"{"data": []}"#, r#"{"data": null}"#, r#"{"data": [{"files": [ ]}]}"#] {
        assert!(walk.answer_first(empty).unwrap().tasks.is_empty());
    }
    for changed in ["{}", r#"{"data": {}}"#, r#"{"data": "none"}"#, r#"{"data": [{"documents": ["a"]}]}"#] {
        assert!(walk.answer_first(changed).err().expect(changed).to_string().contains("/data/*/files/*"));
    }
}

#[test]
fn later_pages_keep_what_arguments_added_to_the_first() {
    let walk = Walk::builtin("brazil_medicamentos_transparentes", None);
    let first = walk.first();
    let filtered = Task { request: first.request.query("state", "sp"), ..first };
    let made = walk.answer(&filtered, r#"{"response": {"count": "101", "records": []}}"#).unwrap();
    assert!(matches!(made.urls()[..], [url] if url.ends_with("?skip=100&take=100&state=sp")));
}

#[test]
fn results_that_a_source_cannot_reach_are_reported() {
    let made = Walk::builtin("mexico_quien_es_quien_releases", None).answer_first(r#"{"count": 10001}"#).unwrap();
    assert_eq!((made.tasks.len(), made.errors[0].cause), (9, Cause::Paging));

    let datasets = format!(r#"{{"datasets": [{}]}}"#, [r#"{"uri": "a"}"#; 100].join(","));
    let made = Walk::builtin("bulgaria", None).answer_first(&datasets).unwrap();
    assert_eq!((made.tasks.len(), made.errors[0].cause), (100, Cause::Paging));
}

#[test]
fn an_empty_page_before_the_total_is_a_failure() {
    let walk = Walk::builtin("liberia_releases", None);
    let made = walk.answer_first(r#"{"total": 2, "items": [{"id": "a"}]}"#).unwrap();
    let made = walk.answer(&made.tasks[1], r#"{"total": 2, "items": []}"#).unwrap();
    assert!(made.tasks.is_empty() && made.errors[0].message.contains("only 1 of 2"));
}

#[test]
fn a_file_is_taken_if_it_overlaps_the_range_or_has_no_date() {
    let names = ["mensuel_20230401_20230505", "hebdo_20230401_20230407", "other"];
    let resources = names.map(|name| format!(r#"{{"format": "json", "url": "/{name}.json"}}"#)).join(",");
    let walk = Walk::builtin("canada_quebec", Some(["2023-05", "2023-05"]));
    let made = walk.answer_first(&format!(r#"{{"result": {{"resources": [{resources}]}}}}"#)).unwrap();
    assert!(matches!(made.urls()[..], [a, b] if a.contains(names[0]) && b.contains(names[2])));
}

#[test]
fn a_year_is_read_from_a_files_name_and_not_its_directory() {
    let names = ["2017", "2021", "Dataset-2021-01-01-2021-12-31", "Dataset-2020-01-01-2021-01-01", "v123456", "all"];
    let links = names.map(|name| format!("<li><a href='/files/2021-04/{name}.json'></a>")).concat();
    let made = Walk::builtin("netherlands", Some(["2021", "2021"])).answer_first(&format!("<article>{links}")).unwrap();
    let taken: Vec<_> = made.tasks.iter().map(|task| task.request.file_name().replace(".json", "")).collect();
    assert_eq!(taken, [names[5], names[4], names[2], names[1]]);
}

#[test]
fn a_feed_stops_at_the_end_of_the_range() {
    let page = r#"{"data": [{"id": "a", "dateModified": "2024-01-31T23:00:00.5+00:00"},
        {"id": "b", "dateModified": "2024-02-01T00:00:01+00:00"}], "next_page": {"uri": "/next"}}"#;
    let made = Walk::builtin("ukraine", Some(["2024-01", "2024-01"])).answer_first(page).unwrap();
    assert!(matches!(made.urls()[..], [url] if url.ends_with("/tenders/a?opt_schema=ocds")));
}
