//! The list of rows that `import` did not store, as CSV that is safe to open in a spreadsheet.

use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Without the byte-order mark, Excel reads Korean as another encoding.
const HEADER: &str = "\u{feff}file,line,id,reason";

pub struct Rejects {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl Rejects {
    /// Replaces only an earlier list, so that a slip on the command line cannot wipe an input or a database.
    pub fn create(path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0) {
            let mut start = Vec::new();
            File::open(path)
                .and_then(|file| file.take(HEADER.len() as u64).read_to_end(&mut start))
                .with_context(|| failure(path))?;
            ensure!(
                start == HEADER.as_bytes(),
                "{} holds something else; give --rejects a new file",
                path.display()
            );
        }
        let file = File::create(path).and_then(|mut file| {
            writeln!(file, "{HEADER}")?;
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
