//! What a crawl stores and says, and its exit status.

use std::fs;

use serde_json::json;

use crate::site::{Site, linked, package};

const HEADLINE: &str = "run mexico_cdmx --from-date 2020-01 --until-date 2021-06";

#[test]
fn the_headline_crawl_replays_from_the_shipped_recording() {
    let site = Site::new();
    site.write("made-up.har", include_str!("../../examples/mexico_cdmx.har"));
    site.run(&format!("{HEADLINE} --replay made-up.har")).exits(0).says("complete").says("data/mexico_cdmx_replay/");
    assert_eq!(site.status("mexico_cdmx_replay")["entries"], site.stored().len());
    assert!(site.stored().iter().any(|id| id.starts_with("notice-")));
}

#[test]
fn mistakes_are_usage_errors_that_name_the_way_out() {
    let site = Site::new();
    for (words, advice) in [
        ("run mexico_cmdx", "mexico_cdmx"),
        ("run mexico_cdmx -a sistem=notices", "system"),
        ("run mexico_cdmx -a system=plans", "plannings"),
        ("run mexico_cdmx --set retry.bakoff=1s", "retry.backoff"),
        ("run mexico_cdmx --set retry.max_attempts=many", "retry.max_attempts"),
        ("run mexico_cdmx --set limits.max_download=big", "10MB"),
        ("run mexico_cdmx --from-date 01/02/2020", "ambiguous"),
        ("run mexico_cdmx --from-date 2020-13", "2020-01-31"),
        ("run mexico_cdmx --from-date 2021 --until-date 2020", "reversed"),
        ("run georgia_releases --from-date 2020", "no dates"),
        ("run paraguay_dncp_releases", "KINGFISHER_PARAGUAY_DNCP_REQUEST_TOKEN"),
        ("get no-such-file.json", "no-such-file.json"),
    ] {
        site.crawl(words).exits(2).says(advice);
    }
    assert_eq!(site.asked(), [""; 0]);
    assert!(!site.folder.path().join("data").exists());
}

#[test]
fn a_failed_request_is_named_and_the_rest_is_stored() {
    let site = Site::new();
    site.serve("https://example.com/a", package(&["a"]));
    site.fail("https://example.com/b", 503);
    let command = "get https://example.com/a https://example.com/b --set retry.max_attempts=3";
    site.crawl(command).exits(3).says("https://example.com/b").says("--resume");
    assert_eq!(site.stored(), ["a"]);
    assert_eq!(site.asked().iter().filter(|url| url.ends_with("/b")).count(), 3);
    let error = &site.status("get")["errors"][0];
    assert_eq!((&error["status"], &error["cause"]), (&json!(503), &json!("status")));
    site.run("status get").exits(3).says("HTTP 503");
}

#[test]
fn an_invalid_answer_is_asked_for_again_then_set_aside_with_its_bytes() {
    let site = Site::new();
    site.serve("https://example.com/a", "<html>Maintenance</html>");
    site.crawl("get https://example.com/a --set retry.max_attempts=2").exits(1);
    assert_eq!((site.asked().len(), site.data_files().len()), (2, 0));
    let status = site.status("get");
    let path = site.folder.path().join(status["directory"].as_str().unwrap());
    let bytes = fs::read_to_string(path.join(status["errors"][0]["set_aside"].as_str().unwrap())).unwrap();
    assert_eq!(bytes, "<html>Maintenance</html>");
}

#[test]
fn payloads_of_one_name_are_all_stored_and_a_rerun_replaces_only_its_own() {
    let site = Site::new();
    site.serve("https://example.com/1/all.json", package(&["a"]));
    site.serve("https://example.com/2/all.json", package(&["b"]));
    site.crawl("get https://example.com/1/all.json https://example.com/2/all.json --crawl-time 2020").exits(0);
    site.serve("https://example.com/2/all.json", package(&["c"]));
    site.crawl("get https://example.com/2/all.json --crawl-time 2020").exits(0);
    assert_eq!(site.stored(), ["a", "c"]);
}

#[test]
fn a_sample_stops_early_and_a_dry_run_writes_nothing() {
    let site = Site::new();
    site.serve("https://example.com/1", linked(&["a"], "/2"));
    site.serve("https://example.com/2", linked(&["b"], "gone"));
    site.crawl("get https://example.com/1 --follow /links/next --dry-run").exits(0);
    assert_eq!(fs::read_dir(site.folder.path()).unwrap().count(), 0);
    site.crawl("get https://example.com/1 --follow /links/next --sample 2").exits(0).says("get_sample");
    assert_eq!(site.stored(), ["a", "b"]);
    assert!(!site.asked().iter().any(|url| url.ends_with("gone")));
}

#[test]
fn an_empty_range_is_complete_but_finding_nothing_without_dates_is_a_failure() {
    let site = Site::new();
    let spider = "dates = { by = 'year', first = 2020, last = 2020 }\nformat.stages = ['skip_empty']\n\
                  [step.a]\neach.period = 'year'\nrequest.url = 'https://example.com/{year}'";
    site.write("spiders/own.toml", spider);
    site.serve("https://example.com/2020", package(&[]));
    site.crawl("run own --from-date 2020-03").exits(0).says("empty").says("widened");
    site.crawl("run own").exits(1).says("no data");
}

