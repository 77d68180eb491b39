//! The commands that a sheet's first row may hold, after a `#`.

use super::sheet::{Sheet, Store};
use super::warning::quote;
use super::{Problem, Result, Warning};

/// How a sheet asks to be read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commands {
    /// The rows to drop before the header, empty ones included.
    pub skip_rows: u32,
    /// The rows of the header that lie below its headings.
    pub rows_below_headings: u32,
    pub ignore: bool,
    pub hash_comments: bool,
    pub root_list_path: Option<String>,
    pub id_name: Option<String>,
}

impl Commands {
    /// Removes a sheet's command row, and gives its commands, if it has any.
    pub fn take(sheet: &mut Sheet, store: &Store<'_>) -> Result<Option<Self>> {
        let loaded = store.load(sheet.rows.first().copied().filter(|row| row.number == 0))?;
        let mut cells = loaded.rows().flatten();
        if !cells.next().is_some_and(|cell| cell.column == 0 && cell.text == "#") {
            return Ok(None);
        }
        sheet.rows.remove(0);
        sheet.first_row = 1;
        let (mut commands, mut any) = (Self::default(), false);
        for cell in cells {
            if commands.obey(cell.text).is_some() {
                any = true;
            } else {
                let problem = Problem::UnknownCommand(quote(cell.text));
                store.observer.warn(Warning::of_cell(&sheet.name, 0, cell.column, problem));
            }
        }
        Ok(any.then_some(commands))
    }

    /// Applies one command, or gives `None` if it is unknown.
    fn obey(&mut self, command: &str) -> Option<()> {
        let words: Vec<&str> = command.split_whitespace().collect();
        let (verb, arguments) = words.split_first()?;
        match (verb.to_lowercase().as_str(), arguments) {
            ("skiprows", [count]) => self.skip_rows = count.parse().ok()?,
            ("headerrows", [count]) => self.rows_below_headings = count.parse::<u32>().ok()?.saturating_sub(1),
            ("ignore", []) => self.ignore = true,
            ("hashcomments" | "hashcomment", []) => self.hash_comments = true,
            ("rootlistpath", [name]) => self.root_list_path = Some((*name).to_owned()),
            ("idname", [name]) => self.id_name = Some((*name).to_owned()),
            _ => return None,
        }
        Some(())
    }
}
