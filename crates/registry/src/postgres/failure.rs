//! Why work on a connection failed, and whether a person has to mend it.

use std::io;

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

use crate::Error;

#[derive(Debug)]
pub(super) enum Failure {
    Io(io::Error),
    /// The server's SQLSTATE and primary message. Its detail is left out, since that quotes rows.
    Server {
        code: String,
        message: String,
    },
    Standby,
    Setup(String),
    /// The caller's own error, from the middle of a stream of rows.
    Caller(Error),
}

pub(super) type SqlResult<T> = Result<T, Failure>;

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl Failure {
    pub fn from_response(body: &ErrorResponseBody) -> Self {
        let (mut code, mut message, mut fields) = (String::new(), String::new(), body.fields());
        while let Ok(Some(field)) = fields.next() {
            match field.type_() {
                b'C' => code = String::from_utf8_lossy(field.value_bytes()).into(),
                b'M' => message = String::from_utf8_lossy(field.value_bytes()).into(),
                _ => {}
            }
        }
        Self::Server { code, message }
    }

    pub fn garbled() -> Self {
        Self::Io(io::Error::other("the server's answer is not what PostgreSQL would send"))
    }

    /// Whether the server gave an SQLSTATE that starts with one of these.
    pub fn is(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Server { code, .. } if codes.iter().any(|start| code.starts_with(start)))
    }

    /// `was_primary` tells a fail-over, which may mend itself, from a wrong address.
    pub fn at(self, location: &str, was_primary: bool) -> Error {
        let setup = |text: &str| Error::Setup(format!("{location}: {text}"));
        let unavailable = |text: &str| Error::Unavailable(format!("{location}: {text}"));
        match self {
            Self::Caller(error) => error,
            Self::Setup(problem) => setup(&problem),
            Self::Standby => {
                let problem = "this server is a standby, which lags and would call a taken ID \
                               available; give the address of the primary";
                if was_primary { unavailable(problem) } else { setup(problem) }
            }
            Self::Io(error) => match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => {
                    unavailable("the server did not answer in time")
                }
                io::ErrorKind::UnexpectedEof => unavailable("the server closed the connection"),
                _ => unavailable(&error.to_string()),
            },
            // Only a standby cannot read an UNLOGGED table.
            Self::Server { code, message } if code == "0A000" && message.contains("recovery") => {
                Self::Standby.at(location, was_primary)
            }
            Self::Server { code, message } => {
                // PgBouncer has one code for all of its errors.
                let pooler_says = |words: &str| code == "08P01" && message.contains(words);
                match &*code {
                    "53100" => Error::DiskFull(location.into()),
                    _ if code == "28P01" || pooler_says("authentication failed") => {
                        setup(&format!("{message}; check the user and password in the URL"))
                    }
                    _ if code == "3D000" || pooler_says("no such database") => {
                        setup(&format!("{message}; check the database's name in the URL"))
                    }
                    "28000" => setup(&format!(
                        "{message}; check the user and sslmode in the URL, and the server's pg_hba.conf"
                    )),
                    "42501" if message.contains("row-level security") => setup(&format!(
                        "{message}, which would hide taken IDs; connect as a role with BYPASSRLS"
                    )),
                    "55P03" => unavailable(&format!(
                        "{message}; try again when no long transaction is using the table"
                    )),
                    "42501" => setup(&format!(
                        "{message}; GRANT this user the privilege, or connect as the table's owner"
                    )),
                    // These messages quote the value.
                    _ if code.starts_with("22") => {
                        setup(&format!("the server cannot read a value (SQLSTATE {code})"))
                    }
                    _ if ["0A", "2B", "3F", "42"].iter().any(|class| code.starts_with(class))
                        || pooler_says("unsupported startup parameter") =>
                    {
                        setup(&message)
                    }
                    _ => unavailable(&message),
                }
            }
        }
    }
}
