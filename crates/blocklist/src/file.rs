//! The bytes of a list file, as `docs/blocklists.md` defines them.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;

use bloomgate_filter::BloomFilter;

use crate::keys::Depths;
use crate::matcher::Matcher;
use crate::table::Table;
use crate::{Blocklist, Error};

/// The version of the file format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = 1;
pub(crate) const MAGIC: [u8; 8] = *b"\x89BLOCK\r\n";

impl Blocklist {
    /// Reads and checks a list file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::read_from(BufReader::new(File::open(path)?))
    }

    /// Writes the list to `path`, durably. Until that has succeeded, a file already there stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let write = |file: &mut File| Ok(self.write_to(file)?);
        Ok(bloomgate_filter::replace_file(path.as_ref(), write)?)
    }

    /// Reads and checks what [`Blocklist::write_to`] wrote, which must be all that there is.
    pub fn read_from(mut reader: impl Read) -> Result<Self, Error> {
        let mut magic = Vec::new();
        (&mut reader).take(MAGIC.len() as u64).read_to_end(&mut magic)?;
        if !MAGIC.starts_with(&magic) {
            return Err(Error::NotAList);
        }
        match u32::from_le_bytes(read_checked(&mut reader, "version")?) {
            FORMAT_VERSION => {}
            0 => return Err(Error::Damaged("version")),
            newer => return Err(Error::NewerVersion(newer)),
        }
        let (block, allow) = (read_matcher(&mut reader)?, read_matcher(&mut reader)?);
        if allow.table.is_none() {
            return Err(Error::Damaged("allowlist"));
        }
        if reader.read(&mut [0])? > 0 {
            return Err(Error::Damaged("end, which more bytes follow"));
        }
        Ok(Self { block, allow })
    }

    /// Writes the bytes of a list file.
    pub fn write_to(&self, mut writer: impl Write) -> io::Result<()> {
        writer.write_all(&MAGIC)?;
        write_checked(&mut writer, &FORMAT_VERSION.to_le_bytes())?;
        write_matcher(&mut writer, &self.block)?;
        write_matcher(&mut writer, &self.allow)?;
        writer.flush()
    }
}

fn write_matcher(writer: &mut dyn Write, matcher: &Matcher) -> io::Result<()> {
    let counts = [matcher.entries, matcher.error_rate.to_bits()].map(u64::to_le_bytes);
    let depths = matcher.depths.all().map(u128::to_le_bytes);
    write_checked(writer, &[counts.as_flattened(), depths.as_flattened()].concat())?;

    let mut filter = Vec::new();
    matcher.filter.write_to(&mut filter).map_err(io::Error::other)?;
    let (index, entries) = match &matcher.table {
        Some(table) => (&table.index[..], &table.entries[..]),
        None => (&[][..], &[][..]),
    };
    for section in [&filter, index, entries] {
        write_checked(writer, &(section.len() as u64).to_le_bytes())?;
        write_checked(writer, section)?;
    }
    Ok(())
}

fn read_matcher(reader: &mut dyn Read) -> Result<Matcher, Error> {
    let header: [u8; 80] = read_checked(reader, "header")?;
    let [entries, rate] = [0, 1].map(|at| u64::from_le_bytes(header.as_chunks().0[at]));
    let [domains, subdomains, urls, urls_with_port] =
        [1, 2, 3, 4].map(|at| u128::from_le_bytes(header.as_chunks().0[at]));
    let depths = Depths { domains, subdomains, urls, urls_with_port };

    let filter = BloomFilter::read_from(&*read_section(reader, "filter")?)?;
    let index = read_section(reader, "index")?;
    let table = Table { index, entries: read_section(reader, "entries")? };
    let table = (!table.index.is_empty()).then_some(table);
    Ok(Matcher { entries, error_rate: f64::from_bits(rate), depths, filter, table })
}

fn write_checked(writer: &mut dyn Write, bytes: &[u8]) -> io::Result<()> {
    writer.write_all(bytes)?;
    writer.write_all(&crc32fast::hash(bytes).to_le_bytes())
}

fn read_checked<const N: usize>(
    reader: &mut dyn Read,
    part: &'static str,
) -> Result<[u8; N], Error> {
    let bytes = read_array(reader)?;
    verify(reader, &bytes, part).map(|()| bytes)
}

fn read_section(reader: &mut dyn Read, part: &'static str) -> Result<Vec<u8>, Error> {
    let length = u64::from_le_bytes(read_checked(reader, part)?);
    let mut bytes = Vec::new();
    // Only address space is taken before the bytes arrive.
    bytes.try_reserve_exact(length.try_into().unwrap_or(usize::MAX)).map_err(io::Error::from)?;
    reader.take(length).read_to_end(&mut bytes)?;
    verify(reader, &bytes, part).map(|()| bytes)
}

fn verify(reader: &mut dyn Read, bytes: &[u8], part: &'static str) -> Result<(), Error> {
    let checksum = u32::from_le_bytes(read_array(reader)?);
    if checksum == crc32fast::hash(bytes) { Ok(()) } else { Err(Error::Damaged(part)) }
}

fn read_array<const N: usize>(reader: &mut dyn Read) -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    match reader.read_exact(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Error::Truncated),
        read => Ok(read.map(|()| bytes)?),
    }
}
