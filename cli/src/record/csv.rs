//! CSV in which no cell is a formula, however a spreadsheet splits it.

use std::io::{self, Write};

use serde_json::Value;

use crate::client::output::escaped;

/// Excel takes 32,767 UTF-16 units in a cell, and starts a new cell with the rest.
const CELL_UNITS: usize = 32_000;
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub(super) fn header(out: &mut impl Write, columns: &[&str]) -> io::Result<()> {
    writeln!(out, "{}", columns.join(","))
}

/// The members of `object` that `columns` name, on one line.
pub(super) fn line(out: &mut impl Write, columns: &[&str], object: &Value) -> io::Result<()> {
    let cells = columns.iter().map(|column| match &object[column] {
        Value::Null => String::new(),
        Value::String(text) => format!("\"{}\"", inert(text).replace('"', "\"\"")),
        other => other.to_string(),
    });
    writeln!(out, "{}", cells.collect::<Vec<_>>().join(","))
}

/// Line breaks and tabs are spelt out. Where lists are parted by semicolons, Excel starts a cell
/// after each one, quoted or not.
fn inert(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        if start.starts_with(FORMULA_STARTS) { format!("'{part}") } else { part.to_owned() }
    };
    let text = escaped(text).split(';').map(defuse).collect::<Vec<_>>().join(";");
    let mut units = 0;
    let is_past = |character: char| {
        units += character.len_utf16();
        units > CELL_UNITS
    };
    match text.find(is_past) {
        Some(end) => format!("{}[CUT: {} more bytes]", &text[..end], text.len() - end),
        None => text,
    }
}
