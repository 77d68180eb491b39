//! The Meta sheet: the package's own fields, and commands for the other sheets.

use super::commands::Commands;
use super::node::write_field;
use super::sheet::{Cell, Sheet, SheetBuilder, Store};
use super::table::{Rules, Table};
use super::{Problem, Result, Warning};
use crate::model::UnflattenOptions;

pub struct Meta {
    sheet: Sheet,
    /// For every other sheet that has none.
    pub commands: Commands,
}

impl Meta {
    /// Removes the Meta sheet from the others, if the options name one and it is there.
    pub fn take(sheets: &mut Vec<Sheet>, options: &UnflattenOptions, store: &Store<'_>) -> Result<Option<Self>> {
        let Some(name) = options.metatab_name.as_deref() else { return Ok(None) };
        let Some(position) = sheets.iter().position(|sheet| *sheet.name == *name) else {
            store.observer.warn(Warning::of_sheet(&name.into(), Problem::NoMetaSheet));
            return Ok(None);
        };
        let mut sheet = sheets.remove(position);
        let commands = Commands::take(&mut sheet, store)?.unwrap_or_default();
        if options.metatab_vertical {
            sheet = transpose(&sheet, store)?;
        }
        Ok(Some(Self { sheet, commands }))
    }

    /// Writes the fields of its first object, each followed by a comma.
    pub fn write_fields(self, rules: Rules<'_>, list_key: &str, store: &Store<'_>, out: &mut String) -> Result<()> {
        let Some(mut table) = Table::new(self.sheet, &Commands::default(), rules, store)? else { return Ok(()) };
        table.learn_decimal_mark(store)?;
        let loaded = store.load(table.rows().iter().copied())?;
        let mut rows = table.rows().iter().zip(loaded.rows());
        let warn = |row, column, problem| store.observer.warn(table.warning(row, column, problem));

        for (row, cells) in rows.by_ref() {
            let object = table.object(cells, &mut |column, problem| warn(row.number, Some(column), problem));
            for (name, node) in object.fields() {
                if name == list_key {
                    warn(row.number, None, Problem::MetaNamesList(name.to_owned()));
                } else {
                    write_field((name, node), out);
                    out.push(',');
                }
            }
            if !object.is_empty() {
                break;
            }
        }
        rows.for_each(|(row, _)| warn(row.number, None, Problem::ExtraMeta));
        Ok(())
    }
}

fn transpose(sheet: &Sheet, store: &Store<'_>) -> Result<Sheet> {
    let loaded = store.load(sheet.rows.iter().copied())?;
    let mut cells = Vec::new();
    for (row, row_cells) in sheet.rows.iter().zip(loaded.rows()) {
        cells.extend(row_cells.map(|cell| (cell.column, Cell { column: row.number, ..cell })));
    }
    cells.sort_by_key(|(row, _)| *row);
    let mut builder = SheetBuilder::new(&sheet.name, store);
    cells.into_iter().try_for_each(|(row, cell)| builder.push(row, cell))?;
    Ok(Sheet { transposed: true, ..builder.finish()? })
}
