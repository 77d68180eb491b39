//! Listings in every format, the ways of paging, and steps through links and forms, from the command line.

use mockito::Matcher;

use crate::site::Site;

const LIST: &str = "https://p.example/list";

/// A site whose spider asks for [`LIST`] with these keys, and writes a file for each entry's `id`.
fn listing(keys: &str) -> Site {
    let site = Site::new();
    site.plain_spider(&format!("[step.list]\nrequest.url = '{LIST}'\nwrite.'{{id}}' = ''\n{keys}"));
    site
}

fn serve_pages(site: &Site, pages: &[&str]) {
    for (number, page) in (1..).zip(pages) {
        site.serve(&format!("{LIST}?p={number}"), page);
    }
}

#[test]
fn each_format_gives_its_entries_and_shows_what_was_there_when_nothing_matches() {
    for (select, body, shown) in [
        ("json = '/*', fields.id = '/n'", r#"[{"n": "007"}, {"n": "é b"}]"#, r#"{"m": "007"}"#),
        ("yaml = '/*', fields.id = '/n'", "- n: 007\n- n: é b", r#"{"m":"007"}"#),
        ("xml = 'a/b', fields.id = 'n'", "<a><b><n>007</n></b><b><n>é b</n></b></a>", "<b> with m"),
        ("csv = true, fields.id = 'n'", "\u{feff}N;x\r\n007;1,5\r\n\r\n\"é b\";\"2\n\"", "the headings are: M, x"),
        ("css = 'p', fields.id = 'n'", "<p><n>007</n><p><n> é b</n>", "<p><m>007</m></p>"),
        (r"text = '^n=(?<id>.+)$'", "n=007\r\nn=é b\r\n", "starts m=007"),
    ] {
        let site = listing(&format!("select = {{ {select} }}"));
        site.serve(LIST, body);
        site.crawl("run own").exits(0);
        assert_eq!(site.plain_names(), ["007", "é b"], "{select}");
        site.serve(LIST, body.replace('n', "m").replace('N', "M"));
        site.crawl("run own").exits(1).says(shown);
    }
}

#[test]
fn a_csv_row_that_is_too_long_or_never_ends_is_reported() {
    let site = listing("select = { csv = ',', fields.id = 'id' }");
    site.serve(LIST, "A title\n\nname,id\nAnn,1\nSmith, Bob,2\nCy,3,");
    site.crawl("run own").exits(3).says("3 cells under 2 headings: Smith | Bob | 2");
    assert_eq!(site.plain_names(), ["1", "3"]);
    site.serve(LIST, "id,name\n1,\"Ann\n2,Bob\n");
    site.crawl("run own").exits(1).says("a quotation never closes");
}

#[test]
fn a_listing_is_read_in_the_encoding_that_is_declared_or_given_or_likely() {
    let css = "select = { css = 'p', fields.id = '' }";
    let json = "request.encoding = 'latin-1'\nselect = { json = '/*', fields.id = '' }";
    let cases: [(&str, &[u8], _); 6] = [
        (css, b"<meta charset=koi8-r><p>\xc4\xc1", Ok("да")),
        (css, b"<p>Licitaci\xf3n p\xfablica", Ok("Licitación pública")),
        (
            "select = { xml = 'a/b', fields.id = '' }",
            b"<?xml version='1.0' encoding='iso-8859-2'?><a><b>\xb3</b></a>",
            Ok("ł"),
        ),
        ("select = { csv = true, fields.id = 'n' }", b"\xff\xfen\0\n\0\xe9\0", Ok("é")),
        (json, b"[\"\xe9\"]", Ok("é")),
        (css, b"<meta charset=utf-8><p>caf\xe9", Err("request.encoding")),
    ];
    for (keys, bytes, expected) in cases {
        let site = Site::new();
        site.plain_spider(&format!("[step.list]\nrequest.path = 'a list'\nwrite.'{{id}}' = ''\n{keys}"));
        std::fs::write(site.folder.path().join("a list"), bytes).unwrap();
        let ran = site.run("run own");
        match expected {
            Ok(name) => assert_eq!((ran.exits(0).status, site.plain_names()), (0, vec![name.to_owned()])),
            Err(advice) => drop(ran.exits(1).says(advice)),
        }
    }
}

#[test]
fn a_counter_asks_for_each_page_once_and_does_not_store_the_one_that_ends_it() {
    for (counter, pages, stored) in [
        ("", &["[1]", "[2]", "[ ]"][..], 2),
        ("while_found = '/data/*'", &[r#"{"data": [1]}"#, r#"{"data": []}"#], 1),
        ("while_found.css = 'td'", &["<table><td>1", "<table><td>2", "<p>None"], 2),
        ("while_found.css = 'p'", &["<!doctype html><title>A</title><p>", "<!doctype html><title>A: 2</title>"], 1),
        ("until_found.text = 'No more'", &["one", "No more"], 1),
        ("has_more = '/more'", &[r#"{"more": true}"#, r#"{"more": false}"#], 2),
        ("has_more.link = 'next'", &["<a href=x>Next</a>", "<a href=#>Next</a>"], 2),
        ("last = 2", &["same", "same"], 2),
        ("until_found.text = 'No more'", &["one", "two", "two"], 2),
    ] {
        let site = Site::new();
        site.plain_spider(&format!(
            "[step.a]\nrequest = {{ url = '{LIST}?p={{page}}', name = '{{page}}' }}\npages.counter = {{ {counter} }}"
        ));
        serve_pages(&site, pages);
        site.crawl("run own").exits(0);
        assert_eq!(site.plain_files().into_values().collect::<Vec<_>>(), pages[..stored], "{counter}");
        assert_eq!(site.asked().len(), pages.len(), "{counter}");
    }
}

#[test]
fn an_error_in_place_of_a_page_is_not_taken_for_the_end() {
    let json = "select = { json = '/data/*', fields.id = '' }";
    let css = "select = { css = 'li', fields.id = '' }";
    for (keys, first, second) in [
        (format!("pages.counter = {{}}\n{json}"), r#"{"data": [1]}"#, r#"{"error": "Slow down"}"#),
        (format!("pages.counter = {{}}\n{css}"), "<!doctype html><title>List</title><li>1", "<title>Slow down</title>"),
        (format!("pages.counter.always.css = 'ul'\n{css}"), "<ul><li>1", "<p>Slow down"),
        (format!("pages.next_link.at.css = 'a'\n{css}"), "<a href='?p=2'></a><li>1", "<p>Slow down"),
    ] {
        let site = listing(&format!("request.query.p = '{{page}}'\n{keys}"));
        serve_pages(&site, &[first, second]);
        site.crawl("run own").exits(3).says("Slow down");
    }
}

#[test]
fn a_counter_goes_through_local_files_until_one_is_missing() {
    let site = Site::new();
    site.plain_spider("[step.a]\nrequest.path = 'in/#{page}.txt'\npages.counter = { first = 0, until_status = 404 }");
    site.run("run own").exits(1).says("there is no such file");
    (0..2).for_each(|number| site.write(&format!("in/#{number}.txt"), &number.to_string()));
    site.run("run own").exits(0);
    assert_eq!(site.plain_names(), ["#0.txt", "#1.txt"]);
}

#[test]
fn the_next_page_is_found_in_any_format() {
    let (css, xml) = ("select = { css = 'li', fields.id = '' }", "select = { xml = 'f/e', fields.id = '' }");
    let yaml = "select = { yaml = '/ids/*', fields.id = '' }";
    for (pages, select, first, second) in [
        ("next_link.at.link = 'next'", css, "<li>1</li><a href='?p=2'>Next »</a>", "<li>2"),
        ("next_link.at.css = '.n'", css, "<li>1</li><a class=n href='?p=2'>»</a>", "<li>2</li><a class=n>»</a>"),
        (
            "next_link.at.xml = 'f/l[rel=next]@href'",
            xml,
            "<f><l href='x'/><l rel='next' href='?p=2'/><e>1</e></f>",
            "<f><e>2</e></f>",
        ),
        ("next_link.at.yaml = '/next'", yaml, "next: '?p=2'\nids: [1]", "next:\nids: [2]"),
        ("count.at = { css = 'p', capture = 'of (\\d+)' }", css, "<p>Page 1 of 2</p><li>1", "<li>2"),
        ("total = { at.css = 'p', size = 1000 }", css, "<p>1,001</p><li>1", "<li>2"),
    ] {
        let site = listing(&format!("request.query.p = '{{page}}'\npages.{pages}\n{select}"));
        serve_pages(&site, &[first, second]);
        site.crawl("run own").exits(0);
        assert_eq!(site.plain_names(), ["1", "2"], "{pages}");
    }
}

#[test]
fn a_next_link_that_is_not_on_the_first_web_page_is_a_failure() {
    let site = listing("pages.next_link.at.link = 'Nxet'\nselect = { css = 'li', fields.id = '' }");
    site.serve(LIST, "<li>1</li> <a href='?p=2'>Next</a>");
    site.crawl("run own").exits(3).says(r#"a link that reads "Nxet", but there is none in a page with 1 link"#);
}

#[test]
fn a_cursor_and_a_link_header_lead_on() {
    let site =
        listing("request.query.c = '{cursor}'\npages.cursor.at.xml = 'f/t'\nselect = { xml = 'f/e', fields.id = '' }");
    site.serve(LIST, "<f><e>1</e><t>a&amp;b</t></f>");
    site.serve(&format!("{LIST}?c=a%26b"), "<f><e>2</e><t/></f>");
    site.crawl("run own").exits(0);
    assert_eq!(site.plain_names(), ["1", "2"]);

    let (site, mut server) = (Site::new(), mockito::Server::new());
    let links = r#"</9>; rel="last", </2>; rel="next""#;
    server.mock("GET", "/1").with_header("link", links).with_body("one").create();
    server.mock("GET", "/2").with_body("two").create();
    site.plain_spider(&format!("[step.a]\nrequest.url = '{}/1'\npages.next_link.at.header = 'Link'", server.url()));
    site.run("run own --no-throttle --set politeness.robots=off").exits(0);
    assert_eq!(site.plain_names(), ["1", "2"]);
}

#[test]
fn a_link_is_chosen_by_case_then_shortest_text_and_is_relative_to_the_base() {
    let site = Site::new();
    let steps = "[step.b]\neach.value.year = [2020, 2021, 2022]\nrequest.click = 'Notices {year}'";
    site.plain_spider(&format!("[step.a]\nrequest.url = '{LIST}'\n{steps}"));
    let links = [
        ("#", "Notices 2020"),
        ("no", "notices 2020"),
        ("no", "All Notices 2020 (old)"),
        ("a", "Notices\n 2020 »"),
        ("b", "NOTICES 2021"),
    ];
    let links = links.map(|(href, text)| format!("<a href='{href}'>{text}</a>")).concat();
    site.serve(LIST, format!("<base href='/in/'>{links}"));
    ["a", "b"].iter().for_each(|name| site.serve(&format!("https://p.example/in/{name}"), name));
    site.crawl("run own").exits(3).says(r#"expected a link that reads "Notices 2022""#);
    assert_eq!(site.plain_names(), ["a", "b"]);
}

#[test]
fn a_search_goes_through_a_link_and_a_form_with_its_cookies_and_then_its_pages() {
    let (site, mut server) = (Site::new(), mockito::Server::new());
    server.mock("GET", "/").with_header("set-cookie", "s=1").with_body("<a href=terms>I agree</a>").create();
    let form = "<meta charset=latin1><form method=post action=go><input type=hidden name=state value=7>\
                <input name=q><input type=submit name=clear><button name=do value=find>Find</button></form>";
    server.mock("GET", "/terms").match_header("cookie", "s=1").with_body(form).create();
    for (page, body) in [(1, "<meta charset=latin1><li>a"), (2, "<meta charset=latin1><li>b"), (3, "None")] {
        let sent = format!("state=7&do=find&p={page}&q=caf%E9");
        server.mock("POST", "/go").match_header("cookie", "s=1").match_body(&*sent).with_body(body).create();
    }
    site.plain_spider(&format!(
        "step.home.request.url = '{}'\nstep.terms.request.click = 'agree'\n[step.results]
         request = {{ submit = 'button', form = {{ q = 'café', p = '{{page}}' }} }}\npages.counter = {{}}
         select = {{ css = 'li', fields.id = '' }}\nwrite.'{{id}}' = ''",
        server.url()
    ));
    site.run("run own --no-throttle --set politeness.robots=off").exits(0);
    assert_eq!(site.plain_names(), ["a", "b"]);
}

#[test]
fn the_same_form_on_two_pages_is_submitted_from_each() {
    let site = Site::new();
    let steps = "[step.b]\nrequest = { submit = 'form', name.parameters = ['id'] }";
    site.plain_spider(&format!("[step.a]\neach.value.n = [1, 2]\nrequest.url = '{LIST}?p={{n}}'\n{steps}"));
    serve_pages(&site, &["<form action=get><input name=id value=a>", "<form action=get><input name=id value=b>"]);
    ["a", "b"].iter().for_each(|id| site.serve(&format!("https://p.example/get?id={id}"), id));
    site.crawl("run own").exits(0);
    assert_eq!(site.plain_names(), ["id-a", "id-b"]);
}

#[test]
fn any_method_sends_a_body_whose_values_are_escaped_for_its_type() {
    let (site, mut server) = (Site::new(), mockito::Server::new());
    let asked = server.mock("PUT", "/a").match_header("content-type", "text/xml");
    let asked = asked.match_body(Matcher::Exact("<q>a&lt;b</q>".into())).with_body("done").create();
    site.plain_spider(&format!(
        "arguments.q = {{}}\n[step.a.request]\nurl = '{}/a'\nmethod = 'put'\nheaders.Content-Type = 'text/xml'\nbody = '<q>{{q}}</q>'",
        server.url()
    ));
    site.run("run own -a q=a<b --set politeness.robots=off").exits(0);
    asked.assert();
}

#[test]
fn stages_that_do_not_fit_are_a_mistake_with_its_line() {
    let site = listing("select = { json = '/*', fields.id = '' }");
    site.write("spiders/own.toml", &site.read("spiders/own.toml").replacen('\n', "\nformat.stages = ['resize']\n", 1));
    site.crawl("run own").exits(2).says("own.toml:2: the stage resize can't apply to plain files");
}

#[test]
fn signed_links_that_differ_only_in_their_query_are_each_followed() {
    let site = Site::new();
    let steps =
        "select = { css = 'a', fields.link = '@href' }\n[step.b]\nrequest = { url = '{link}', perishable = true }";
    site.plain_spider(&format!("[step.a]\nrequest.url = '{LIST}'\n{steps}"));
    site.serve(LIST, "<a href='get?id=1&sig=x'></a><a href='get?id=2&sig=x'></a><a href='get?id=2&sig=y'></a>");
    ["1&sig=x", "2&sig=y"].iter().for_each(|query| site.serve(&format!("https://p.example/get?id={query}"), query));
    site.crawl("run own").exits(0);
    assert_eq!(site.data_files().len(), 2);
}

#[test]
fn a_resumed_crawl_goes_back_for_the_cookies_that_it_has_lost() {
    let (site, mut server) = (Site::new(), mockito::Server::new());
    server.mock("GET", "/").with_header("set-cookie", "s=1").create();
    let steps = "step.terms.request.url = '/terms'\nstep.data.request.click = 'Data'";
    site.plain_spider(&format!("step.home = {{ request.url = '{}', store = false }}\n{steps}", server.url()));
    server.mock("GET", "/terms").match_header("cookie", "s=1").with_body("<a href=data>Data</a>").create();
    let command = "run own --no-throttle --set politeness.robots=off --resume";
    site.run(command).exits(1);
    server.mock("GET", "/data").match_header("cookie", "s=1").with_body("granted").create();
    site.run(command).exits(0);
    assert_eq!(site.plain_files()["data"], "granted");
}

#[test]
fn a_remote_value_cannot_make_a_path() {
    let site = Site::new();
    let steps = "select = { css = 'p', fields.name = '' }\n[step.b]\nrequest.path = '{name}'";
    site.plain_spider(&format!("[step.a]\nrequest.url = '{LIST}'\n{steps}"));
    site.write("private.txt", "made up");
    site.serve(LIST, "<p>private.txt");
    site.crawl("run own").exits(1).says("isn't an http or https URL");
    assert!(site.data_files().is_empty());
}
