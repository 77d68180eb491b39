//! Gathers a release's organizations in `parties`, and leaves references where they stood.

use std::borrow::Cow;
use std::collections::HashMap;
use std::mem;

use md5::{Digest, Md5};

use crate::ocds::tree::{Json, Object};

/// The objects and fields that, after its name, identify an organization that has no `id`. They are OCDS Kit's, so
/// that both tools give a party the same id.
const IDENTIFYING: [(&str, &[&str]); 3] = [
    ("identifier", &["scheme", "id", "legalName", "uri"]),
    ("address", &["streetAddress", "locality", "region", "postalCode", "countryName"]),
    ("contactPoint", &["name", "email", "telephone", "faxNumber", "url"]),
];

/// A release's parties, while it is being upgraded.
pub(super) struct Parties<'a> {
    /// `None` if the release has something other than a list in `parties`.
    list: Option<Vec<Json<'a>>>,
    /// Each party's place in the list, by the fingerprint of its id.
    places: HashMap<u128, usize>,
}

impl<'a> Parties<'a> {
    pub fn take_from(release: &mut Json<'a>) -> Self {
        let list = match release.get_mut("parties") {
            Some(Json::Array(parties)) => Some(mem::take(parties)),
            Some(_) => None,
            None => Some(Vec::new()),
        };
        // In reverse, so that the first party with an id is the one found.
        let parties = list.as_deref().unwrap_or_default().iter().enumerate().rev();
        let places = parties.filter_map(|(place, party)| Some((party.get("id")?.fingerprint(), place))).collect();
        Self { list, places }
    }

    pub fn return_to(self, release: &mut Json<'a>) {
        if let (Json::Object(release), Some(list)) = (release, self.list.filter(|list| !list.is_empty())) {
            release.set("parties", Json::Array(list));
        }
    }

    /// Refers to each organization of a list.
    pub fn refer_each(&mut self, list: Option<&mut Json<'a>>, role: &str, warnings: &mut Vec<String>) {
        match list {
            Some(Json::Array(organizations)) => {
                for organization in organizations.iter_mut().filter(|organization| !organization.is_null()) {
                    self.refer(organization, role, warnings);
                }
            }
            Some(_) => warnings.push(format!("the {role}s aren't a list, and are left as they are")),
            None => {}
        }
    }

    /// Makes the organization a party with this role, and replaces it by a reference. Says whether it could.
    pub fn refer(&mut self, organization: &mut Json<'a>, role: &str, warnings: &mut Vec<String>) -> bool {
        let id = organization.get("id").cloned().unwrap_or_else(|| Json::string(&derive_id(organization)));
        let (Json::Object(organization), Some(list)) = (organization, &mut self.list) else {
            let culprit = if self.list.is_some() { "it isn't an object" } else { "/parties isn't a list" };
            warnings.push(format!("a {role} is left as it is, because {culprit}"));
            return false;
        };

        let mut reference = Object::default();
        reference.set("id", id.clone());
        if let Some(name) = organization.get("name") {
            reference.set("name", name.clone());
        }
        let mut whole = mem::replace(organization, reference);

        let place = *self.places.entry(id.fingerprint()).or_insert(list.len());
        if let Some(party) = list.get(place) {
            let lost = fields_lost(&whole, party);
            if !lost.is_empty() {
                let (id, lost) = (id.spelling(), lost.join(", "));
                warnings.push(format!("a {role} has the id of the party {id} but differs, and loses its own {lost}"));
            }
        } else {
            whole.set("id", id);
            list.push(Json::Object(whole));
        }
        if let Json::Object(party) = &mut list[place] {
            add_role(party, role);
        }
        true
    }
}

fn derive_id(organization: &Json) -> String {
    let mut values = vec![organization.get("name")];
    for (name, fields) in IDENTIFYING {
        if let Some(object @ Json::Object(_)) = organization.get(name) {
            values.extend(fields.iter().map(|field| object.get(field)));
        }
    }
    let texts: Vec<_> = values.into_iter().map(|value| value.map(identifying_text).unwrap_or_default()).collect();
    format!("{:032x}", u128::from_be_bytes(Md5::digest(texts.join("-")).into()))
}

fn identifying_text<'a>(value: &'a Json) -> Cow<'a, str> {
    match value {
        Json::String(quoted) => quoted.text(),
        Json::Bool(false) => "".into(),
        Json::Number(digits) if digits.parse() == Ok(0.0) => "".into(),
        other => other.spelling(),
    }
}

/// The names of the organization's fields that the party lacks, or has with another value.
fn fields_lost<'a>(organization: &'a Object, party: &Json) -> Vec<&'a str> {
    let filled = organization.members().iter().filter(|(_, value)| !value.is_null());
    let lost = filled.filter(|(name, value)| party.get(name).map(Json::fingerprint) != Some(value.fingerprint()));
    lost.map(|(name, _)| &**name).collect()
}

fn add_role(party: &mut Object, role: &str) {
    let mut roles = match party.get_mut("roles").map(mem::take) {
        Some(Json::Array(roles)) => roles,
        None | Some(Json::Null) => Vec::new(),
        Some(single) => vec![single],
    };
    if !roles.iter().any(|known| known.as_str().as_deref() == Some(role)) {
        roles.push(Json::string(role));
    }
    party.set("roles", Json::Array(roles));
}
