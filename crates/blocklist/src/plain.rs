//! Finds the host of an ordinary URL with a few vector instructions, and declines all others.
//!
//! Nothing after a host's end can make a URL invalid or change its host, so the rest is not read.

use std::net::Ipv4Addr;

use wide::u8x16;

/// How much of a URL is looked at. Its scheme and host must end inside.
pub(crate) const WINDOW: usize = 64;
const LANE: usize = 16;

/// Places in a URL, and in its lowered copy.
pub(crate) struct PlainHost {
    pub start: usize,
    pub end: usize,
    /// Bit `i` is set if byte `i` is one of the host's dots.
    pub dots: u64,
    pub port: Option<u16>,
    pub path_start: usize,
}

/// A bit for each byte of the window.
#[derive(Default)]
struct Classes {
    /// Letters, digits, `-`, `_` and `.`.
    names: u64,
    dots: u64,
}

/// Finds the host of a bare, `http://` or `https://` URL, if lowering its case is all that it needs.
/// Leaves the start of the URL in `lowered`.
#[inline(always)]
pub(crate) fn host(url: &[u8], lowered: &mut [u8; WINDOW]) -> Option<PlainHost> {
    let Classes { names, dots } = if url.len() >= LANE {
        classify(url, lowered)
    } else {
        let mut padded = [0; LANE];
        padded[..url.len()].copy_from_slice(url);
        classify(&padded, lowered)
    };
    let start = 8 * usize::from(lowered.starts_with(b"https://"))
        + 7 * usize::from(lowered.starts_with(b"http://"));
    let end = start + (names >> start).trailing_ones() as usize;
    if end == WINDOW {
        return None;
    }
    let inside = (1 << end) - (1 << start);
    let dots = dots & inside;

    // Without a dot, the word may be a scheme. A number at the end makes a host an IPv4 address.
    let last_label = dots.checked_ilog2()? as usize + 1;
    let name = &lowered[start..end];
    if last_label == end || lowered[last_label].is_ascii_digit() && !is_dotted_quad(name) {
        return None;
    }

    let (port, path_start) =
        if url.get(end) == Some(&b':') { port(url, end + 1)? } else { (None, end) };
    let follower = url.get(path_start).copied().unwrap_or(b'/');
    matches!(follower, b'/' | b'?' | b'#').then_some(PlainHost {
        start,
        end,
        dots,
        port,
        path_start,
    })
}

/// The last lanes of a short URL overlap, so nothing branches on its length.
#[inline(always)]
fn classify(url: &[u8], lowered: &mut [u8; WINDOW]) -> Classes {
    let within = |bytes: u8x16, first: u8, last: u8| {
        let above = bytes - u8x16::splat(first);
        above.min(u8x16::splat(last - first)).simd_eq(above)
    };
    let mut classes = Classes::default();
    for lane in 0..WINDOW / LANE {
        let at = (lane * LANE).min(url.len() - LANE);
        let mut bytes = [0; LANE];
        bytes.copy_from_slice(&url[at..at + LANE]);
        let bytes = u8x16::from(bytes);
        let letters = within(bytes | u8x16::splat(0x20), b'a', b'z');
        let [dots, dashes, underscores] = b".-_".map(|byte| bytes.simd_eq(u8x16::splat(byte)));
        let names = letters | within(bytes, b'0', b'9') | dots | dashes | underscores;
        classes.names |= u64::from(names.to_bitmask()) << at;
        classes.dots |= u64::from(dots.to_bitmask()) << at;
        lowered[at..at + LANE].copy_from_slice(&(bytes | letters & u8x16::splat(0x20)).to_array());
    }
    classes
}

/// The standard library takes only the spelling that a browser writes.
#[inline(never)]
fn is_dotted_quad(name: &[u8]) -> bool {
    str::from_utf8(name).is_ok_and(|name| name.parse::<Ipv4Addr>().is_ok())
}

/// The number at `start`, and where it ends.
#[inline(never)]
fn port(url: &[u8], start: usize) -> Option<(Option<u16>, usize)> {
    let end = start + url[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    Some((Some(str::from_utf8(&url[start..end]).ok()?.parse().ok()?), end))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::address::Address;

    const STARTS: [&str; 9] =
        ["https://", "https://", "http://", "HTTPS://", "", "", "ftp://", "http:/", "https:///"];
    const NAMES: [&str; 18] = [
        "a",
        "Bc",
        "example",
        "com",
        "x_y",
        "-",
        "--",
        "a-very-long-label-indeed",
        "0",
        "1",
        "255",
        "0x7f",
        "010",
        "1.2.3.4",
        "xn--",
        "XN--3e0b707e",
        "tel",
        "",
    ];
    const OTHERS: [&str; 30] = [
        "/", "/", "/a", "/B.c", "//", "/.", "/..", "/%2e", "%2E", "%41", "%2f", "%", "?", "&", "=",
        "+", "#", ":", ":80", ":08080", ":65536", "@", "\\", " ", "\t", "\0", "한", "。", ".",
        "/C|",
    ];

    fn draw(random: &mut fastrand::Rng) -> Vec<u8> {
        let mut url = String::from(STARTS[random.usize(..STARTS.len())]);
        let labels = (0..random.usize(1..7)).map(|_| NAMES[random.usize(..NAMES.len())]);
        url += &labels.collect::<Vec<_>>().join(".");
        url.extend((0..random.usize(..6)).map(|_| OTHERS[random.usize(..OTHERS.len())]));
        let mut url = url.into_bytes();
        if random.usize(..4) == 0 {
            let at = (0..=url.len()).filter(|&at| url.get(at).is_none_or(u8::is_ascii));
            let at = random.choice(at.collect::<Vec<_>>()).unwrap();
            url.insert(at, random.u8(..128));
        }
        url
    }

    #[test]
    fn the_fast_path_agrees_with_the_url_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut hosts, mut addresses) = (0, 0);
        for _ in 0..100_000 {
            let url = draw(&mut random);
            let mut lowered = [b'.'; WINDOW];
            let Some(found) = host(&url, &mut lowered) else { continue };
            let shown = String::from_utf8_lossy(&url);
            let full = Address::read_in_full(&url).ok().flatten().expect(&shown);
            assert_eq!(full.host.as_bytes(), &lowered[found.start..found.end], "{shown:?}");
            let dots = full.host.match_indices('.').map(|(at, _)| 1 << (found.start + at));
            assert_eq!(found.dots, dots.sum::<u64>(), "{shown:?}");
            hosts += 1;
            if let Some(plain) = Address::read_plain(&url) {
                assert_eq!(plain, full, "{shown:?}");
                addresses += 1;
            }
        }
        assert!(hosts > 10_000 && addresses > 5_000, "{hosts} hosts, {addresses} addresses");
    }
}
