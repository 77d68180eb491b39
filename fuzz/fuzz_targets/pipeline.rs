//! Any payload, in any format, ends as valid packages, units set aside or a refusal.
#![no_main]

use std::fs;
use std::io::{self, Read};
use std::sync::LazyLock;

use crawl::model::settings::Limits;
use crawl::model::{
    Body, Decode, Draft, File, FileError, Format, Halt, Kind, Pipeline, Repair, Scratch, Settings, Store,
};
use crawl::pipelines::{Stages, read_entries};
use serde::de::IgnoredAny;
use tempfile::TempDir;

static LIMITS: LazyLock<Limits> =
    LazyLock::new(|| Limits { max_expanded: 4_000_000, max_value: 1_500_000, ..Settings::default().limits });

static PIPELINES: LazyLock<Vec<Stages>> = LazyLock::new(|| {
    let root = |path: &str| Decode::RootPath(path.to_owned());
    let repairs = [Repair::NulBytes, Repair::ControlCharacters, Repair::LeadingZeros].map(Decode::Repair);
    let formats = [
        (Kind::ReleasePackage, vec![], None),
        (Kind::ReleasePackage, vec![], Some(1)),
        (Kind::RecordPackage, vec![Decode::Utf8Or("shift_jis".into()), Decode::Concatenated], None),
        (Kind::ReleasePackage, vec![Decode::LineDelimited, Decode::SkipEmpty], None),
        (Kind::ReleasePackage, vec![Decode::Repair(Repair::OcidFromId), Decode::Resize], None),
        (Kind::ReleasePackage, vec![root("item")], None),
        (Kind::ReleasePackage, repairs.to_vec(), None),
        (Kind::Release, vec![root("results.item")], Some(2)),
    ];
    let build = |(kind, stages, sample)| Stages::new(&Format { kind, stages, ..Format::default() }, *LIMITS, sample);
    formats.into_iter().map(build).collect::<Result<_, _>>().expect("the formats are possible")
});

struct Inspector(TempDir);

impl Store for Inspector {
    fn scratch(&self, _: &str) -> io::Result<Scratch> {
        Scratch::new_in(&self.0)
    }

    fn keep(&self, draft: Draft) -> Result<(), Halt> {
        let text = fs::read_to_string(&draft.path).expect("a stored file is UTF-8");
        serde_json::from_str::<IgnoredAny>(&text).expect("a stored file is JSON");
        assert!(text.trim_start().starts_with('{') && draft.name.ends_with(".json"));
        assert_eq!((draft.size, draft.digest), (text.len() as u64, xxhash_rust::xxh3::xxh3_128(text.as_bytes())));
        Ok(())
    }

    fn set_aside(&self, error: FileError, bytes: &mut dyn Read) -> Result<(), Halt> {
        assert!(!error.place.is_empty());
        io::copy(bytes, &mut io::sink())?;
        Ok(())
    }

    fn warn(&self, _: String) {}

    fn proceed(&self) -> Result<(), Halt> {
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (body, store) = (Body::from(bytes.to_vec()), Inspector(TempDir::new().expect("a temporary folder")));
    for stages in PIPELINES.iter() {
        let result = stages.process(File { name: "a.json".into(), body: body.clone() }, &store);
        assert!(matches!(result, Ok(()) | Err(Halt::Rejected(_))), "{result:?}");
    }
    assert_eq!(fs::read_dir(&store.0).expect("the folder is there").count(), 0);
    read_entries(&body, *LIMITS, |_| Ok::<_, io::Error>(())).expect("bad data is no failure of this machine");
});
