//! The keys of Parquet rows.

use std::sync::Arc;

use bloomgate_keys::Rule;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::{ParquetError, Result};

use super::spelling::{Meaning, Spell};
use super::{Table, guarded, short_column, with_typed_reader};
use crate::batch::{Row, Span};
use crate::columns::key_indexes;
use crate::error::Fault;
use crate::input::Input;
use crate::keying::Keying;
use crate::pipeline::Schedule;
use crate::relay::Relay;
use crate::scan::{Feed, Layout};
use crate::{Batch, Plan};

const MOST_BLOCK_ROWS: u64 = 4096;
/// Blocks are sized from the file's statistics, which can hide long values behind a dictionary.
const MOST_BLOCK_BYTES: usize = 32 << 20;

pub(crate) fn open(
    plan: &Plan,
    input: Input,
    schedule: &Arc<Schedule>,
) -> Result<(Layout, Box<dyn Feed>), Fault> {
    let consumed = input.consumed.clone();
    let stored_bytes = input.stored.as_ref().map(|(_, range)| range.end);
    let table = Arc::new(Table::open(input)?);
    let input_bytes =
        stored_bytes.unwrap_or_else(|| consumed.load(std::sync::atomic::Ordering::Relaxed));

    let schema = table.metadata.file_metadata().schema_descr();
    let mut columns = Vec::new();
    for name in key_indexes(plan, &table.names)? {
        let index = table.name_indexes.partition_point(|&earlier| earlier < name);
        let column = schema.column(index);
        if column.max_rep_level() > 0 {
            return Err(format!(
                "the column {:?} holds lists, which cannot be keys",
                table.names[name]
            )
            .into());
        }
        let (meaning, present) = (Meaning::of(&column), column.max_def_level());
        columns.push(KeyColumn { index, meaning, present, reader: Relay::new(None) });
    }

    let (mut groups, mut blocks) = (Vec::new(), 0);
    for (index, group) in table.metadata.row_groups().iter().enumerate() {
        let rows = table.rows_in(index);
        let size = |column: &KeyColumn| {
            let chunk = group.column(column.index);
            chunk
                .uncompressed_size()
                .max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))
                .max(0) as u64
        };
        let row_bytes = columns.iter().map(size).fold(0, u64::saturating_add) / rows.max(1);
        let row_bytes = row_bytes.saturating_add(1 + 16 * columns.len() as u64);
        let block_rows = (schedule.sizes.block_bytes as u64 / row_bytes).clamp(1, MOST_BLOCK_ROWS);
        if rows > 0 {
            groups.push(Group { index, first_block: blocks, block_rows });
            blocks += rows.div_ceil(block_rows);
        }
    }
    schedule.offer(blocks.max(1), true);
    let feed =
        ParquetFeed { table: table.clone(), columns, groups, blocks, input_bytes, rule: plan.rule };
    Ok((Layout::Parquet(table), Box::new(feed)))
}

struct ParquetFeed {
    table: Arc<Table>,
    columns: Vec<KeyColumn>,
    groups: Vec<Group>,
    blocks: u64,
    input_bytes: u64,
    rule: Rule,
}

/// How a row group that has rows is cut into blocks.
struct Group {
    index: usize,
    first_block: u64,
    block_rows: u64,
}

struct KeyColumn {
    index: usize,
    meaning: Meaning,
    /// The definition level of a value that is not null.
    present: i16,
    /// A column is decoded in order, so blocks take turns with its reader.
    reader: Relay<Option<ColumnReader>>,
}

impl Feed for ParquetFeed {
    fn fill(&self, block: u64, batch: &mut Batch) -> Result<(), Fault> {
        batch.bytes_read =
            (self.input_bytes as f64 * ((block + 1) as f64 / self.blocks.max(1) as f64)) as u64;
        let Some(group) =
            self.groups[..self.groups.partition_point(|group| group.first_block <= block)].last()
        else {
            return Ok(());
        };
        let skipped = (block - group.first_block) * group.block_rows;
        let rows = group.block_rows.min(self.table.rows_in(group.index) - skipped) as usize;
        batch.first_line = 1 + self.table.group_starts[group.index] + skipped;

        // The spellings stand column after column; each ends where the next starts.
        let mut bounds = Vec::with_capacity(rows * self.columns.len() + 1);
        bounds.push(0);
        batch.bytes.clear();
        let mut result = Ok(());
        for column in &self.columns {
            // Every turn is taken, also after an error, because later blocks wait for it.
            column.reader.take_turn(block, |slot| {
                let open = slot.take().filter(|_| skipped > 0);
                if result.is_ok() {
                    result = guarded(|| {
                        let mut reader = open.map_or_else(|| self.table.column_reader(group.index, column.index), Ok)?;
                        with_typed_reader!(&mut reader, typed => column.spell(typed, rows, &mut batch.bytes, &mut bounds))?;
                        *slot = Some(reader);
                        Ok(())
                    });
                }
            });
        }
        result?;

        let text = &batch.bytes[..];
        let mut keying = Keying::new(self.rule, text, 0, &mut batch.rows);
        let mut parts = Vec::new();
        for index in 0..rows {
            let row = Row { span: Span::default(), line: index as u32 };
            if self.columns.len() == 1 {
                keying.add_in_place(row, bounds[index], bounds[index + 1]);
            } else {
                parts.clear();
                parts.extend(
                    (index..bounds.len() - 1)
                        .step_by(rows)
                        .map(|at| &text[bounds[at]..bounds[at + 1]]),
                );
                keying.add_parts(row, &parts);
            }
        }
        batch.append_made(batch.bytes.len());
        Ok(())
    }
}

impl KeyColumn {
    /// Appends the spellings of the next rows to `text`, and where each ends to `bounds`. A null is empty.
    fn spell<T: DataType<T: Spell>>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        rows: usize,
        text: &mut Vec<u8>,
        bounds: &mut Vec<usize>,
    ) -> Result<()> {
        let (mut levels, mut values) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        if reader.read_records(rows, Some(&mut levels), None, &mut values)?.0 < rows {
            return Err(short_column());
        }
        levels.resize(rows, self.present);
        let mut values = values.iter();
        for level in levels {
            if level == self.present {
                values.next().ok_or_else(short_column)?.spell(self.meaning, text);
            }
            if text.len() > MOST_BLOCK_BYTES {
                let limit = MOST_BLOCK_BYTES >> 20;
                return Err(ParquetError::General(format!(
                    "the keys of {rows} rows exceed the limit of {limit} MiB"
                )));
            }
            bounds.push(text.len());
        }
        Ok(())
    }
}
