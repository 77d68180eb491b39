//! Exports of made-up releases, as DuckDB and LibreOffice read them. `.ci/services/readers.py` installs those.

use std::process::Command;

use crate::site::{Ran, Site};

const RELEASES: &str = r#"{"releases": [
    {"ocid": "x", "id": "007", "date": "2020-01-01T01:00:00+01:00", "tender": {"title": "=1+1", "hasEnquiries": true},
     "count": 9007199254740993, "awards": [{"id": "1", "value": {"amount": 1.5}}, {"id": "2", "value": {"amount": 2}}]},
    {"ocid": "y", "id": "2", "tender": {"title": "Año, \"b\"\nc"}, "count": 1}
]}"#;

fn exported(target: &str) -> Site {
    let site = Site::new();
    site.serve("https://p.example/a", RELEASES);
    site.crawl(&format!("get https://p.example/a --export {target}")).exits(0);
    site
}

#[test]
fn duckdb_reads_and_joins_the_parquet_files() {
    let site = exported("out.parquet");
    let query = |sql: &str| {
        let mut python = Command::new("/tmp/crawl-test-readers/bin/python");
        python.args(["-I", "-c", "import duckdb, sys; print(*duckdb.sql(sys.argv[1]).fetchall())", sql]);
        Ran::of(python.current_dir(site.folder.path().join("out.parquet"))).exits(0).stdout.trim().to_owned()
    };
    assert_eq!(
        query("SELECT id, epoch_ms(date), tender_title, tender_hasEnquiries, count FROM 'releases.parquet'"),
        r#"('007', 1577836800000, '=1+1', True, 9007199254740993) ('2', None, 'Año, "b"\nc', None, 1)"#
    );
    let joined = "'releases.parquet' JOIN 'awards.parquet' USING (releases_link)";
    assert_eq!(query(&format!("SELECT tender_title, sum(value_amount) FROM {joined} GROUP BY 1")), "('=1+1', 3.5)");
}

#[test]
#[ignore = "needs LibreOffice: .ci/services/readers.py libreoffice"]
fn libreoffice_shows_text_as_text_and_every_digit() {
    let site = exported("out.xlsx");
    let profile = format!("-env:UserInstallation=file://{}/profile", site.folder.path().display());
    // UTF-8, with every text cell in quotes, and a file for each sheet.
    let filter = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,true,true,false,false,false,-1";
    let mut office = Command::new("soffice");
    office.args([&profile, "--headless", "--convert-to", filter, "out.xlsx"]).current_dir(site.folder.path());
    Ran::of(&mut office).exits(0);
    let releases = r#""ocid","id","date","tender/title","tender/hasEnquiries","count"
"x","007","2020-01-01T01:00:00+01:00","=1+1",TRUE,"9007199254740993"
"y","2",,"Año, ""b""
c",,1
"#;
    assert_eq!(site.read("out-releases.csv"), releases);
    assert!(site.read("out-awards.csv").ends_with("\"x\",\"007\",\"1\",1.5\n\"x\",\"007\",\"2\",2\n"));
}
