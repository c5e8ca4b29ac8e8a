//! Scratch inputs, and a scan that collects all that it is shown.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use bloomgate_files::{Column, Error, Plan, RowWriter, Summary};
use bloomgate_keys::Rule;
use tempfile::TempDir;

/// A plan over files in a folder of their own.
pub struct Inputs {
    pub plan: Plan,
    _folder: TempDir,
}

#[derive(Debug, Default)]
pub struct Read {
    pub keys: Vec<String>,
    pub spellings: Vec<String>,
    pub lines: Vec<u64>,
    /// Line, spelling and cause.
    pub rejected: Vec<(u64, String, String)>,
    pub summary: Summary,
}

pub fn file(name: &str, content: impl AsRef<[u8]>) -> Inputs {
    files(&[(name, content.as_ref())])
}

pub fn files(named: &[(&str, &[u8])]) -> Inputs {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in named {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let plan = Plan::new(named.iter().map(|(name, _)| folder.path().join(name)), Rule::Text);
    Inputs { plan, _folder: folder }
}

/// A path in the public data, if that is beside the repository.
pub fn public(path: &str) -> Option<PathBuf> {
    let path =
        PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/public").join(path);
    if !path.exists() {
        eprintln!("skipped: {} is missing", path.display());
    }
    path.exists().then_some(path)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn read(plan: &Plan) -> Result<Read, Error> {
    let mut read = Read::default();
    read.summary = plan.scan(
        |_| Ok::<_, Error>(()),
        |batch, ()| {
            read.keys.extend(batch.keys().map(text));
            read.spellings.extend((0..batch.len()).map(|row| text(batch.spelling(row))));
            read.lines.extend((0..batch.len()).map(|row| batch.line(row)));
            read.rejected.extend(
                batch.rejected().map(|row| (row.line, text(row.spelling), row.cause.to_string())),
            );
            Ok(())
        },
    )?;
    Ok(read)
}

impl Inputs {
    pub fn with(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        change(&mut self.plan);
        self
    }

    pub fn columns(self, columns: &[&str]) -> Self {
        self.with(|plan| plan.columns = columns.iter().copied().map(Column::from).collect())
    }

    pub fn rule(self, rule: Rule) -> Self {
        self.with(|plan| plan.rule = rule)
    }

    pub fn skipping(self) -> Self {
        self.with(|plan| plan.skip_invalid = true)
    }

    pub fn blocks(self, bytes: usize, threads: usize) -> Self {
        self.with(|plan| {
            (plan.block_bytes, plan.threads) =
                (NonZeroUsize::new(bytes), NonZeroUsize::new(threads))
        })
    }

    #[track_caller]
    pub fn read(&self) -> Read {
        read(&self.plan).unwrap()
    }

    #[track_caller]
    pub fn keys(&self) -> Vec<String> {
        self.read().keys
    }

    #[track_caller]
    pub fn fails_with(&self, parts: &[&str]) {
        let message = read(&self.plan).unwrap_err().to_string();
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{message:?} lacks one of {parts:?}"
        );
    }

    /// Prints the rows whose key `keep` takes; it is asked about the empty key too.
    pub fn print(&self, keep: impl Fn(&[u8]) -> bool + Sync) -> Result<Vec<u8>, Error> {
        let mut writer = RowWriter::new(Vec::new());
        self.plan.scan(
            |batch| {
                let keep_row = |row| keep(batch.key(row));
                Ok(if keep(b"") {
                    batch.select_with_empty(keep_row)
                } else {
                    batch.select(keep_row)
                })
            },
            |_, selection| writer.write(selection),
        )?;
        writer.finish()
    }
}
