//! Progress on stderr, when that is a terminal. It appears once work has taken a moment, and leaves no trace.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bloomgate_files::{Batch, Plan};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

/// A bar or a spinner. Drop it before printing anything else.
pub struct Progress {
    bar: ProgressBar,
    /// The thread that draws, and the channel whose closing ends it.
    drawing: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    /// For a scan: a bar of bytes for files, a spinner for pipes. Call [`Progress::reach`] with each batch.
    pub fn reading(label: &str, plan: &Plan) -> Self {
        Self::scan(label, plan, true)
    }

    /// As [`Progress::reading`], for a scan that prints rows to stdout. Hidden if they go to a terminal too.
    pub fn printing(label: &str, plan: &Plan) -> Self {
        Self::scan(label, plan, !io::stdout().is_terminal())
    }

    /// For other work: a bar that counts up to `total`, or a spinner if that is not known.
    pub fn counting(label: &str, total: Option<u64>) -> Self {
        let template = match total {
            Some(_) => "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left",
            None => "{spinner} {msg} {human_pos}",
        };
        Self::start(label, total, template, true)
    }

    /// Moves to the end of a batch.
    pub fn reach(&self, batch: &Batch) {
        self.bar.set_position(batch.bytes_read());
    }

    /// Counts finished work.
    pub fn advance(&self, count: u64) {
        self.bar.inc(count);
    }

    fn scan(label: &str, plan: &Plan, is_wanted: bool) -> Self {
        let total = plan.total_bytes();
        let template = match total {
            Some(_) => "{msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
            None => "{spinner} {msg} {decimal_bytes}, {decimal_bytes_per_sec}",
        };
        let is_typed =
            plan.inputs.iter().any(|path| path.as_os_str() == "-") && io::stdin().is_terminal();
        Self::start(label, total, template, is_wanted && !is_typed)
    }

    fn start(label: &str, total: Option<u64>, template: &str, is_wanted: bool) -> Self {
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        if !is_wanted || !io::stderr().is_terminal() {
            return Self { bar, drawing: None };
        }
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are constants"));
        bar.set_message(label.to_owned());
        let (running, stopped) = mpsc::channel();
        let drawn = bar.clone();
        let draw = move || {
            let outlasts = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if outlasts(DELAY) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while outlasts(TICK) {
                    drawn.tick();
                }
            }
        };
        Self {
            bar,
            drawing: thread::Builder::new().spawn(draw).ok().map(|thread| (running, thread)),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.drawing.take() {
            drop(running);
            drop(thread.join());
        }
        self.bar.finish_and_clear();
    }
}
