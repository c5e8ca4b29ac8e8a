//! Reading the start of a text input to learn how the rest is written.

use std::sync::Arc;

use bloomgate_keys::Rule;

use super::blocks::Blocks;
use super::delimited::Dialect;
use super::feed::{Carry, TextFeed};
use super::header::{self, Header, Search};
use super::layout::{Kind, Layout};
use super::{Syntax, count_lines, json};
use crate::columns::KeyColumns;
use crate::error::Fault;
use crate::input::Input;
use crate::keying::KeyForm;
use crate::pipeline::Schedule;
use crate::relay::Relay;
use crate::scan::{self, Opened};
use crate::{Cause, Encoding, Format, MAX_KEY_BYTES, MAX_ROW_BYTES, Plan};

pub(crate) fn open(
    plan: &Plan,
    format: Option<Format>,
    bytes: Input,
    schedule: &Arc<Schedule>,
) -> Result<Opened, Fault> {
    let (mut bytes, encoding, is_marked) = bytes.decode(plan.encoding)?;
    let line_ending = line_ending(&mut bytes)?;
    let newline = line_ending[line_ending.len() - 1];
    let format = format.unwrap_or_else(|| match bytes.head.trim_ascii_start() {
        _ if !plan.describes_table() => Format::Lines,
        [b'{', rest @ ..] if rest.trim_ascii_start().starts_with(b"\"") && !plan.no_header => {
            Format::JsonLines
        }
        _ => Format::Csv,
    });
    let takes_any_bytes =
        format == Format::Lines && plan.rule == Rule::Exact && encoding == Encoding::UTF_8;
    if !takes_any_bytes {
        refuse_binary(&bytes.head)?;
    }

    let mut start = Start { bytes, line_ending, encoding };
    let (mut header, mut body) = (None::<Header>, 0);
    let syntax = match format {
        Format::Csv | Format::Tsv => {
            let usual =
                Dialect { delimiter: if format == Format::Tsv { b'\t' } else { b',' }, newline };
            start.table(plan, usual)?.map(|found| {
                (header, body) = (found.header, found.body);
                Syntax::Table(found.table)
            })
        }
        Format::JsonLines => start
            .search(MAX_ROW_BYTES, |text, is_final| json::Key::find(plan, text, newline, is_final))?
            .map(Syntax::Json),
        _ => (!start.bytes.head.is_empty()).then_some(Syntax::Lines),
    };
    let mut bytes = start.bytes;
    let is_vacant = syntax.is_none();
    // The search may have ended the last line itself.
    let body = if is_vacant { bytes.head.len() } else { body.min(bytes.head.len()) };
    let carry = Carry { text: Vec::new(), line: 1 + count_lines(&bytes.head[..body], newline) };
    bytes.skip(body);

    let syntax = syntax.unwrap_or(Syntax::Lines);
    let kind = match &syntax {
        Syntax::Lines => Kind::Lines,
        Syntax::Table(table) => Kind::Table(table.dialect),
        Syntax::Json(..) => Kind::Json,
    };
    let key_columns = match &syntax {
        Syntax::Table(table) => {
            let name = |&index: &usize| {
                header
                    .as_ref()
                    .map_or((index + 1).to_string(), |header| header.names[index].clone())
            };
            KeyColumns::new(table.key_columns.iter().map(name), table.is_record)
        }
        Syntax::Json(json::Key::Fields(names)) => KeyColumns::new(names, false),
        _ => KeyColumns::default(),
    };
    let line_ending = header.as_ref().map_or(line_ending, |header| ending_of(&header.text));
    let layout = Layout { kind, encoding, is_marked, line_ending, header, is_vacant };
    let (blocks, carry) = (Blocks::offer(bytes, schedule)?, Relay::new(Some(carry)));
    let feed = TextFeed {
        blocks,
        carry,
        syntax,
        form: KeyForm::of(plan),
        encoding,
        line_ending,
        takes_any_bytes,
    };
    Ok(Opened { layout: scan::Layout::Text(layout), key_columns, feed: Box::new(feed) })
}

struct Start {
    bytes: Input,
    line_ending: &'static [u8],
    encoding: Encoding,
}

impl Start {
    fn table(&mut self, plan: &Plan, usual: Dialect) -> Result<Option<header::Start>, Fault> {
        let encoding = self.encoding;
        self.search(header::SEARCH_BYTES, |text, is_final| {
            Search { plan, text, is_final, usual, encoding }.run()
        })
    }

    /// Shows `find` more and more complete lines, until it has an answer. `None` if the input is blank.
    fn search<T>(
        &mut self,
        limit: usize,
        find: impl Fn(&[u8], bool) -> Result<Option<T>, Fault>,
    ) -> Result<Option<T>, Fault> {
        let newline = self.line_ending[self.line_ending.len() - 1];
        let mut searched = 0;
        loop {
            let Input { head, ended, .. } = &self.bytes;
            let mut text =
                head[..memchr::memrchr(newline, head).map_or(0, |last| last + 1)].to_vec();
            if *ended && text.len() < head.len() {
                text = [head, self.line_ending].concat();
            }
            let is_final = *ended || head.len() > limit;
            if is_final || text.len() > searched {
                searched = text.len();
                match (find(&text, is_final), simdutf8::compat::from_utf8(&text)) {
                    (Ok(None), _) if !is_final => {}
                    (Ok(None), _) if !ended => {
                        return Err(
                            format!("no complete row in the first {} MiB", limit >> 20).into()
                        );
                    }
                    // A name that is not found is most likely in another encoding.
                    (Err(Fault::Input(_)), Err(invalid)) => {
                        let line = 1 + count_lines(&text[..invalid.valid_up_to()], newline);
                        return Err(Fault::Line(line, Cause::NotText(self.encoding)));
                    }
                    (result, _) => return result,
                }
            }
            self.bytes.read_ahead()?;
        }
    }
}

/// The first line's ending. A bare CR, as older Mac programs write, counts only where there is no LF.
fn line_ending(bytes: &mut Input) -> Result<&'static [u8], Fault> {
    loop {
        if let Some(first) = memchr::memchr(b'\n', &bytes.head) {
            return Ok(ending_of(&bytes.head[..=first]));
        }
        if bytes.ended || bytes.head.len() > 4 * MAX_KEY_BYTES {
            // The last byte may be half of a CRLF.
            let settled = &bytes.head[..bytes.head.len() - usize::from(!bytes.ended)];
            return Ok(if settled.contains(&b'\r') { b"\r" } else { b"\n" });
        }
        bytes.read_ahead()?;
    }
}

fn ending_of(line: &[u8]) -> &'static [u8] {
    match line {
        [.., b'\r', b'\n'] => b"\r\n",
        [.., b'\r'] => b"\r",
        _ => b"\n",
    }
}

/// Refuses what would pass for UTF-8 and give wrong keys, and what no `--encoding` would help.
fn refuse_binary(head: &[u8]) -> Result<(), Fault> {
    let unmarked =
        |order| format!("this is UTF-16 with no byte-order mark; give --encoding utf-16{order}");
    match head {
        [1..=255, 0, 1..=255, 0, ..] => Err(unmarked("le").into()),
        [0, 1..=255, 0, 1..=255, ..] => Err(unmarked("be").into()),
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Err(Fault::Input(
            "this is a workbook or a ZIP archive; save it as CSV, or unpack it".into(),
        )),
        _ => Ok(()),
    }
}
