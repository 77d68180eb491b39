//! Reads a spider from TOML: its description, and its steps if it has any.

mod layers;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use self::layers::{Layers, merge};
use super::chain::{Chain, Step};
use crate::model::{Description, Settings, did_you_mean, settings};

/// The keys that a definition has beside those of a [`Description`].
const OWN_KEYS: [&str; 3] = ["extends", "constants", "step"];

/// The text of a spider, or of a definition that several share.
#[derive(Clone, Debug)]
pub(super) struct Source {
    /// Where it is, for messages.
    pub path: Cow<'static, str>,
    pub text: Cow<'static, str>,
    pub is_builtin: bool,
}

/// A source laid over those that it extends, with its constants filled in.
pub(super) struct Definition<'a> {
    layers: Layers<'a>,
    table: DeTable<'a>,
    steps: Option<Spanned<DeValue<'a>>>,
}

impl<'a> Definition<'a> {
    /// `base` finds the source that another one extends by that name. Every error here starts with a file and line.
    pub(super) fn new(
        source: &'a Source,
        base: impl Fn(&Source, &str) -> Result<&'a Source, String>,
    ) -> Result<Self, String> {
        let (layers, mut table) = Layers::read(source, base)?;
        let constants = table.remove("constants").map(|constants| read(&layers, constants)).transpose()?;
        let constants: BTreeMap<String, String> = constants.unwrap_or_default();
        table.iter_mut().for_each(|(_, value)| substitute(value.get_mut(), &constants));
        Ok(Self { steps: table.remove("step"), layers, table })
    }

    /// What the spider of that name says about itself.
    pub(super) fn description(&self, name: &str) -> Result<Description, String> {
        let mut description: Description = read(&self.layers, Spanned::new(0..0, DeValue::Table(self.table.clone())))?;
        if let Some(written) = self.table.get("name").filter(|_| description.name != name) {
            let message = format!("a spider is named after its file, so this one is {name}: rename the file instead");
            return Err(self.layers.locate(written.span().start, &message));
        }
        if let Some(stages) = self.table.get("format").and_then(|format| format.get_ref().get("stages")) {
            description.format.written_at = self.layers.locate(stages.span().start, "");
        }
        Ok(Description { name: name.to_owned(), ..description })
    }

    /// Checks the spider's own settings, by laying them over the defaults.
    pub(super) fn check_settings(&self) -> Result<(), String> {
        let Some(DeValue::Table(own)) = self.table.get("settings").map(Spanned::get_ref) else { return Ok(()) };
        let mut all = DeTable::parse(settings::DEFAULTS).map_err(|error| error.to_string())?.into_inner();
        merge(&mut all, own.clone());
        read::<Settings>(&self.layers, Spanned::new(0..0, DeValue::Table(all))).map(drop)
    }

    /// The spider that runs its steps, in the order in which they are written, a base's first.
    pub(super) fn chain(self, description: Description) -> Result<Chain, String> {
        let layers = &self.layers;
        let steps: Option<BTreeMap<Spanned<String>, Step>> = self.steps.map(|steps| read(layers, steps)).transpose()?;
        let mut steps: Vec<_> = steps.into_iter().flatten().map(|(name, step)| (name.span().start, step)).collect();
        if steps.is_empty() {
            return Err(layers.locate(0, "a spider needs a step, such as [step.data] with a request.url"));
        }
        steps.sort_by_key(|(start, _)| layers.order(*start));
        let (starts, steps): (Vec<_>, _) = steps.into_iter().unzip();
        Chain::new(description, steps)
            .map_err(|mistake| layers.locate(layers.find(starts[mistake.step], &mistake.near), &mistake.message))
    }
}

fn read<T: DeserializeOwned>(layers: &Layers<'_>, value: Spanned<DeValue<'_>>) -> Result<T, String> {
    let start = value.span().start;
    T::deserialize(ValueDeserializer::from(value))
        .map_err(|error| layers.locate(error.span().map_or(start, |span| span.start), &explain(error.message())))
}

/// Puts serde's "unknown field `a`, expected one of `b`, `c`" in a user's words, with the nearest match.
fn explain(message: &str) -> String {
    let Some((what, rest)) = message.strip_prefix("unknown ").and_then(|rest| rest.split_once(' ')) else {
        return message.replace("missing field", "missing key");
    };
    let mut quoted = rest.split('`').skip(1).step_by(2);
    let typed = quoted.next().unwrap_or_default();
    let mut valid: Vec<_> = quoted.collect();
    if valid.contains(&"publisher") {
        valid.extend(OWN_KEYS);
    }
    let what = if what == "field" { "key" } else { "choice" };
    format!("unknown {what} {typed:?}.{} It can be: {}.", did_you_mean(typed, valid.iter().copied()), valid.join(", "))
}

/// Replaces `{name}` in every text with the constant of that name, unescaped.
fn substitute(value: &mut DeValue<'_>, constants: &BTreeMap<String, String>) {
    match value {
        DeValue::String(text) if text.contains('{') => {
            for (name, constant) in constants {
                *text = text.replace(&format!("{{{name}}}"), constant).into();
            }
        }
        DeValue::Array(items) => items.iter_mut().for_each(|item| substitute(item.get_mut(), constants)),
        DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| substitute(item.get_mut(), constants)),
        _ => {}
    }
}
