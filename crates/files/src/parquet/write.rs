//! Copying chosen rows of Parquet files into a new one, a column of a row group at a time.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use parquet::basic::Encoding;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};

use super::{Table, guarded, short_column, with_typed_reader};
use crate::Error;
use crate::relay::lock;

/// Rows are copied in steps of about this many bytes.
const STEP_BYTES: u64 = 256 << 10;

/// Where fewer than one row in so many is chosen, skipping the others beats decoding them.
const SPARSE: usize = 16;

pub(crate) struct Writer {
    file: SerializedFileWriter<Outbox>,
    outbox: Outbox,
    /// The name of the input that was read last, for errors.
    name: String,
    pending: Option<Pending>,
}

/// The chosen rows of a row group that may get more.
struct Pending {
    table: Arc<Table>,
    group: usize,
    /// A bit for each row, as far as the last chosen one.
    chosen: Vec<u64>,
}

impl Writer {
    /// A writer with a table's schema, metadata and compression.
    pub(crate) fn like(table: &Table, name: &str) -> Result<Self, Error> {
        let metadata = table.metadata.file_metadata();
        let mut properties = WriterProperties::builder()
            .set_key_value_metadata(metadata.key_value_metadata().cloned());
        for chunk in table.metadata.row_groups().iter().take(1).flat_map(|group| group.columns()) {
            // A dictionary that did not pay for the input would be tried, slowly, in every row group.
            let has_dictionary = chunk.encodings().any(|encoding| {
                matches!(encoding, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY)
            });
            properties = properties
                .set_column_compression(chunk.column_path().clone(), chunk.compression())
                .set_column_dictionary_enabled(chunk.column_path().clone(), has_dictionary);
        }
        let (outbox, schema) = (Outbox::default(), metadata.schema_descr().root_schema_ptr());
        let file = guarded(|| {
            SerializedFileWriter::new(outbox.clone(), schema, properties.build().into())
        });
        Ok(Self {
            file: file.map_err(|fault| fault.in_file(name))?,
            outbox,
            name: name.into(),
            pending: None,
        })
    }

    /// Takes rows of a table by their indexes, which rise from call to call.
    pub(crate) fn keep(
        &mut self,
        table: &Arc<Table>,
        name: &str,
        indexes: &[u64],
        output: &mut dyn Write,
    ) -> Result<(), Error> {
        let Some(&first) = indexes.first() else { return Ok(()) };
        // A batch never spans row groups.
        let group = table.group_starts.partition_point(|&start| start <= first) - 1;
        if !self
            .pending
            .as_ref()
            .is_some_and(|pending| Arc::ptr_eq(&pending.table, table) && pending.group == group)
        {
            self.write_pending(output)?;
            name.clone_into(&mut self.name);
        }
        let pending = self.pending.get_or_insert_with(|| Pending {
            table: table.clone(),
            group,
            chosen: Vec::new(),
        });
        for row in indexes.iter().map(|index| (index - table.group_starts[group]) as usize) {
            pending.chosen.resize(pending.chosen.len().max(row / 64 + 1), 0);
            pending.chosen[row / 64] |= 1 << (row % 64);
        }
        Ok(())
    }

    pub(crate) fn finish(mut self, output: &mut dyn Write) -> Result<(), Error> {
        self.write_pending(output)?;
        self.step(output, |file, _| file.finish().map(drop))
    }

    fn write_pending(&mut self, output: &mut dyn Write) -> Result<(), Error> {
        let Some(pending) = self.pending.take() else { return Ok(()) };
        self.step(output, |file, send| {
            let mut group = file.next_row_group()?;
            let mut index = 0;
            while let Some(mut column) = group.next_column()? {
                let mut reader = pending.table.column_reader(pending.group, index)?;
                with_typed_reader!(&mut reader, typed => pending.copy(index, typed, &mut column, send))?;
                column.close()?;
                index += 1;
            }
            group.close().map(drop)
        })
    }

    /// Runs a step that can `send` what it has written so far, and tells a failed output from a bad input.
    fn step(
        &mut self,
        output: &mut dyn Write,
        step: impl FnOnce(
            &mut SerializedFileWriter<Outbox>,
            &mut dyn FnMut() -> Result<()>,
        ) -> Result<()>,
    ) -> Result<(), Error> {
        let mut failure = None;
        let mut send = || {
            let written = output.write_all(&std::mem::take(&mut *lock(&self.outbox.0)));
            written.map_err(|error| io::Error::from(failure.insert(error).kind()).into())
        };
        let result = guarded(|| step(&mut self.file, &mut send).and_then(|()| send()));
        result.map_err(|fault| failure.map_or_else(|| fault.in_file(&self.name), Error::Write))
    }
}

