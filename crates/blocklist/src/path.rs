//! One spelling for a path and its query.

const HEX_DIGITS: &[u8; 16] = b"0123456789ABCDEF";
/// Escaped, these are data, and plain they are structure.
const PATH_DELIMITERS: &[u8] = b"/\\?";
const QUERY_DELIMITERS: &[u8] = b"&=+";

/// Joins a path whose `.` and `..` are resolved to its query. Empty segments and parameters go, and
/// a byte is escaped only if it has to be, so `//%61/?&b` is `/a?b`. The root is `/`.
pub(crate) fn canonical(path: &str, query: &str) -> String {
    let mut out = String::with_capacity(path.len() + query.len() + 2);
    for segment in path.split('/').filter(|segment| !segment.is_empty()) {
        out.push('/');
        respell(segment.as_bytes(), PATH_DELIMITERS, &mut out);
    }
    if out.is_empty() {
        out.push('/');
    }
    for (index, parameter) in query.split('&').filter(|part| !part.is_empty()).enumerate() {
        out.push(if index == 0 { '?' } else { '&' });
        respell(parameter.as_bytes(), QUERY_DELIMITERS, &mut out);
    }
    out
}

/// [`canonical`] for all that follows a URL's host and port, if a browser would resolve nothing in it.
pub(crate) fn canonical_if_plain(rest: &[u8]) -> Option<String> {
    if !rest.iter().fold(true, |all, &byte| all & byte.is_ascii_graphic() & (byte != b'\\')) {
        return None;
    }
    let rest = str::from_utf8(rest).ok()?;
    let rest = rest.split_once('#').map_or(rest, |(sent, _)| sent);
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let may_be_dots = |pair: &[u8]| pair == b"/." || pair == b"/%";
    (!path.as_bytes().windows(2).any(may_be_dots)).then(|| canonical(path, query))
}

fn respell(mut text: &[u8], delimiters: &[u8], out: &mut String) {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let [first, rest @ ..] = text {
        let (byte, is_data, rest) = match rest {
            [high, low, after @ ..]
                if *first == b'%'
                    && let (Some(high), Some(low)) = (digit(*high), digit(*low)) =>
            {
                let byte = high << 4 | low;
                (byte, delimiters.contains(&byte), after)
            }
            _ => (*first, false, rest),
        };
        if byte.is_ascii_graphic() && !is_data && byte != b'%' && byte != b'#' {
            out.push(byte.into());
        } else {
            let [high, low] = [byte >> 4, byte & 15].map(|half| HEX_DIGITS[usize::from(half)]);
            out.extend([b'%', high, low].map(char::from));
        }
        text = rest;
    }
}
