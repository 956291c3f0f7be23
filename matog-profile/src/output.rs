//! Prints results, and formats tables.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::ops::Range;

use anyhow::{Context, Result};

/// Replaces the standard macro in this crate, since that panics when nobody reads standard error any more.
macro_rules! eprintln {
    ($($argument:tt)*) => {{
        use std::io::Write as _;
        _ = writeln!(std::io::stderr(), $($argument)*);
    }};
}

/// The error of a command whose results nobody reads any more. It ends the command quietly.
#[derive(Debug)]
pub(crate) struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the output is closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Writes a line of results. Unlike `println!`, it does not panic when the reader has gone.
pub(crate) fn print(line: impl Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        outcome => outcome.context("cannot write the results"),
    }
}

/// As [`print`], for a command that must go on without a reader, to finish its files or to give its true exit status.
pub(crate) fn print_if_open(line: impl Display) -> Result<()> {
    print(line).or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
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
