//! `crawl compile`, `upgrade` and `check`, as a user runs them. All the data is made up.

use std::fs;
use std::io::Write;

use assert_cmd::Command;
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Folder(pub TempDir);

pub struct Ran {
    pub status: i32,
    stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = TempDir::new().unwrap();
        for (name, bytes) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
        Self(folder)
    }

    pub fn run(&self, words: &str, stdin: &str) -> Ran {
        let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
        command.env_remove("FILES_STORE").current_dir(self.0.path());
        let output = command.args(words.split(' ')).write_stdin(stdin).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { status: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Ran {
    pub fn json(&self) -> Value {
        self.stdout.parse().unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

fn release(award: u8) -> Value {
    json!({"ocid": "a", "date": "2020-01-01T00:00:00Z", "awards": [{"id": award}]})
}

fn package(award: u8) -> String {
    json!({"releases": [release(award)], "version": "1.1"}).to_string()
}

#[test]
fn compile_reads_every_kind_of_input_in_order() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(gzip, "{}\r\n\r\n{}\r\n", release(2), package(3)).unwrap();
    let records = format!("\u{FEFF}{:#}", json!({"records": [{"ocid": "a", "releases": [release(4)]}]}));
    let files = [("a.json", package(1).into_bytes()), ("b.gz", gzip.finish().unwrap()), ("c.json", records.into())];
    let folder = Folder::with(&files.each_ref().map(|(name, bytes)| (*name, bytes.as_slice())));

    let ran = folder.run("compile a.json b.gz c.json -", &package(5));
    assert_eq!(ran.json()["awards"], (1..=5).map(|id| json!({"id": id})).collect::<Value>());
    assert_eq!((ran.status, ran.stderr.as_str()), (0, "Merged 5 releases into 1 compiled release.\n"));
}

#[test]
fn a_spiders_name_means_its_latest_crawl_in_page_order() {
    let folder = Folder::with(&[
        ("data/utopia/20200101_000000/001/page-1.json", package(1).as_bytes()),
        ("data/utopia/20210101_000000/001/page-10.json", package(10).as_bytes()),
        ("data/utopia/20210101_000000/002/page-2.json", package(2).as_bytes()),
        ("data/utopia/20210101_000000/.set-aside", b"<html>"),
    ]);
    assert_eq!(folder.run("compile utopia", "").json()["awards"], json!([{"id": 2}, {"id": 10}]));
    assert!(folder.run("compile utopya", "").stderr.contains("Did you mean utopia?"));
}

#[test]
fn numbers_keep_their_spelling() {
    let numbers = r#""x":[1E5,0.10,123456789012345678901234567890]"#;
    for command in ["compile -", "upgrade -"] {
        let ran = Folder::with(&[]).run(command, &format!(r#"{{"releases":[{{"ocid":"a",{numbers}}}]}}"#));
        assert!(ran.stdout.contains(numbers), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn unreadable_input_is_one_message_and_leaves_the_output_as_it_was() {
    let lines = format!("{}\n{{\"releases\": [\n", package(1));
    let folder = Folder::with(&[("in.jsonl", lines.as_bytes()), ("out.json", b"earlier")]);
    for command in ["compile", "upgrade", "check", "check --format json"] {
        for output in ["", " --output out.json"] {
            let ran = folder.run(&format!("{command} in.jsonl{output}"), "");
            assert_eq!((ran.status, ran.stdout.as_str(), ran.stderr.lines().count()), (1, "", 1));
            assert!(ran.stderr.contains("in.jsonl") && ran.stderr.contains("--skip-invalid"), "{}", ran.stderr);
        }
    }
    assert_eq!(fs::read(folder.0.path().join("out.json")).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 2);
}

#[test]
fn skipping_invalid_input_names_it_and_changes_the_exit_status() {
    let ran = Folder::with(&[]).run("compile - --skip-invalid", &format!("{{\"error\": 1}}\n{}", package(1)));
    assert_eq!((ran.status, &ran.json()["ocid"]), (3, &json!("a")));
    assert!(ran.stderr.contains("standard input: the JSON isn't a package"), "{}", ran.stderr);
}

#[test]
fn a_file_can_be_upgraded_in_place_and_its_version_may_come_last() {
    let release = json!({"ocid": "a", "tender": {"amendment": 1}});
    let [old, new] = ["1.0.2", "1.1"].map(|version| json!({"releases": [release], "version": version}));
    let folder = Folder::with(&[("in.json", format!("{old:#}{new:#}").as_bytes())]);
    assert_eq!(folder.run("upgrade in.json --output in.json", "").status, 0);

    let written = fs::read_to_string(folder.0.path().join("in.json")).unwrap();
    let upgraded = json!({"version": "1.1", "releases": [{"ocid": "a", "tender": {"amendments": [1]}}]});
    assert_eq!(written.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>(), [upgraded, new]);
}

#[test]
fn check_names_the_file_line_ocid_and_path() {
    let release =
        json!({"ocid": "a", "id": "1", "date": "2020-01-01T00:00:00Z", "tag": ["tender"], "initiationType": "tender"});
    let folder = Folder::with(&[]);
    assert_eq!(folder.run("check -", &release.to_string()).status, 0);

    let lines = format!("{release}\n{}\n", release.to_string().replace("T00:00:00Z", ""));
    let ran = folder.run("check - --format json", &lines);
    let error = &ran.json()["errors"][0];
    let found = ["file", "ocid", "path", "keyword"].map(|name| error[name].as_str().unwrap());
    assert_eq!((ran.status, found), (1, ["standard input:2", "a", "/date", "format"]));
}

#[test]
fn a_package_without_a_proper_list_is_still_checked() {
    for (package, path, keyword) in
        [(r#"{"records": null}"#, "/records", "type"), ("7", "", "type"), ("{}", "", "required")]
    {
        let report = Folder::with(&[]).run("check - --format json", package).json();
        let errors = report["errors"].as_array().unwrap();
        assert!(errors.iter().any(|error| error["path"] == path && error["keyword"] == keyword), "{report}");
    }
}

#[test]
fn compile_caps_its_warnings_but_names_all_that_it_leaves_out() {
    let repeats = (0..30).map(|ocid| json!({"ocid": ocid.to_string(), "awards": [{"id": 1}, {"id": 1}]}));
    let undated = (0..30).map(|id| json!({"ocid": "z", "id": id}));
    let input = json!({"releases": repeats.chain(undated).collect::<Vec<_>>()}).to_string();
    let counts = |words| {
        let said = Folder::with(&[]).run(words, &input).stderr;
        ["same id", "left out", "10 warnings not shown"].map(|text| said.matches(text).count())
    };
    assert_eq!(counts("compile -"), [20, 30, 1]);
    assert_eq!(counts("compile - -v"), [30, 30, 0]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_no_temporary_file() {
    use std::process::{Command, Stdio};

    let folder = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_crawl"));
    command.args(["compile", "-", "--output", "out.jsonl"]).current_dir(&folder).env("TMPDIR", folder.path());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let (_kept_open, files) = (child.stdin.take(), || fs::read_dir(&folder).unwrap().count());
    // One for the result, and one for the copy of standard input.
    while files() < 2 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!((child.wait().unwrap().code(), files()), (Some(130), 0));
}
