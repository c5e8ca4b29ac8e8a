/// Why a registry could not answer. One error can fail a whole group of requests, so it is `Clone`.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The database cannot be used just now. Trying again may work.
    #[error("{0}")]
    Unavailable(String),
    /// A write was refused for lack of space. Reads go on working.
    #[error("the disk that holds {0} is full; free some space and try again")]
    DiskFull(String),
    /// The settings and the database do not agree, and a person has to mend one of them.
    #[error("{0}")]
    Setup(String),
    /// An attached registry was asked to write.
    #[error(
        "this registry follows an application's table, so only the application can claim and release"
    )]
    Attached,
    /// The filter could not be made or could not grow.
    #[error("the filter cannot be built: {0}")]
    Filter(String),
}

impl Error {
    pub(crate) fn no_thread(error: std::io::Error) -> Self {
        Self::Unavailable(format!("cannot start a thread: {error}"))
    }

    pub(crate) fn stopped() -> Self {
        Self::Unavailable("the registry has stopped".into())
    }
}

impl From<bloomgate_filter::Error> for Error {
    fn from(error: bloomgate_filter::Error) -> Self {
        Self::Filter(error.to_string())
    }
}

/// The result of a registry's work.
pub type Result<T> = std::result::Result<T, Error>;
