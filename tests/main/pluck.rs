//! `crawl pluck`

use crate::direct::{Site, package};

#[test]
fn each_source_gets_a_value_or_the_reason_for_none() {
    let mut site = Site::new();
    site.server.mock("GET", "/gone").with_status(404).create();
    site.publish("/pages/a", &package(12));
    site.one_page_spider("alive", "/pages/a");
    site.one_page_spider("dead", "/gone");
    site.spider("locked", "credentials.TOKEN.from = 'the test'\nstep.data.request.url = 'ROOT/pages/a'");
    let table = site.run("pluck alive dead locked --truncate 3", 3).out;
    assert!(table.contains("skipped: locked needs the environment variable TOKEN"), "{table}");
    let mut rows: Vec<_> = site.read("pluck-release-date.csv").lines().map(str::to_owned).collect();
    rows.sort();
    assert_eq!(rows, ["201,alive", "error: HTTP 404 Not Found,dead"]);
    site.run("pluck alive", 0);
    assert_eq!(site.read("pluck-release-date.csv"), "2011,alive\n");
    site.run("pluck dead", 1);
    assert!(site.run("pluck alve", 2).err.contains("alive"));
    assert!(site.run("run alive -a package_pointer=/uri", 2).err.contains("crawl pluck --package-pointer"));
    assert!(!site.path("data").exists());
}

#[test]
fn metadata_is_found_after_the_releases_unless_the_bytes_are_limited() {
    let site = Site::new();
    site.publish("/pages/big", &package(5000));
    site.spider("big", "format.stages = ['resize']\nstep.data.request.url = 'ROOT/pages/big'");
    for options in ["", " --max-bytes 1000"] {
        site.run(&format!("pluck big -p /license --set paths.pluck=plucked{options}"), 0);
    }
    let rows = "'=last,big\nerror: /license not found within initial bytes,big\n";
    assert_eq!(site.read("plucked/pluck-package-license.csv"), rows);
    site.run("pluck big -p /releases/3/id --max-bytes 1000", 0);
    assert_eq!(site.read("pluck-package-releases-3-id.csv"), "3,big\n");
}
