//! A format, checked and resolved.

use std::io::Read;
use std::sync::Arc;

use super::encoding::Text;
use super::repair::TextRepair;
use super::root_path::RootPath;
use super::unflatten::Unflatten;
use crate::model::settings::Limits;
use crate::model::{
    Body, Content, Decode, Fault, Format, Invalid, Kind, OcdsVersion, Repair, Stage, UnflattenOptions, Workspace,
};

/// What to do with each file.
#[derive(Debug, Default)]
pub(super) struct Recipe {
    pub kind: Kind,
    pub version: OcdsVersion,
    pub invalid: Invalid,
    /// Text that an archive member's path must hold.
    pub members: String,
    text: Text,
    /// Stages that turn files of another type into JSON.
    conversions: Vec<Arc<dyn Stage>>,
    repairs: Vec<TextRepair>,
    pub split: Option<Split>,
    pub root_path: RootPath,
    pub resize: bool,
    pub skip_empty: bool,
    /// Whether a package may leave out its array when it is empty.
    pub array_optional: bool,
    pub ocid_from_id: bool,
}

/// How one file holds several documents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Split {
    Lines,
    Concatenated,
}

/// The order in which stages come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Members,
    Encoding,
    Conversion,
    RawBytes,
    /// It tells strings from numbers, which takes text without raw line feeds in its strings.
    Numbers,
    Split,
    RootPath,
    Package,
}

impl Recipe {
    pub fn new(format: &Format, limits: Limits) -> Result<Self, String> {
        check_order(&format.stages)?;
        let (kind, version, invalid) = (format.kind.clone(), format.ocds_version, format.invalid);
        let mut recipe = Self { kind, version, invalid, ..Self::default() };
        for stage in &format.stages {
            recipe.add(stage, limits).map_err(|reason| format!("the stage {} {reason}", describe(stage).0))?;
        }
        Ok(recipe)
    }

    fn add(&mut self, stage: &Decode, limits: Limits) -> Result<(), String> {
        match stage {
            _ if self.kind == Kind::Files => {
                return Err("can't apply to plain files, which are stored as they are".into());
            }
            Decode::Resize | Decode::SkipEmpty | Decode::SkipEmptyArray if self.is_bare() => {
                return Err(format!("needs packages, not bare {}", self.kind.entries()));
            }
            Decode::Repair(Repair::OcidFromId) if self.kind.entries() != "releases" => {
                return Err("needs releases".into());
            }
            Decode::LineDelimited if self.repairs.contains(&TextRepair::ControlCharacters) => {
                return Err("can't follow the repair control_characters, which replaces line feeds".into());
            }
            Decode::Members(text) => self.members.clone_from(text),
            Decode::Encoding(label) => self.text = Text::declared(label)?,
            Decode::Utf8Or(label) => self.text = Text::utf8_or(label)?,
            Decode::Unflatten(options) => self.add_unflatten(options.clone(), limits)?,
            Decode::Custom(stage) => self.conversions.push(stage.clone()),
            Decode::Repair(Repair::NulBytes) => self.repairs.push(TextRepair::NulBytes),
            Decode::Repair(Repair::ControlCharacters) => self.repairs.push(TextRepair::ControlCharacters),
            Decode::Repair(Repair::LeadingZeros) => self.repairs.push(TextRepair::LeadingZeros),
            Decode::Repair(Repair::OcidFromId) => self.ocid_from_id = true,
            Decode::LineDelimited => self.split = Some(Split::Lines),
            Decode::Concatenated => self.split = Some(Split::Concatenated),
            Decode::RootPath(path) => self.root_path = RootPath::new(path),
            Decode::Resize => self.resize = true,
            Decode::SkipEmpty => (self.skip_empty, self.array_optional) = (true, true),
            Decode::SkipEmptyArray => self.skip_empty = true,
        }
        Ok(())
    }

