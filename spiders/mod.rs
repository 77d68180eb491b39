//! The spiders, in a folder for each country, and what they are built from.
//!
//! A source that is a chain of [`blocks`] is a TOML file, which is compiled in by being here. One that needs a condition
//! is a Rust module, with a `mod` line below. Both are found by name through the [`Registry`].

pub mod blocks;
mod builtin;
mod chain;
mod definition;
pub mod platforms;
mod registry;
mod urls;

pub use registry::Registry;
pub use urls::Urls;

/// What nearly every Rust spider uses.
pub mod prelude {
    pub use super::blocks::{Fixed, Listed, get, html, json, link, only, periods, with_segment};
    pub(crate) use super::builtin::builtin;
    pub use crate::model::{
        Description, Output, ParseError, Plan, PlanError, Request, Response, Spider, Task, Tasks, Verdict,
    };
}

#[path = "armenia/armenia.rs"]
mod armenia;
#[path = "chile/chile_compra_bulk.rs"]
mod chile_compra_bulk;
#[path = "international/gutenberg.rs"]
mod gutenberg;
#[path = "honduras/honduras_iaip.rs"]
mod honduras_iaip;
#[path = "honduras/honduras_oncae.rs"]
mod honduras_oncae;
#[path = "honduras/honduras_portal_bulk.rs"]
mod honduras_portal_bulk;
#[path = "mexico/mexico_aguascalientes_plataforma_digital_estatal.rs"]
mod mexico_aguascalientes_plataforma_digital_estatal;
#[path = "mexico/mexico_cdmx/mod.rs"]
mod mexico_cdmx;
#[path = "moldova/moldova_multi_record.rs"]
mod moldova_multi_record;
#[path = "nepal/nepal_dhangadhi.rs"]
mod nepal_dhangadhi;
#[path = "international/ocp_data_registry.rs"]
mod ocp_data_registry;
#[path = "peru/peru_compras_api.rs"]
mod peru_compras_api;
#[path = "rwanda/rwanda_bulk.rs"]
mod rwanda_bulk;
#[path = "tanzania/tanzania_bulk.rs"]
mod tanzania_bulk;
#[path = "thailand/thailand_bangkok.rs"]
mod thailand_bangkok;
#[path = "uganda/uganda_releases.rs"]
mod uganda_releases;
#[path = "ukraine/ukraine.rs"]
mod ukraine;
#[path = "united_states/united_states_portland.rs"]
mod united_states_portland;
#[path = "international/wikimedia.rs"]
mod wikimedia;
