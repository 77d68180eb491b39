//! `crawl pluck`

use crate::site::{Site, package, package_of};

#[test]
fn each_source_gets_a_value_or_the_reason_for_none() {
    let site = Site::new();
    site.serve("https://p.example/alive", package(&["2010", "2011", "2009"]));
    site.one_page_spider("alive", "");
    site.one_page_spider("dead", "");
    site.one_page_spider("locked", "credentials.TOKEN.from = 'the test'");
    site.crawl("pluck alive dead locked -r /id -t 3").exits(3).says("skipped: locked needs the environment variable");
    let mut rows: Vec<_> = site.read("pluck-release-id.csv").lines().map(str::to_owned).collect();
    rows.sort();
    assert_eq!(rows, ["201,alive", "error: HTTP 404 Not Found,dead"]);
    site.crawl("pluck alive -r /id").exits(0);
    assert_eq!(site.read("pluck-release-id.csv"), "2011,alive\n");
    site.crawl("pluck alive").exits(0).says("error: /date not found");
    site.crawl("pluck dead").exits(1);
    site.crawl("pluck alve").exits(2).says("alive");
    site.crawl("run alive -a package_pointer=/uri").exits(2).says("crawl pluck --package-pointer");
    assert!(!site.folder.path().join("data").exists());
}

#[test]
fn metadata_is_found_after_the_releases_unless_the_bytes_are_limited() {
    let (site, mut big) = (Site::new(), package_of(5000));
    big["license"] = "=last".into();
    site.serve("https://p.example/big", big);
    site.one_page_spider("big", "format.stages = ['resize']");
    for options in ["", "--max-bytes 1000"] {
        site.crawl(&format!("pluck big -p /license --set paths.pluck=plucked {options}")).exits(0);
    }
    let rows = "'=last,big\nerror: /license not found within initial bytes,big\n";
    assert_eq!(site.read("plucked/pluck-package-license.csv"), rows);
    site.crawl("pluck big -p /releases/3/id --max-bytes 1000").exits(0);
    assert_eq!(site.read("pluck-package-releases-3-id.csv"), "3,big\n");
}