    fn add_unflatten(&mut self, mut options: UnflattenOptions, limits: Limits) -> Result<(), String> {
        if self.kind != Kind::ReleasePackage && options.root_list_path.is_none() {
            return Err("makes release packages, which isn't the kind of data declared".into());
        }
        // Only that stage can tell a CSV file, which has an encoding, from a workbook, which transcoding would ruin.
        if self.conversions.is_empty() {
            match std::mem::replace(&mut self.text, Text::Untouched) {
                Text::Declared(encoding) => options.encoding = Some(encoding.name().to_owned()),
                Text::Utf8Or(_) => return Err("detects encodings itself, so it can't follow utf8_or".into()),
                Text::Utf8 | Text::Untouched => {}
            }
        }
        self.conversions.push(Arc::new(Unflatten::new(&options, self.version, limits)?));
        Ok(())
    }

    /// Whether values are entries with no package around them.
    pub fn is_bare(&self) -> bool {
        matches!(self.kind, Kind::Release | Kind::Record | Kind::Keyed(_))
    }

    /// Whether a file may be something other than JSON, such as a spreadsheet.
    pub fn converts(&self) -> bool {
        !self.conversions.is_empty()
    }

    /// Puts a file through the stages that hand on bytes.
    pub fn decode(&self, content: Content, workspace: &dyn Workspace) -> Result<Content, Fault> {
        let text = self.text.apply(content, workspace)?;
        let converted = self.conversions.iter().try_fold(text, |content, stage| stage.apply(content, workspace))?;
        self.repair(converted, workspace)
    }

    /// The body after only the encoding and repairs, or `None` if they don't apply to it.
    pub fn mend(&self, body: &Body, workspace: &dyn Workspace) -> Result<Option<Body>, Fault> {
        let declared = !matches!(self.text, Text::Utf8);
        if self.converts() || (!declared && self.repairs.is_empty()) {
            return Ok(None);
        }
        let mut mended = self.repair(self.text.apply(body.clone().into(), workspace)?, workspace)?;
        if !matches!(mended.head(1024)?.trim_ascii_start().first(), Some(b'{' | b'[')) {
            return Ok(None);
        }
        if declared {
            mended = mended.map(|reader| Ok("\u{FEFF}".as_bytes().chain(reader)));
        }
        mended.to_body(workspace).map(Some)
    }

    fn repair(&self, content: Content, workspace: &dyn Workspace) -> Result<Content, Fault> {
        self.repairs.iter().try_fold(content, |content, repair| repair.apply(content, workspace))
    }
}

fn check_order(stages: &[Decode]) -> Result<(), String> {
    let ordered: Vec<_> = stages.iter().map(describe).filter_map(|(name, phase)| Some((name, phase?))).collect();
    for [(earlier, before), (later, after)] in ordered.array_windows() {
        if after < before {
            return Err(format!("the stage {later} must come before {earlier}"));
        }
        if after == before && matches!(after, Phase::Members | Phase::Encoding | Phase::Split | Phase::RootPath) {
            return Err(format!("the stages {earlier} and {later} can't be used together"));
        }
    }
    Ok(())
}

/// A stage's name in a TOML spider, and its phase, unless it can be listed anywhere.
fn describe(stage: &Decode) -> (&'static str, Option<Phase>) {
    match stage {
        Decode::Members(_) => ("members", Some(Phase::Members)),
        Decode::Encoding(_) => ("encoding", Some(Phase::Encoding)),
        Decode::Utf8Or(_) => ("utf8_or", Some(Phase::Encoding)),
        Decode::Unflatten(_) => ("unflatten", Some(Phase::Conversion)),
        Decode::Custom(_) => ("custom", Some(Phase::Conversion)),
        Decode::Repair(Repair::NulBytes) => ("nul_bytes", Some(Phase::RawBytes)),
        Decode::Repair(Repair::ControlCharacters) => ("control_characters", Some(Phase::RawBytes)),
        Decode::Repair(Repair::LeadingZeros) => ("leading_zeros", Some(Phase::Numbers)),
        Decode::Repair(Repair::OcidFromId) => ("ocid_from_id", None),
        Decode::LineDelimited => ("line_delimited", Some(Phase::Split)),
        Decode::Concatenated => ("concatenated", Some(Phase::Split)),
        Decode::RootPath(_) => ("root_path", Some(Phase::RootPath)),
        Decode::Resize => ("resize", Some(Phase::Package)),
        Decode::SkipEmpty => ("skip_empty", Some(Phase::Package)),
        Decode::SkipEmptyArray => ("skip_empty_array", Some(Phase::Package)),
    }
}
