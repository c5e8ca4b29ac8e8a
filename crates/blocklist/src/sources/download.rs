//! Fetching a list, whole or not at all.

use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::str::FromStr;
use std::sync::Arc;

use ureq::Agent;
use ureq::http::{StatusCode, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Position, Url};

use super::Limits;
use crate::file::MAGIC;

const MAX_REDIRECTS: u32 = 5;
const CUT_OFF: &str = "the download was cut off";
/// How gzip, zstd and built lists start. Their readers notice a cut.
const SELF_CHECKING: [&[u8]; 3] = [b"\x1f\x8b", b"\x28\xb5\x2f\xfd", &MAGIC];

/// An `http` or `https` URL. It shows only its site: publishers put keys in every other part.
#[derive(Clone)]
pub struct WebSource(Url);

impl FromStr for WebSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            Ok(url) => Err(format!("a list is fetched over http or https, not {}", url.scheme())),
            Err(error) => Err(format!("not a URL: {error}")),
        }
    }
}

impl fmt::Display for WebSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let site = &self.0[Position::BeforeHost..Position::AfterPort];
        write!(formatter, "{}://{site}", self.0.scheme())
    }
}

impl WebSource {
    pub(super) fn download(&self, file: &mut File, limits: Limits) -> Result<(), String> {
        let agent = self.agent(limits);
        let (length, has_stated_end) = self.fetch(&agent, file, limits)?;
        if has_stated_end || length == 0 {
            return Ok(());
        }
        // Where only the closing connection ends a body, a cut looks the same. It rarely falls at
        // the end of a line, and hardly ever twice in one place.
        let (start, last) = ends(file).map_err(|error| error.to_string())?;
        let doubt = |sign| Err(format!("{CUT_OFF}, it seems: it has no stated length and {sign}"));
        if SELF_CHECKING.iter().any(|magic| start.starts_with(magic)) {
            Ok(())
        } else if last != b'\n' {
            doubt("ends in mid-line")
        } else if self.fetch(&agent, &mut io::sink(), limits)?.0 != length {
            doubt("two tries differ")
        } else {
            Ok(())
        }
    }

    fn agent(&self, limits: Limits) -> Agent {
        // The system's authorities. Without them, a handshake fails and says so.
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        #[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())));
        Agent::config_builder()
            .tls_config(tls.build())
            .https_only(self.0.scheme() == "https")
            .max_redirects(MAX_REDIRECTS)
            .timeout_global(Some(limits.time))
            .http_status_as_error(false)
            .user_agent(concat!("bloomgate/", env!("CARGO_PKG_VERSION")))
            .build()
            .into()
    }

    /// The length of the body, and whether the response said where it ends.
    fn fetch(
        &self,
        agent: &Agent,
        out: &mut dyn Write,
        limits: Limits,
    ) -> Result<(u64, bool), String> {
        let request =
            agent.get(&self.0[..Position::AfterQuery]).header(header::ACCEPT_ENCODING, "gzip");
        let (head, body) = request.call().map_err(|error| describe(error, limits))?.into_parts();
        if head.status != StatusCode::OK {
            return Err(format!("the server answered {}", head.status));
        }
        let too_large = || format!("it is larger than max_download, {} bytes", limits.bytes);
        if body.content_length().is_some_and(|length| length > limits.bytes) {
            return Err(too_large());
        }
        let says = |name, wanted: &str| {
            head.headers
                .get(name)
                .is_some_and(|value| value.as_bytes().eq_ignore_ascii_case(wanted.as_bytes()))
        };
        let is_packed = says(header::CONTENT_ENCODING, "gzip");
        let has_stated_end = is_packed
            || body.content_length().is_some()
            || says(header::TRANSFER_ENCODING, "chunked");

        let mut reader: Box<dyn Read> = Box::new(body.into_reader());
        if is_packed {
            reader = Box::new(flate2::read::MultiGzDecoder::new(reader));
        }
        let copied = io::copy(&mut reader.take(limits.bytes.saturating_add(1)), out);
        let length = copied.map_err(|error| describe(error.into(), limits))?;
        if length > limits.bytes {
            return Err(too_large());
        }
        Ok((length, has_stated_end))
    }
}

/// The first few bytes of a file that is not empty, and its last.
fn ends(file: &mut File) -> io::Result<(Vec<u8>, u8)> {
    let (mut start, mut last) = (Vec::new(), [0]);
    file.rewind()?;
    file.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    file.seek(io::SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    Ok((start, last[0]))
}

/// Some of the client's own messages quote a URL.
fn describe(error: ureq::Error, limits: Limits) -> String {
    match error {
        ureq::Error::Timeout(_) => format!("it took longer than timeout, {:?}", limits.time),
        ureq::Error::Io(cause) if cause.kind() == ErrorKind::UnexpectedEof => CUT_OFF.into(),
        ureq::Error::Io(cause) => cause.to_string(),
        ureq::Error::RequireHttpsOnly(_) => "it redirects from https to plain http".into(),
        ureq::Error::BadUri(_) => "it redirects to a URL that cannot be fetched".into(),
        ureq::Error::Protocol(_) => "the answer is not well-formed HTTP".into(),
        other => other.to_string(),
    }
}
