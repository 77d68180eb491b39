//! Upgrades one release from OCDS 1.0 to 1.1.

use super::parties::Parties;
use crate::ocds::tree::{Json, Object};

/// Upgrades the release in place, and gives the warnings.
pub(super) fn upgrade(release: &mut Json) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut parties = Parties::take_from(release);

    if let Some(buyer) = release.get_mut("buyer") {
        parties.refer(buyer, "buyer", &mut warnings);
    }
    if let Some(tender) = release.get_mut("tender") {
        if let Some(entity) = tender.get_mut("procuringEntity") {
            parties.refer(entity, "procuringEntity", &mut warnings);
        }
        parties.refer_each(tender.get_mut("tenderers"), "tenderer", &mut warnings);
        list_amendment(tender, "tender", &mut warnings);
    }
    for award in release.items_mut("awards") {
        parties.refer_each(award.get_mut("suppliers"), "supplier", &mut warnings);
        list_amendment(award, "awards", &mut warnings);
    }
    for contract in release.items_mut("contracts") {
        list_amendment(contract, "contracts", &mut warnings);
        let transactions = contract.get_mut("implementation").map(|stage| stage.items_mut("transactions"));
        for transaction in transactions.unwrap_or_default() {
            upgrade_transaction(transaction, &mut parties, &mut warnings);
        }
    }

    parties.return_to(release);
    warnings
}

/// Moves `amendment` into `amendments`.
fn list_amendment(stage: &mut Json, name: &str, warnings: &mut Vec<String>) {
    if stage.get("amendment").is_some() && stage.get("amendments").is_some_and(|list| list.as_array().is_none()) {
        warnings.push(format!("/{name}/amendments isn't a list, so /{name}/amendment is left as it is"));
        return;
    }
    let Json::Object(stage) = stage else { return };
    let Some(amendment) = stage.remove("amendment").filter(|amendment| !amendment.is_null()) else { return };
    if let Some(Json::Array(amendments)) = stage.get_mut("amendments") {
        let fingerprint = amendment.fingerprint();
        if amendments.iter().all(|known| known.fingerprint() != fingerprint) {
            amendments.push(amendment);
        }
    } else {
        stage.set("amendments", Json::Array(vec![amendment]));
    }
}

fn upgrade_transaction<'a>(transaction: &mut Json<'a>, parties: &mut Parties<'a>, warnings: &mut Vec<String>) {
    rename(transaction, "amount", "value", Some);
    for (old, role) in [("providerOrganization", "payer"), ("receiverOrganization", "payee")] {
        rename(transaction, old, role, |identifier| {
            let mut organization = Object::default();
            if let Some(name) = identifier.as_object().and_then(|identifier| identifier.get("legalName")) {
                organization.set("name", name.clone());
            }
            organization.set("identifier", identifier);
            let mut organization = Json::Object(organization);
            parties.refer(&mut organization, role, warnings).then_some(organization)
        });
    }
}

/// Replaces the field `old` by `new`, if `old` has a value, `new` has none, and the value can be converted.
fn rename<'a>(object: &mut Json<'a>, old: &str, new: &'static str, convert: impl FnOnce(Json<'a>) -> Option<Json<'a>>) {
    if object.get(new).is_none()
        && let Some(value) = object.get(old).cloned().and_then(convert)
        && let Json::Object(object) = object
    {
        object.remove(old);
        object.set(new, value);
    }
}
