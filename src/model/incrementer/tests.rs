use super::*;

fn lanes(toml: &str) -> Result<Vec<Lane>, String> {
    toml::from_str::<Incrementer>(toml).unwrap().lanes("id")
}

fn lane(toml: &str) -> Lane {
    lanes(toml).unwrap().remove(0)
}

fn values(lane: &Lane, stretch: &Stretch) -> Vec<String> {
    stretch.first_ordinals().flatten().map(|ordinal| lane.value(ordinal)).collect()
}

#[test]
fn both_ends_of_a_numeric_range_count() {
    let lane = lane("numeric = { to = 20, width = 2 }");
    let all = values(&lane, &Position::default().stretch(&lane, 0, None));
    assert_eq!((all.len(), &*all[0], &*all[20]), (21, "00", "20"));
}

#[test]
fn the_last_character_changes_fastest() {
    let three = lane("alphanumeric = {}");
    assert_eq!([0, 9, 10, 35, 36, 46_655].map(|n| three.value(n)), ["000", "009", "00a", "00z", "010", "zzz"]);
    assert_eq!(lane("alphanumeric.length = 4").ordinals, 0..1_679_616);
}

#[test]
fn a_walk_raises_the_first_digits_and_keeps_their_zeros() {
    let lane = lane("walk = { from = 'SC0099/20', misses = 2 }");
    assert_eq!(values(&lane, &Position::default().stretch(&lane, 0, None)), ["SC0099/20", "SC0100/20"]);
}

#[test]
fn a_position_that_has_left_the_range_starts_over() {
    let lane = lane("numeric = { from = 5, to = 6 }");
    for next in [2, 50] {
        assert_eq!(values(&lane, &Position { next, ..Position::default() }.stretch(&lane, 0, None)), ["5", "6"]);
    }
}

#[test]
fn a_stopped_crawl_leaves_exactly_what_it_did_not_finish() {
    let lane = lane("numeric = { to = 5 }");
    for (answered, left) in [(1..4, vec!["4", "5", "0", "2"]), (1..6, vec!["0", "2"])] {
        let mut answers = Answers::default();
        answers.answered.add(answered);
        answers.open.insert(2);
        let position = Position::default().stretch(&lane, 0, None).position(&answers);
        assert_eq!(values(&lane, &position.stretch(&lane, 0, None)), left);
    }
}

#[test]
fn an_impossible_incrementer_is_refused() {
    for toml in [
        "numeric = { from = 2, to = 1 }",
        "alphanumeric.length = 0",
        "alphanumeric.length = 13",
        "alphanumeric.alphabet = 'aa'",
        "walk.from = 'SC'",
        "walk.from = []",
        "walk.from = ['A1', 'A5']",
    ] {
        assert!(lanes(toml).is_err(), "{toml}");
    }
}
