//! The keys that stand for entries, and those that a URL has to look up.
//!
//! | entry | key |
//! |---|---|
//! | a domain or an IP address | `example.com` |
//! | only a domain's subdomains | `.example.com` |
//! | a URL | `example.com/`, `example.com:8080/a/b?c&d` |
//!
//! The filter also holds `example.com#` for a host that has URL entries. No other host's path is read.

use std::ops::Range;

use crate::address::Address;

pub(crate) const HOST_MARK: u8 = b'#';
/// The most labels, or path segments and parameters, in an entry.
pub(crate) const MAX_DEPTH: usize = 127;
pub(crate) const MAX_KEY_BYTES: usize = 8 << 10;

/// Where a key's host and port end.
pub(crate) fn path_start(key: &[u8]) -> usize {
    memchr::memchr(b'/', key).unwrap_or(key.len())
}

/// The host of a URL's key, and whether a port follows it. `None` for any other key.
pub(crate) fn url_host(key: &[u8]) -> Option<(&[u8], bool)> {
    let authority = &key[..memchr::memchr(b'/', key)?];
    Some(match memchr::memrchr(b':', authority) {
        Some(colon) if !authority.ends_with(b"]") => (&authority[..colon], true),
        _ => (authority, false),
    })
}

/// The key of a URL entry, under `port` or under none.
pub(crate) fn url_key(address: &Address, port: Option<u16>, out: &mut Vec<u8>) {
    out.extend_from_slice(address.host.as_bytes());
    if let Some(port) = port {
        out.push(b':');
        out.extend_from_slice(port.to_string().as_bytes());
    }
    out.extend_from_slice(address.path.as_bytes());
}

/// Where a canonical path may be cut: after its root, each segment and each parameter.
fn cuts(path: &[u8]) -> impl Iterator<Item = usize> {
    let query = memchr::memchr(b'?', path).unwrap_or(path.len());
    let is_cut = move |&at: &usize| {
        at == query || path.get(at).is_none_or(|&byte| byte == if at < query { b'/' } else { b'&' })
    };
    std::iter::once(1).chain((2..=path.len()).filter(is_cut))
}

/// A domain's labels, or a URL's segments and parameters.
pub(crate) fn depth(key: &[u8]) -> usize {
    match &key[path_start(key)..] {
        [] => 1 + key.iter().skip(1).filter(|&&byte| byte == b'.').count(),
        path => cuts(path).count() - 1,
    }
}

/// Which depths a list's entries have: bit `n` stands for depth `n`. Only those are looked up, so
/// however long a URL is, it makes no more look-ups than there are bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depths {
    pub domains: u128,
    pub subdomains: u128,
    pub urls: u128,
    pub urls_with_port: u128,
}

impl Depths {
    pub fn record(&mut self, key: &[u8]) {
        let kind = match url_host(key) {
            Some((_, true)) => &mut self.urls_with_port,
            Some((_, false)) => &mut self.urls,
            None if key.starts_with(b".") => &mut self.subdomains,
            None => &mut self.domains,
        };
        *kind |= 1 << depth(key).min(MAX_DEPTH);
    }

    pub fn all(&self) -> [u128; 4] {
        [self.domains, self.subdomains, self.urls, self.urls_with_port]
    }

    /// The most look-ups of one URL that can block it.
    pub fn lookups(&self) -> u32 {
        self.all().iter().map(|kind| kind.count_ones()).sum()
    }

    /// Gives the keys of the host at `host`, which [`HOST_MARK`] follows, the most specific last.
    /// `dots` are the places of its dots, from the right.
    #[inline(always)]
    pub fn host_keys(
        &self,
        host: Range<usize>,
        dots: impl Iterator<Item = usize>,
        mut look_up: impl FnMut(Range<usize>),
    ) {
        if self.urls | self.urls_with_port != 0 {
            look_up(host.start..host.end + 1);
        }
        let (mut domains, mut subdomains) = (self.domains >> 1, self.subdomains >> 1);
        for dot in dots {
            if domains & 1 != 0 {
                look_up(dot + 1..host.end);
            }
            if subdomains & 1 != 0 {
                look_up(dot..host.end);
            }
            (domains, subdomains) = (domains >> 1, subdomains >> 1);
        }
        if domains & 1 != 0 {
            look_up(host);
        }
    }

    /// Appends a URL to `text` and gives the keys of its path, the most specific last.
    pub fn path_keys(
        &self,
        address: &Address,
        text: &mut Vec<u8>,
        mut look_up: impl FnMut(Range<usize>),
    ) {
        let with_port = address.port.map(|port| (Some(port), self.urls_with_port));
        for (port, depths) in [(None, self.urls)].into_iter().chain(with_port) {
            let start = text.len();
            url_key(address, port, text);
            let path_start = text.len() - address.path.len();
            let deepest = (u128::BITS - depths.leading_zeros()) as usize;
            for (depth, cut) in cuts(address.path.as_bytes()).take(deepest).enumerate() {
                if depths >> depth & 1 != 0 && cut <= MAX_KEY_BYTES {
                    look_up(start..path_start + cut);
                }
            }
        }
    }
}
