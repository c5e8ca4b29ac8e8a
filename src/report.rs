//! What the commands print.

use std::fmt::Display;
use std::io::{self, Write};

use bloomgate_filter::BloomFilter;

use crate::units;

/// Prints a line on stderr. Unlike `eprintln!`, it does not panic when nobody reads that any more.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Prints a command's whole result on stdout.
pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Says what was done to a filter that has just been saved, and what it is now.
pub fn saved(name: impl Display, done: impl Display, filter: &BloomFilter) {
    let capacity = units::count(filter.plan().capacity());
    let rate = units::rate(filter.plan().error_rate());
    let size = units::size(filter.bytes());
    say(format_args!("{name}: {done}; capacity {capacity} at {rate}, {size}"));
    if filter.has_grown() {
        say(format_args!(
            "{name} has grown past its capacity and still holds its rate; `bloomgate info` says more"
        ));
    }
}
