//! The nearest match for a mistyped name.

/// The candidate that `typed` most resembles, if any does.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('-', "_");
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = typed.len() > 2 && candidate.contains(&typed);
        strsim::normalized_damerau_levenshtein(&typed, &candidate) + if contained { 0.5 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (score(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// `" Did you mean x?"`, to follow a sentence, or nothing.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, candidates).map(|name| format!(" Did you mean {name}?")).unwrap_or_default()
}
