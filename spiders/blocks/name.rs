//! The name of the file that a request's answer makes.

use serde::{Deserialize, Deserializer};

use super::request::TextOr;
use super::{Template, Unusable, Values};
use crate::model::Formatter;
use crate::model::formatters::{components, join};

/// How a file is named.
#[derive(Clone, Debug)]
pub enum Name {
    /// From values: `"page-{page}"`.
    Template(Template),
    /// From its URL: `{ segments = 2 }`, `{ parameters = ["page"] }`, or both.
    Rule(Formatter),
}

impl Name {
    pub(super) fn formatter(&self, values: &Values) -> Result<Formatter, Unusable> {
        match self {
            Self::Template(template) => Ok(template.text(values)?.replace(['/', '\\'], "_").into()),
            Self::Rule(rule) => Ok(rule.clone()),
        }
    }
}

/// Written out, since an untagged enum would hide which key is mistyped.
impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        struct Rule {
            segments: u8,
            parameters: Vec<String>,
        }
        Ok(match TextOr::<Rule>::deserialize(input)? {
            TextOr::Text(text) => Self::Template(text.as_str().into()),
            TextOr::Table(Rule { segments, parameters }) => {
                let path = (segments > 0).then(|| components(-isize::from(segments)));
                Self::Rule(join(path.into_iter().chain([Formatter::Parameters(parameters)])))
            }
        })
    }
}
