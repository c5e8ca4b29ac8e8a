//! The file that says what a state's keys mean and which files hold them.

use serde::{Deserialize, Serialize};

use crate::columns::KeyColumns;
use crate::seen::Shape;

const MAGIC: &str = "bloomgate-state ";
const VERSION: &str = "1";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) rule: String,
    pub(super) columns: KeyColumns,
    pub(super) seed: u64,
    /// Of an exact state, oldest first.
    pub(super) runs: Vec<(u64, Shape)>,
    /// Of an approximate state.
    pub(super) filter: Option<u64>,
}

impl Manifest {
    pub(super) fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("a manifest is plain data");
        let checked = format!("{MAGIC}{VERSION}\n{json}\n");
        format!("{checked}{}", checksum_line(&checked))
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged = || "the file is damaged".to_owned();
        let text = str::from_utf8(bytes).map_err(|_| damaged())?;
        let (version, rest) =
            text.strip_prefix(MAGIC).and_then(|rest| rest.split_once('\n')).ok_or_else(damaged)?;
        if version != VERSION && version.parse::<u32>().is_ok() {
            return Err(format!("its format is version {version}, which needs a newer bloomgate"));
        }
        let (json, checksum) = rest.split_once('\n').ok_or_else(damaged)?;
        if checksum != checksum_line(&text[..text.len() - checksum.len()]) {
            return Err(damaged());
        }
        serde_json::from_str(json).map_err(|_| damaged())
    }

    /// The number for a new file. The newest is always listed, so no number comes twice.
    pub(super) fn next_number(&self) -> u64 {
        1 + self.filter.or(self.runs.last().map(|&(number, _)| number)).unwrap_or(0)
    }

    pub(super) fn lists(&self, name: &str) -> bool {
        let runs = self.runs.iter().map(|&(number, _)| run_name(number));
        runs.chain(self.filter.map(filter_name)).any(|listed| listed == name)
    }
}

fn checksum_line(text: &str) -> String {
    format!("{:08x}\n", crc32fast::hash(text.as_bytes()))
}

pub(super) fn run_name(number: u64) -> String {
    format!("seen-{number:06}.keys")
}

pub(super) fn filter_name(number: u64) -> String {
    format!("seen-{number:06}.bloom")
}

/// Whether a manifest could list a file of this name.
pub(super) fn is_ours(name: &str) -> bool {
    let number = name.strip_prefix("seen-").and_then(|rest| rest.split('.').next()?.parse().ok());
    number.is_some_and(|number| name == run_name(number) || name == filter_name(number))
}
