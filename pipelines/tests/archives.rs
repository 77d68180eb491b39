use super::*;

const RAR: &[u8] = include_bytes!("../../tests/fixtures/inputs/rar5/data.rar");

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in members {
        let mut header = tar::Header::new_old();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, *bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn limited(limits: Limits, bytes: &[u8]) -> Outcome {
    process(&Stages::new(&Format::default(), limits, None).unwrap(), "a.zip", bytes)
}

/// Overwrites a field of the last entry of a ZIP's central directory.
fn falsify(archive: &mut [u8], field: usize, value: &[u8]) {
    let entry = memchr::memmem::rfind(archive, b"PK\x01\x02").unwrap();
    archive[entry + field..][..value.len()].copy_from_slice(value);
}

#[test]
fn nested_archives_are_known_by_content_and_named_by_stem() {
    let one = package(1).into_bytes();
    let inner = gzip(&tar(&[("d/e.json", &one), ("d/._e.json", b"\0\x05\x16\x07")]));
    let outer = zip(&[
        ("b.tar.gz", &inner),
        ("c.json.gz", &gzip(&one)),
        ("misnamed.json", &zip(&[("f", &one)])),
        ("blank", b" \n"),
    ]);
    let outcome = packages(&[], outer);
    assert_eq!((outcome.names(), outcome.places()), (vec!["a-b-de.json", "a-c.json", "a-misnamed-f.json"], vec![]));
}

#[test]
fn the_first_of_two_members_with_one_name_keeps_it() {
    let mut archive = zip(&[("m.json", package(1).as_bytes()), ("n.json", package(2).as_bytes())]);
    falsify(&mut archive, 46, b"m");
    let outcome = packages(&[], archive);
    assert_eq!((outcome.files.len(), &outcome.files["a-m.json"]), (2, &package(1)));
}

#[test]
fn only_the_chosen_members_are_taken() {
    let archive = zip(&[("a-1.json", package(1).as_bytes()), ("b.json", b"{")]);
    let outcome = packages(&[Decode::Members("-".into())], archive);
    assert_eq!((outcome.names(), outcome.places()), (vec!["a-a-1.json"], vec![]));
}

#[test]
fn a_bad_member_is_set_aside_with_its_bytes() {
    let large = format!("{}{}!", package(1), " ".repeat(Content::SMALL));
    let (good, damaged) = (package(2), package(3));
    let mut archive = zip(&[
        ("large", large.as_bytes()),
        ("good", good.as_bytes()),
        ("cut.zip", b"PK\x03\x04"),
        ("damaged", damaged.as_bytes()),
    ]);
    falsify(&mut archive, 16, b"\0\0\0\0");
    let outcome = packages(&[], archive);
    assert_eq!((outcome.names(), outcome.places()), (vec!["a-good.json"], vec!["cut.zip", "damaged", "large"]));
    assert!(outcome.aside["large"].1 == large.as_bytes() && outcome.aside["damaged"].1 == damaged.as_bytes());
    assert!(outcome.aside["damaged"].0.message.contains("checksum"));
}

#[test]
fn an_archive_that_is_cut_short_is_rejected() {
    let one = format!(r#"{{"releases":[{}]}}"#, releases(0..200)).into_bytes();
    for archive in [zip(&[("a", &one)]), gzip(&one), tar(&[("a", &one)]), RAR.to_vec()] {
        let outcome = packages(&[], &archive[..archive.len() / 3]);
        assert!(outcome.refusal().contains("cut short"), "{outcome:?}");
    }
}

#[test]
fn a_damaged_rar_member_leaves_its_neighbour() {
    assert_eq!(packages(&[], RAR).files.len(), 2);
    let mut damaged = RAR.to_vec();
    damaged[RAR.len() - 30] ^= 0xFF;
    let outcome = packages(&[], damaged);
    assert_eq!((outcome.files.len(), outcome.aside.len()), (1, 1), "{outcome:?}");
}

#[test]
fn expansion_is_limited_whatever_size_is_declared() {
    let padded = format!("{}{}", package(1), " ".repeat(2000));
    let honest = zip(&[("a", padded.as_bytes())]);
    let mut understated = honest.clone();
    falsify(&mut understated, 24, &[9, 0, 0, 0]);
    for archive in [honest, understated, gzip(padded.as_bytes())] {
        let size = padded.len() as u64;
        assert!(
            limited(Limits { max_expanded: size - 1, ..limits() }, &archive).refusal().contains("limits.max_expanded")
        );
        assert_eq!(limited(Limits { max_expanded: size, ..limits() }, &archive).files.len(), 1);
    }
    let mut vast = zip(&[("a", b"")]);
    falsify(&mut vast, 24, &300_000_000_u32.to_le_bytes());
    assert!(limited(limits(), &vast).refusal().contains("limits.max_ratio"));
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| (0..=depth).fold(package(1).into_bytes(), |inner, _| zip(&[("z.zip", &inner)]));
    assert_eq!(limited(limits(), &nested(4)).files.len(), 1);
    let outcome = limited(limits(), &nested(5));
    assert!(
        outcome.files.is_empty()
            && outcome.aside.values().any(|(error, _)| error.message.contains("limits.max_nesting"))
    );
}

#[test]
fn a_workbook_is_not_opened_as_an_archive() {
    assert!(packages(&[], zip(&[("xl/workbook.xml", b"<a/>")])).refusal().contains("spreadsheet"));
}

#[test]
fn damage_anywhere_in_an_archive_is_bad_data_and_no_fault_of_this_machine() {
    let stages = stages(Kind::ReleasePackage, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    for case in [
        "rar5/data.rar",
        "tar-gz-lines/data.tar.gz",
        "zip-bzip2/data.zip",
        "zip-deflate64/data.zip",
        "zip-nested/data.zip",
        "zip64-streamed/data.zip",
    ] {
        let archive = fs::read(format!("{}/tests/fixtures/inputs/{case}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for _ in 0..40 {
            let mut damaged = archive.clone();
            damaged[random.usize(..archive.len())] = if random.bool() { 0xFF } else { random.u8(..) };
            // The shelf fails the test if the stages blame this machine, or leave a scratch file.
            Shelf::new(usize::MAX).take(&stages, "a.zip", on_disk(&damaged));
        }
    }
}

#[test]
fn padding_around_an_archive_is_harmless() {
    let one = package(1).into_bytes();
    let (zip, gzip) = (zip(&[("b", &one)]), gzip(&one));
    for parts in [["\u{FEFF}\r\n".as_bytes(), &zip], [&zip, b"\n"], [&gzip, &[0; 600]], [&gzip, b"\n"]] {
        assert_eq!(packages(&[], parts.concat()).files.into_values().collect::<Vec<_>>(), [package(1)]);
    }
}

#[test]
fn the_lines_before_a_cut_are_stored_and_the_cut_is_reported() {
    let joined = [gzip(format!("{}\n", package(1)).as_bytes()), gzip(package(2).as_bytes())].concat();
    let outcome = packages(&[Decode::LineDelimited], &joined[..joined.len() - 14]);
    assert_eq!(outcome.names(), ["a-1.json"]);
    assert!(outcome.rejected.unwrap().message.contains("cut short"));
}

#[test]
fn members_that_a_library_would_pass_over_are_stored_or_reported() {
    let (one, two) = (package(1), package(2));
    let (a, b) = (("a", one.as_bytes()), ("b", two.as_bytes()));
    let joined = packages(&[], [tar(&[a]), tar(&[b])].concat());
    assert_eq!((joined.names(), joined.rejected.is_none()), (vec!["a-a.json", "a-b.json"], true));

    let mut undercounted = zip(&[a, b]);
    let counts = undercounted.len() - 14;
    undercounted[counts..][..4].copy_from_slice(&[1, 0, 1, 0]);
    for (archive, cause) in [
        (tar(&[a, b])[..1024].to_vec(), "no end mark"),
        ([zip(&[a]), zip(&[b])].concat(), "doesn't count"),
        (undercounted, "doesn't count"),
    ] {
        assert!(packages(&[], archive).rejected.expect(cause).message.contains(cause));
    }
}

#[test]
fn releases_that_are_no_array_are_named_as_such() {
    assert!(packages(&[], r#"{"releases":{"ocid":"a"}}"#).refusal().ends_with("has releases that aren't an array"));
}