#[test]
fn query_and_path_arguments_change_only_the_first_requests() {
    let site = Site::new();
    site.serve("https://example.com/api/a%20b?size=5&q=x%26y", linked(&["a"], "/next"));
    site.serve("https://example.com/next", package(&["b"]));
    let mut command =
        site.fetching("get https://example.com/api/?size=1 --follow /links/next -a qs:size=5 -a qs:q=x&y");
    assert!(command.args(["-a", "path=a b"]).output().unwrap().status.success());
    assert_eq!(site.asked(), ["https://example.com/api/a%20b?size=5&q=x%26y", "https://example.com/next"]);
}

#[test]
fn a_copied_settings_file_never_cancels_a_spiders_own() {
    let site = Site::new();
    site.write("spiders/own.toml", "settings.retry.max_attempts = 2\n[step.a]\nrequest.url = 'https://example.com/a'");
    site.fail("https://example.com/a", 500);
    let attempts = |words: &str| {
        site.crawl(words).exits(1);
        site.asked().len()
    };
    site.write("settings.toml", include_str!("../../settings.toml"));
    assert_eq!(attempts("run own"), 2);
    site.write("settings.toml", "[spiders.own]\nretry.max_attempts = 3");
    assert_eq!(attempts("run own"), 3);
    assert_eq!(attempts("run own --set retry.max_attempts=4"), 4);
}

#[test]
fn a_remote_page_cannot_make_us_read_a_local_file() {
    let site = Site::new();
    site.write("private.json", &package(&["private"]).to_string());
    let local = url::Url::from_file_path(site.folder.path().join("private.json")).unwrap();
    site.serve("https://example.com/link", linked(&["a"], local.as_str()));
    site.redirect("https://example.com/redirect", local.as_str());
    site.crawl("get https://example.com/link https://example.com/redirect --follow /links/next").exits(3);
    assert_eq!(site.stored(), ["a"]);
}

#[test]
fn a_downloaded_file_goes_through_its_spiders_pipeline() {
    let site = Site::new();
    site.write("saved.json", &format!("{}\n{}\n", package(&["a"]), package(&["b"])));
    site.crawl("run austria_digiwhist --from-file saved.json").exits(0).says("data/austria_digiwhist/");
    assert_eq!((site.stored().len(), site.asked().len()), (2, 0));
}

#[test]
fn several_spiders_end_with_one_table_and_one_failure_stops_no_other() {
    let site = Site::new();
    for name in ["up", "down"] {
        site.write(&format!("spiders/{name}.toml"), &format!("[step.a]\nrequest.url = 'https://{name}.example.com/a'"));
    }
    site.serve("https://up.example.com/a", package(&["a"]));
    let ran = site.crawl("run down up").exits(3);
    let rows: Vec<Vec<_>> = ran.stdout.lines().skip(1).map(|line| line.split_whitespace().take(3).collect()).collect();
    assert_eq!(rows, [["down", "failed", "0"], ["up", "complete", "1"]]);
}

#[test]
fn an_empty_folder_of_files_starts_no_crawl() {
    let site = Site::new();
    site.write("downloads/.hidden", "");
    site.crawl("run germany --from-file downloads").exits(2).says("no files in downloads");
    assert_eq!(site.visit_count(), 0);
}

#[test]
fn scrapys_words_for_a_crawl_and_its_log_work() {
    let site = Site::new();
    site.one_page_spider("own", "");
    site.serve("https://p.example/own", package(&["a"]));
    site.crawl("crawl own --logfile own.log -s DOWNLOAD_MAXSIZE=0").exits(0);
    assert!(site.read("own.log").contains("own: complete"));
}

#[cfg(unix)]
#[test]
fn a_crawl_that_the_user_may_only_read_has_a_status_and_exports() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    let site = Site::new();
    site.serve("https://p.example/a", package(&["a"]));
    let crawl = site.folder.path().join(site.crawl("get https://p.example/a").exits(0).stdout.trim());
    fs::set_permissions(site.folder.path(), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(&crawl, Permissions::from_mode(0o555)).unwrap();
    // Root may write anywhere, so it acts as another user, to whom the build folder may be closed.
    let copy = (crawl.metadata().unwrap().uid() == 0).then(|| site.folder.path().join("crawl"));
    copy.iter().for_each(|copy| _ = fs::copy(env!("CARGO_BIN_EXE_crawl"), copy).unwrap());
    for (words, printed) in [("status get", "get: complete"), ("export get --to -", "ocds-made-up-a")] {
        let mut command = site.command(words);
        if let Some(copy) = &copy {
            command = std::process::Command::new(copy);
            command.args(words.split(' ')).current_dir(site.folder.path()).env_clear().uid(65534);
        }
        assert!(crate::site::Ran::of(&mut command).exits(0).stdout.contains(printed));
    }
    fs::set_permissions(&crawl, Permissions::from_mode(0o755)).unwrap();
}
