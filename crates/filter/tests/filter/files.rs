//! Saving, opening and refusing files.

use std::fs;

use bloomgate_filter::{BloomFilter, Error, Header};

use crate::{count_found, file_bytes, filled, numbers};

pub fn assert_all_damage_is_refused(file: &[u8], read: impl Fn(&[u8]) -> Option<Error>) {
    assert!(read(file).is_none());
    for bit in 0..8 * file.len() {
        let mut damaged = file.to_vec();
        damaged[bit / 8] ^= 1 << (bit % 8);
        match read(&damaged) {
            Some(Error::NotAFilter) if bit < 64 => {}
            Some(Error::Damaged(_)) if bit >= 64 => {}
            other => panic!("bit {bit}: {other:?}"),
        }
    }
    for length in 1..file.len() {
        assert!(matches!(read(&file[..length]), Some(Error::Truncated)), "{length} bytes");
    }
}

/// Changes a file with one layer and mends its header's checksums.
fn forged(mut file: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    let mut start = 0;
    for end in [12, 44, 89] {
        let checksum = crc32fast::hash(&file[start..end]);
        file[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
        start = end + 4;
    }
    file
}

#[test]
fn any_flipped_bit_or_truncation_is_refused() {
    let file = file_bytes(&filled(10, 0.01, 0..100));
    assert_all_damage_is_refused(&file, |bytes| BloomFilter::read_from(bytes).err());
}

#[test]
fn foreign_and_newer_files_are_refused_by_name() {
    for foreign in [&b""[..], b"alice\nbob\n", b"a", b"\x89PNG\r\n\x1a\n"] {
        assert!(matches!(BloomFilter::read_from(foreign), Err(Error::NotAFilter)));
    }
    let newer = forged(file_bytes(&filled(10, 0.01, 0..10)), 8, &[2]);
    assert!(matches!(BloomFilter::read_from(&newer[..]), Err(Error::NewerVersion(2))));
}

#[test]
fn a_header_is_checked_before_anything_is_allocated() {
    let file = file_bytes(&filled(10, 0.01, 0..10));
    let read =
        |offset, bytes: &[u8]| BloomFilter::read_from(&forged(file.clone(), offset, bytes)[..]);
    assert!(read(0, &[]).is_ok());
    assert!(matches!(read(48, &(1_u64 << 45).to_le_bytes()), Err(Error::OutOfMemory { .. })));
    let nan = f64::NAN.to_le_bytes();
    for (offset, bytes) in [
        (16, &[9][..]),
        (17, &[2]),
        (28, &nan),
        (36, &nan),
        (48, &[0]),
        (48, &[255; 8]),
        (56, &[0]),
        (64, &[255; 8]),
        (72, &nan),
        (80, &[0]),
        (80, &[17]),
        (84, &[255]),
    ] {
        assert!(matches!(read(offset, bytes), Err(Error::Damaged(_))), "byte {offset}");
    }
}

#[test]
fn a_filter_read_back_answers_and_grows_as_before() {
    let original = filled(10_000, 0.01, 0..9000);
    let stream = [file_bytes(&original), b"more".to_vec()].concat();
    let mut reader = &stream[..];
    let mut copy = BloomFilter::read_from(&mut reader).unwrap();
    assert_eq!((reader, copy.stats()), (&b"more"[..], original.stats()));
    copy.insert_many(&numbers(0..10_000)).unwrap();
    assert!(!copy.has_grown());
    copy.insert_many(&numbers(0..100_000)).unwrap();
    assert!(
        copy.stats().estimated_error_rate <= 0.01
            && count_found(&copy, &numbers(0..100_000)) == 100_000
    );
}

#[test]
fn a_file_with_a_rule_needs_a_reader_that_applies_it() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("names.bloom");
    let filter = filled(10, 0.01, 0..10);
    filter.save_with_rule(&path, "username").unwrap();
    assert!(BloomFilter::open(&path).unwrap_err().to_string().contains("bloomgate-keys"));
    assert_eq!(BloomFilter::open_with_rule(&path).unwrap().1, "username");
    let header = Header::read(fs::File::open(&path).unwrap()).unwrap();
    assert_eq!(
        (header.rule(), header.plan(), header.bytes()),
        ("username", filter.plan(), filter.bytes())
    );

    // A failed save leaves the old file and nothing else.
    assert!(matches!(filter.save_with_rule(&path, ""), Err(Error::InvalidRuleName(0))));
    assert!(BloomFilter::open_with_rule(&path).is_ok());
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn a_file_must_end_where_the_filter_does() {
    let directory = tempfile::tempdir().unwrap();
    let (path, file) = (directory.path().join("a.bloom"), file_bytes(&filled(10, 0.01, 0..10)));
    fs::write(&path, [&file[..], b"\n"].concat()).unwrap();
    assert!(matches!(BloomFilter::open(&path), Err(Error::Damaged(_))));
    fs::write(&path, forged(file, 48, &(1_u64 << 45).to_le_bytes())).unwrap();
    assert!(matches!(BloomFilter::open(&path), Err(Error::Truncated)));
}

#[cfg(unix)]
#[test]
fn saving_keeps_permissions_and_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let directory = tempfile::tempdir().unwrap();
    let [path, link] = ["a.bloom", "link"].map(|name| directory.path().join(name));
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&path, &link).unwrap();
    filled(10, 0.01, 0..10).save(&link).unwrap();
    assert!(link.is_symlink() && BloomFilter::open(&path).is_ok());
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
}