impl Pending {
    fn copy<T: DataType>(
        &self,
        column: usize,
        reader: &mut ColumnReaderImpl<T>,
        writer: &mut SerializedColumnWriter,
        send: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let writer = writer.typed::<T>();
        let chunk = self.table.metadata.row_group(self.group).column(column);
        let (present, is_repeated) =
            (chunk.column_descr().max_def_level(), chunk.column_descr().max_rep_level() > 0);
        let rows = self.table.rows_in(self.group);
        let row_bytes = chunk.uncompressed_size().max(chunk.num_values().saturating_mul(32)).max(0)
            as u64
            / rows;
        let step = (STEP_BYTES / row_bytes.max(1)).clamp(1, 4096) as usize;

        let mut levels =
            Levels { definitions: Vec::new(), repetitions: Vec::new(), values: Vec::new() };
        let mut write = |levels: &mut Levels<T>| {
            let definitions = (present > 0).then_some(&levels.definitions[..]);
            writer.write_batch(
                &levels.values,
                definitions,
                is_repeated.then_some(&levels.repetitions[..]),
            )?;
            levels.truncate(0, 0);
            send()
        };
        let end = (rows as usize).min(64 * self.chosen.len());
        let count: usize = self.chosen.iter().map(|word| word.count_ones() as usize).sum();
        if count * SPARSE < end {
            let (mut next, mut written_to) = (0, 0);
            for row in self.rows() {
                if reader.skip_records(row - next)? < row - next {
                    return Err(short_column());
                }
                levels.read(reader, 1)?;
                next = row + 1;
                // A value of text keeps its whole page in memory.
                if next - written_to >= step {
                    write(&mut levels)?;
                    written_to = next;
                }
            }
            return write(&mut levels);
        }
        for start in (0..end).step_by(step) {
            let count = levels.read(reader, step.min(end - start))?;
            levels.retain(count, present, |row| {
                self.chosen[(start + row) / 64] >> ((start + row) % 64) & 1 == 1
            });
            write(&mut levels)?;
        }
        Ok(())
    }

    fn rows(&self) -> impl Iterator<Item = usize> {
        self.chosen.iter().enumerate().flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| 64 * index + rest.trailing_zeros() as usize)
        })
    }
}

/// Some rows of a column. A row starts at each repetition level of 0, and a value stands at each full
/// definition level.
struct Levels<T: DataType> {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    values: Vec<T::T>,
}

impl<T: DataType> Levels<T> {
    /// Appends rows, and gives the number of their levels.
    fn read(&mut self, reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<usize> {
        let Self { definitions, repetitions, values } = self;
        let (read, _, levels) =
            reader.read_records(rows, Some(definitions), Some(repetitions), values)?;
        if read < rows { Err(short_column()) } else { Ok(levels) }
    }

    fn retain(&mut self, levels: usize, present: i16, is_chosen: impl Fn(usize) -> bool) {
        let Self { definitions, repetitions, values } = self;
        definitions.resize(levels, 0);
        repetitions.resize(levels, 0);
        let (mut next_row, mut next_value, mut kept_levels, mut kept_values) = (0, 0, 0, 0);
        let mut is_kept = false;
        for level in 0..levels {
            if repetitions[level] == 0 {
                is_kept = is_chosen(next_row);
                next_row += 1;
            }
            if definitions[level] == present {
                values.swap(kept_values, next_value);
                kept_values += usize::from(is_kept);
                next_value += 1;
            }
            (definitions[kept_levels], repetitions[kept_levels]) =
                (definitions[level], repetitions[level]);
            kept_levels += usize::from(is_kept);
        }
        self.truncate(kept_levels, kept_values);
    }

    fn truncate(&mut self, levels: usize, values: usize) {
        self.definitions.truncate(levels);
        self.repetitions.truncate(levels);
        self.values.truncate(values);
    }
}

/// Holds what the parquet crate writes until we pass it on. The crate would want to own an output that is `Send`.
#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<u8>>>);

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
