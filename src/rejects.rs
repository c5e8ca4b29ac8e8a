//! The list of rows that `import` did not store, as CSV that is safe to open in a spreadsheet.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Without it, Excel reads Korean as another encoding.
const BYTE_ORDER_MARK: &str = "\u{feff}";

pub struct Rejects {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl Rejects {
    pub fn create(path: &Path, inputs: &[PathBuf]) -> Result<Self> {
        if let Ok(existing) = path.canonicalize() {
            let is_input = inputs
                .iter()
                .any(|input| input.canonicalize().is_ok_and(|input| input == existing));
            ensure!(!is_input, "{} is an input; give --rejects another file", path.display());
        }
        let file = File::create(path).and_then(|mut file| {
            writeln!(file, "{BYTE_ORDER_MARK}file,line,id,reason")?;
            Ok(csv::Writer::from_writer(file))
        });
        Ok(Self { writer: file.with_context(|| failure(path))?, path: path.into() })
    }

    pub fn list(&mut self, file: &str, line: u64, id: &[u8], reason: impl Display) -> Result<()> {
        let cells = [file, &line.to_string(), &String::from_utf8_lossy(id), &reason.to_string()];
        self.writer.write_record(cells.map(as_text)).with_context(|| failure(&self.path))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().with_context(|| failure(&self.path))
    }
}

fn failure(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
