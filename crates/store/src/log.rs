//! The write-ahead log. All that is appended during one sync goes into the next, as one frame.

use std::mem::take;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use tokio::sync::SetOnce;

use crate::disk::Appender;
use crate::folder::{Folder, Kind};
use crate::frame::Frames;
use crate::{Error, Result};

/// Whoever appends whole filters waits while so much is unwritten.
const BACKLOG_BYTES: usize = 32 << 20;

/// Tells when some writes are on disk. The default one stands for none.
#[derive(Clone, Default)]
#[must_use = "nothing is acknowledged until the ticket has been waited for"]
pub struct Ticket(Option<Arc<Group>>);

/// The records of one frame.
struct Group {
    start: u64,
    failure: SetOnce<Option<Arc<str>>>,
}

impl Ticket {
    /// One ticket for the writes of both.
    pub fn and(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |ticket| ticket.0.as_ref().map(|group| group.start))
    }

    /// Waits until they are on disk. After an error, they may or may not be.
    pub async fn wait(self) -> Result<()> {
        let Some(group) = self.0 else { return Ok(()) };
        group.failure.wait().await.clone().map_or(Ok(()), |cause| Err(Error::Failed(cause)))
    }

    /// [`Ticket::wait`] outside of async code.
    pub fn wait_blocking(self) -> Result<()> {
        pollster::block_on(self.wait())
    }
}

pub(crate) struct Log {
    folder: Arc<Folder>,
    seed: u64,
    pending: Mutex<Pending>,
    has_work: Condvar,
    /// There is none once the disk has failed.
    segment: Mutex<Option<Segment>>,
}

#[derive(Default)]
struct Pending {
    records: Vec<u8>,
    /// The bytes of all records there have ever been, which is what a position counts.
    end: u64,
    latest: Ticket,
    is_closing: bool,
}

struct Segment {
    file: Box<dyn Appender>,
    frames: Frames,
    start: u64,
    end: u64,
    is_sealed: bool,
}

pub(crate) fn frames_of_segment(seed: u64, start: u64) -> Frames {
    Frames::new(seed ^ start)
}

impl Segment {
    fn create(folder: &Folder, seed: u64, start: u64) -> Result<Self> {
        let mut file = folder.disk.create(&Kind::Log.name(start))?;
        // It may take the place of one that held only a torn frame.
        folder.insist(file.sync())?;
        folder.sync_names()?;
        Ok(Self {
            file,
            frames: frames_of_segment(seed, start),
            start,
            end: start,
            is_sealed: true,
        })
    }
}

impl Log {
    /// Goes on from `end` in a new segment, so that no file is ever cut or written over. If the disk
    /// refuses that, the filters can still be read.
    pub fn open(folder: Arc<Folder>, seed: u64, end: u64) -> Self {
        let segment = Segment::create(&folder, seed, end).or_else(|error| match error {
            Error::Io(error) => folder.insist(Err(error)),
            error => Err(error),
        });
        let pending = Mutex::new(Pending { end, ..Pending::default() });
        Self { folder, seed, pending, has_work: Condvar::new(), segment: Mutex::new(segment.ok()) }
    }

    pub fn position(&self) -> u64 {
        self.pending.lock().end
    }

    /// The ticket covers these records, if there are any, and all before them.
    pub fn append(&self, records: &[u8]) -> Ticket {
        let mut pending = self.pending.lock();
        if pending.records.is_empty() && !records.is_empty() {
            let group = Group { start: pending.end, failure: SetOnce::new() };
            pending.latest = Ticket(Some(Arc::new(group)));
            self.has_work.notify_one();
        }
        pending.records.extend_from_slice(records);
        pending.end += records.len() as u64;
        pending.latest.clone()
    }

    pub fn wait_for_room(&self) -> Result<()> {
        let is_behind = self.pending.lock().records.len() > BACKLOG_BYTES;
        if is_behind { self.append(&[]).wait_blocking() } else { Ok(()) }
    }

    /// The work of the log's thread. It returns when the log is closed and all is written.
    pub fn run(&self) {
        loop {
            let mut pending = self.pending.lock();
            self.has_work.wait_while(&mut pending, |it| it.records.is_empty() && !it.is_closing);
            let (records, Ticket(group)) = (take(&mut pending.records), pending.latest.clone());
            drop(pending);
            let Some(group) = group.filter(|_| !records.is_empty()) else { return self.seal() };
            let failure = self.write(&records).err().and(self.folder.failure().cloned());
            let _ = group.failure.set(failure);
        }
    }

    pub fn close(&self) {
        self.pending.lock().is_closing = true;
        self.has_work.notify_one();
    }

    /// Follows the last frame with an empty one. Damage to it then cannot be taken for a torn write.
    pub fn seal(&self) {
        let _ = self.write(&[]);
    }

    fn write(&self, records: &[u8]) -> Result<()> {
        let mut segment = self.segment.lock();
        self.folder.check()?;
        let Some(segment) = segment.as_mut().filter(|it| !(it.is_sealed && records.is_empty()))
        else {
            return Ok(());
        };
        let frame = segment.frames.wrap(records);
        self.folder.insist(segment.file.append(&frame).and_then(|()| segment.file.sync()))?;
        (segment.end, segment.is_sealed) = (segment.end + records.len() as u64, records.is_empty());
        Ok(())
    }

    /// Starts a segment, unless the present one is empty, and gives the position at which it starts.
    pub fn rotate(&self) -> Result<u64> {
        let mut segment = self.segment.lock();
        self.folder.check()?;
        let (start, end) = segment.as_ref().map_or((0, 0), |old| (old.start, old.end));
        if start < end {
            *segment = Some(Segment::create(&self.folder, self.seed, end)?);
        }
        Ok(end)
    }
}
