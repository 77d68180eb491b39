//! Exports of a made-up crawl with no journal, read back.

use std::fs;
use std::path::PathBuf;

use calamine::{Data, Reader, Xlsx};
use parquet::file::reader::SerializedFileReader;
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::model::Settings;

struct Crawl(TempDir);

impl Crawl {
    fn of(list: &str, entries: &Value) -> Self {
        let crawl = Self(TempDir::new().unwrap());
        fs::create_dir_all(crawl.path("spider/20200101_000000/000")).unwrap();
        let package = json!({"version": "1.1", list: entries});
        fs::write(crawl.path("spider/20200101_000000/000/1.json"), package.to_string()).unwrap();
        crawl
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn try_export(&self, name: &str, selection: Selection, watch: Watch) -> Result<Tally> {
        let source = Source::open(&self.path("spider/20200101_000000"), selection, Settings::default().limits)?;
        let target: Target = self.path(name).to_str().unwrap().parse().unwrap();
        Ok(target.write(&source, Replace::Ours, watch)?.tally)
    }

    fn export(&self, name: &str) -> PathBuf {
        self.try_export(name, Selection::default(), &|_| Ok(())).unwrap();
        self.path(name)
    }

    fn ids(&self, selection: Selection) -> (Vec<Value>, Tally) {
        let tally = self.try_export("out.jsonl", selection, &|_| Ok(())).unwrap();
        let lines = fs::read_to_string(self.path("out.jsonl")).unwrap();
        (lines.lines().map(|line| line.parse::<Value>().unwrap()["id"].clone()).collect(), tally)
    }
}

fn query(database: &Path, sql: &str) -> Vec<String> {
    let database = Connection::open(database).unwrap();
    database.prepare(sql).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn dates_trim_by_instant_and_count_whole() {
    let dates = ["2019-12-31T23:59:59Z", "2019-12-31T23:00:00-05:00", "2020-06-30T23:59:59.9Z", "2020-07-01", "soon"];
    let crawl = Crawl::of("releases", &(0..).zip(dates).map(|(id, date)| json!({"id": id, "date": date})).collect());
    let selection = Selection { from: "2020".parse().ok(), until: "2020-06".parse().ok(), ..Selection::default() };
    let (ids, tally) = crawl.ids(selection);
    assert_eq!((ids, tally.trimmed, tally.undated), (vec![json!(1), json!(2)], 2, 1));
}

#[test]
fn records_give_their_compiled_or_embedded_releases() {
    let records = json!([
        {"ocid": "a", "releases": [{"ocid": "a", "id": "a1"}], "compiledRelease": {"ocid": "a", "id": "a*"}},
        {"ocid": "b", "releases": [{"ocid": "b", "id": "b1"}, {"ocid": "b", "id": "b2"}]},
        {"ocid": "c", "releases": [{"url": "https://publisher.example/c"}]},
    ]);
    let (ids, tally) = Crawl::of("records", &records).ids(Selection { form: Form::Releases, ..Selection::default() });
    assert_eq!((ids, tally.records, tally.lost), (vec![json!("a*"), json!("b1"), json!("b2")], 3, 1));
}

#[test]
fn links_join_rows_whose_ids_are_missing_or_shared() {
    let release = |title| {
        json!({"ocid": "a", "id": "1", "awards": [
            {"title": title, "items": [{"id": 1, "quantity": 2}]},
            {"title": "other", "items": [{"id": 1, "quantity": 5}]},
        ]})
    };
    let crawl = Crawl::of("releases", &json!([release("x"), release("y")]));
    let sql = "SELECT title || ' ' || quantity || ' ' || typeof(awards_items.id) || ' ' || awards_items.releases_id
               FROM awards JOIN awards_items USING (awards_link) ORDER BY awards_link";
    assert_eq!(
        query(&crawl.export("out.sqlite"), sql),
        ["x 2.0 text 1", "other 5.0 text 1", "y 2.0 text 1", "other 5.0 text 1"]
    );
}

#[test]
fn odd_names_and_mixed_values_reach_sqlite_whole() {
    let long: Value = json!(u64::MAX);
    let releases = json!([{"x": 1, "X": true, "a\"); --": [{"b": [1, "c"]}]}, {"x": "one"}, {"x": long}]);
    let crawl = Crawl::of("releases", &releases);
    let database = crawl.export("out.sqlite");
    let values = query(&database, "SELECT quote(x) || quote(X_2) FROM releases");
    assert_eq!(values, ["11", "'one'NULL", "'18446744073709551615'NULL"]);
    assert_eq!(query(&database, "SELECT b FROM a______"), [r#"[1,"c"]"#]);
}

#[test]
fn blank_and_quoted_amounts_leave_a_column_of_numbers() {
    let amounts = [json!(1), json!(""), json!("2.50")];
    let crawl = Crawl::of("releases", &amounts.iter().map(|it| json!({"tender": {"value": {"amount": it}}})).collect());
    let values = query(&crawl.export("out.sqlite"), "SELECT quote(tender_value_amount) FROM releases");
    assert_eq!(values, ["1.0", "NULL", "2.5"]);
}

#[test]
fn parquet_columns_are_typed() {
    let releases = json!([{"id": 1, "date": "1970-01-01T01:00:00+01:00", "n": 7, "ok": true, "tender": {"value": {"amount": 3}}}, {}]);
    let crawl = Crawl::of("releases", &releases);
    let reader =
        SerializedFileReader::try_from(crawl.export("out.parquet").join("releases.parquet").as_path()).unwrap();
    let rows: Vec<Vec<_>> = (reader.into_iter().map(Result::unwrap))
        .map(|row| row.get_column_iter().map(|(_, value)| format!("{value:?}")).collect())
        .collect();
    assert_eq!(rows[0], ["Long(1)", "Str(\"1\")", "TimestampMicros(0)", "Long(7)", "Bool(true)", "Double(3.0)"]);
    assert_eq!(rows[1], ["Long(2)", "Null", "Null", "Null", "Null", "Null"]);
}

#[test]
fn a_long_table_carries_on_in_other_sheets_and_a_long_cell_is_cut() {
    let releases = (0..9)
        .map(|id| json!({"ocid": "x", "id": id, "note": "😀".repeat(if id == 8 { 20_000 } else { 1 })}))
        .collect();
    let crawl = Crawl::of("releases", &releases);
    let mut workbook: Xlsx<_> = calamine::open_workbook(crawl.export("out.xlsx")).unwrap();
    assert_eq!(workbook.sheet_names(), ["releases", "releases_2", "releases_3"]);
    let last = workbook.worksheet_range("releases_3").unwrap();
    let expected = [
        [Data::String("ocid".into()), Data::String("id".into()), Data::String("note".into())],
        [Data::String("x".into()), Data::Float(8.0), Data::String("😀".repeat(16_383))],
    ];
    assert!(last.rows().eq(&expected));
}

#[test]
fn csv_text_is_never_a_formula() {
    let texts = ["=1+1", " @x", "-2+3", "+1(2)", "-", "+595", "a=b"];
    let crawl = Crawl::of("releases", &texts.iter().map(|text| json!({"=h": text, "n": -1e-7})).collect());
    let csv = fs::read_to_string(crawl.export("out.csv").join("releases.csv")).unwrap();
    assert_eq!(csv.replace(",-1e-7\n", "|"), "#row,'=h,n\n1,'=1+1|2,' @x|3,'-2+3|4,'+1(2)|5,-|6,+595|7,a=b|");
}

#[test]
fn a_stopped_export_leaves_the_earlier_one_and_nothing_else() {
    let crawl = Crawl::of("releases", &json!([{"id": "1"}]));
    let table = crawl.export("out.csv").join("releases.csv");
    let before = table.metadata().unwrap().modified().unwrap();
    let stop = |step| if matches!(step, Step::Read(_)) { Ok(()) } else { Err(io::Error::other("stop")) };
    assert!(crawl.try_export("out.csv", Selection::default(), &stop).is_err());
    assert_eq!(table.metadata().unwrap().modified().unwrap(), before);
    assert_eq!(fs::read_dir(crawl.0.path()).unwrap().count(), 2);
}

#[test]
fn an_empty_crawl_gives_an_empty_table_in_every_format() {
    let crawl = Crawl::of("releases", &json!([]));
    assert!(["out.xlsx", "out.parquet"].iter().all(|name| crawl.export(name).exists()));
    assert_eq!(fs::read_to_string(crawl.export("out.csv").join("releases.csv")).unwrap(), "ocid\n");
    assert!(query(&crawl.export("out.sqlite"), "SELECT ocid FROM releases").is_empty());
}
