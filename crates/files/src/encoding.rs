//! Text in other encodings: to UTF-8 on the way in, and back on the way out.

use std::borrow::Cow;
use std::fmt;
use std::io::{self, BufRead, Read};
use std::str::FromStr;

use encoding_rs::{DecoderResult, UTF_16BE, UTF_16LE};

pub(crate) const UTF_8_MARK: &[u8] = "\u{feff}".as_bytes();

/// A text encoding, parsed from its WHATWG label or a common other name, such as `cp949`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_ascii_lowercase().replace('_', "-");
        let label = match name.as_str() {
            "cp949" | "ms949" | "uhc" | "euckr" => "euc-kr",
            "cp932" => "shift-jis",
            "cp936" => "gbk",
            "cp950" => "big5",
            "latin-1" => "latin1",
            "utf-8-sig" => "utf-8",
            "utf16" | "utf16le" | "utf-16-le" => "utf-16le",
            "utf16be" | "utf-16-be" => "utf-16be",
            other => other,
        };
        let found = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        found
            .map(Self)
            .ok_or_else(|| "unknown encoding; try utf-8, cp949, utf-16le or windows-1252".into())
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.0.name())
    }
}

impl Encoding {
    /// The default.
    pub const UTF_8: Self = Self(&encoding_rs::UTF_8_INIT);

    /// The encoding that a byte-order mark at the start of `bytes` names, and the mark's length.
    pub(crate) fn marked_in(bytes: &[u8]) -> Option<(Self, usize)> {
        encoding_rs::Encoding::for_bom(bytes).map(|(encoding, length)| (Self(encoding), length))
    }

    pub(crate) fn decode(self, reader: impl BufRead + Send) -> impl Read + Send {
        let decoder = Some(self.0.new_decoder_without_bom_handling());
        Decoded { reader, decoder, text: io::Cursor::default() }
    }

    /// `None` if the text has a character that this encoding lacks.
    pub(crate) fn encode(self, utf_8: &[u8]) -> Option<Cow<'_, [u8]>> {
        if self == Self::UTF_8 {
            return Some(utf_8.into());
        }
        let text = simdutf8::basic::from_utf8(utf_8).ok()?;
        if self.0 == UTF_16LE {
            Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect())
        } else if self.0 == UTF_16BE {
            Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect())
        } else {
            let (bytes, _, unmappable) = self.0.encode(text);
            (!unmappable).then_some(bytes)
        }
    }
}

/// Decodes to UTF-8, with the byte 0xFF for each malformed sequence. U+FFFD would make different keys equal;
/// 0xFF is never UTF-8, so the row is refused, with its line number.
struct Decoded<R> {
    reader: R,
    decoder: Option<encoding_rs::Decoder>,
    text: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            let Some(decoder) = &mut self.decoder else { break };
            let input = self.reader.fill_buf()?;
            let text = self.text.get_mut();
            // A byte becomes at most three; the rest is for a sequence begun in the last input.
            text.resize(3 * input.len() + 16, 0);
            let (mut read, mut written) = (0, 0);
            loop {
                let (result, more_read, more_written) = decoder.decode_to_utf8_without_replacement(
                    &input[read..],
                    &mut text[written..],
                    input.is_empty(),
                );
                (read, written) = (read + more_read, written + more_written);
                let DecoderResult::Malformed(..) = result else { break };
                text[written] = 0xFF;
                written += 1;
            }
            text.truncate(written);
            self.text.set_position(0);
            if input.is_empty() {
                self.decoder = None;
            }
            self.reader.consume(read);
        }
        self.text.read(buffer)
    }
}
