//! Tests of the whole product, in one binary so that it is linked once.
mod catalogue;
mod conversions;
mod inputs;
mod toml_spiders;
mod unflatten;
