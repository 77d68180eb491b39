//! Aligned tables on standard output.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, style, truncate_str};

use super::logging::printable;

/// No column is cut narrower than this.
const NARROWEST: usize = 12;

/// Prints a row on each line. A heading that starts with `>` is of numbers, which go to the right. On a terminal, the
/// widest columns but the first are cut until the table fits; if it can't, each row is written out in words.
pub(super) fn print<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let titles = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let one_line = |row: [String; N]| row.map(|cell| printable(&cell).replace('\n', " "));
    let rows: Vec<_> = std::iter::once(titles).chain(rows.into_iter().map(one_line)).collect();
    let mut widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0));
    let room = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| usize::from(columns));
    let fits = |widths: &[usize; N]| widths.iter().sum::<usize>() + 2 * (N - 1) <= room;
    while !fits(&widths)
        && let Some(widest) = widths.iter_mut().skip(1).filter(|width| **width > NARROWEST).max_by_key(|width| **width)
    {
        *widest -= 1;
    }
    let mut out = io::BufWriter::new(io::stdout().lock());
    if !fits(&widths) {
        rows.iter().skip(1).try_for_each(|row| writeln!(out, "{}", in_words(&headings, row)))?;
        return out.flush();
    }
    for (number, row) in rows.iter().enumerate() {
        let cells = row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| {
            let alignment = if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
            let fitted = if measure_text_width(cell) > width { truncate_str(cell, width, "…") } else { cell.into() };
            pad_str(&fitted, width, alignment, None).into_owned()
        });
        let line = cells.collect::<Vec<_>>().join("  ");
        let line = style(line.trim_end());
        writeln!(out, "{}", if number == 0 { line.bold() } else { line })?;
    }
    out.flush()
}

/// A row's first cell, and under it the others, with each number after its heading.
fn in_words(headings: &[&str], row: &[String]) -> String {
    let cells = headings.iter().zip(row).skip(1).filter(|(_, cell)| !cell.is_empty());
    let words = cells.map(|(heading, cell)| match heading.strip_prefix('>') {
        Some(title) => format!("{} {cell}", title.to_lowercase()),
        None => cell.clone(),
    });
    format!("{}\n  {}", style(&row[0]).bold(), words.collect::<Vec<_>>().join("; "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_row_in_words_labels_its_numbers_and_drops_empty_cells() {
        let row = ["germany", "failed", "12", ""].map(String::from);
        let words = super::in_words(&["SPIDER", "RESULT", ">FILES", "NOTE"], &row);
        assert_eq!(console::strip_ansi_codes(&words), "germany\n  failed; files 12");
    }
}
