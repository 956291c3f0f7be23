//! Prints results, and formats tables.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result};

/// Writes a line of results. Unlike `println!`, it does not panic when the reader has gone.
pub(crate) fn print(line: impl Display) -> Result<()> {
    writeln!(std::io::stdout(), "{line}").context("cannot write the results")
}

/// A table whose `numeric` columns are aligned to the right.
pub(crate) fn table(header: &[&str], rows: &[Vec<String>], numeric: Range<usize>) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut().take(numeric.end).skip(numeric.start) {
        column.set_cell_alignment(comfy_table::CellAlignment::Right);
    }
    table.trim_fmt()
}
