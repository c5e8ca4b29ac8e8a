//! The log of a command that runs for long, on stderr.

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::format::debug_fn;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default, clap::Args)]
pub struct LogArgs {
    /// With json, each line of the log is one object
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: Format,
}

impl LogArgs {
    pub fn start(self) {
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
        // A log that nobody reads any more must not take the server down.
        let log = log.with_max_level(LevelFilter::INFO).log_internal_errors(false);
        match self.log_format {
            Format::Json => log.json().flatten_event(true).init(),
            // The other fields repeat, for programs, what the message says.
            Format::Text => log
                .fmt_fields(debug_fn(|writer, field, value| match field.name() {
                    "message" => write!(writer, "{value:?}"),
                    _ => Ok(()),
                }))
                .init(),
        }
    }
}
