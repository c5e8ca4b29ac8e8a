//! Why work on a server failed, and what to do about it.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use mysql::DriverError;

use crate::Error;

/// The server's error numbers.
pub(super) mod code {
    pub const DISK_FULL: u16 = 1021;
    pub const DATABASE_DENIED: u16 = 1044;
    pub const LOGIN_DENIED: u16 = 1045;
    pub const NO_DATABASE: u16 = 1049;
    pub const NO_COLUMN: u16 = 1054;
    pub const DUPLICATE: u16 = 1062;
    pub const TABLE_FULL: u16 = 1114;
    pub const TABLE_DENIED: u16 = 1142;
    pub const COLUMN_DENIED: u16 = 1143;
    pub const NO_TABLE: u16 = 1146;
    pub const LOCK_TIMEOUT: u16 = 1205;
    pub const DEADLOCK: u16 = 1213;
    pub const PRIVILEGE_DENIED: u16 = 1227;
    pub const MIXED_COLLATIONS: u16 = 1267;
    pub const TRIGGER_NEEDS_SUPER: u16 = 1419;
    pub const NO_DEFINER: u16 = 1449;
    pub const STATEMENT_LOGGING: u16 = 1665;
    pub const PASSWORDLESS_DENIED: u16 = 1698;
    pub const TLS_REQUIRED: u16 = 3159;
}

/// Why work on a connection failed, before the server's name is added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Driver(#[from] mysql::Error),
    #[error("{0}")]
    Setup(String),
    #[error("{0}")]
    Unavailable(String),
    #[error(
        "the server is {0}, and a standby lags, so it would call a taken ID available; give the \
         primary's address"
    )]
    Standby(&'static str),
    #[error(transparent)]
    Registry(#[from] Error),
}

pub(super) type SqlResult<T> = Result<T, Failure>;

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Driver(mysql::Error::MySqlError(error)) => Some(error.code),
            _ => None,
        }
    }

    pub fn is_denied(&self) -> bool {
        use code::*;
        matches!(
            self.code(),
            Some(DATABASE_DENIED | TABLE_DENIED | COLUMN_DENIED | PRIVILEGE_DENIED)
        )
    }

    /// A standby at an address that `was_primary` is a fail-over under way, and no mistake.
    pub fn at(self, location: &str, was_primary: bool) -> Error {
        let setup = |problem: &str| Error::Setup(format!("{location}: {problem}"));
        let unavailable = |problem: &str| Error::Unavailable(format!("{location}: {problem}"));
        let is_denied = self.is_denied();
        let error = match self {
            Self::Registry(error) => return error,
            Self::Standby(_) if was_primary => return unavailable(&self.to_string()),
            Self::Setup(_) | Self::Standby(_) => return setup(&self.to_string()),
            Self::Unavailable(problem) => return unavailable(&problem),
            Self::Driver(error) => error,
        };
        let no_tls = |error: &dyn std::fmt::Display| {
            setup(&format!("TLS failed: {error}; check the host, ssl-mode and ssl-ca in the URL"))
        };
        let broken = |error: &io::Error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                unavailable("the server did not answer in time")
            }
            ErrorKind::InvalidData => no_tls(error),
            _ => unavailable(&format!("the connection was lost: {error}")),
        };
        match error {
            mysql::Error::MySqlError(error) => {
                let remedy = match error.code {
                    code::DISK_FULL | code::TABLE_FULL => return Error::DiskFull(location.into()),
                    code::LOGIN_DENIED | code::PASSWORDLESS_DENIED => "check the user and password",
                    code::NO_DATABASE => "create it, or correct the URL",
                    code::TRIGGER_NEEDS_SUPER => {
                        return setup(
                            "with binary logging on, creating a trigger needs the SUPER privilege \
                             (error 1419); have an administrator set \
                             log_bin_trust_function_creators = 1, or run the SQL that bloomgate attach \
                             --dry-run prints, and then try again",
                        );
                    }
                    code::NO_TABLE | code::NO_COLUMN => "correct the name, or put it back",
                    code::MIXED_COLLATIONS => "check the values of where",
                    code::NO_DEFINER => "put that account back, or drop the triggers",
                    code::STATEMENT_LOGGING => "set binlog_format to ROW or MIXED",
                    code::TLS_REQUIRED => "set ssl-mode=REQUIRED in the URL",
                    _ if is_denied => "GRANT the account that privilege",
                    // These classes of message quote a value, which may be an ID.
                    _ if ["22", "23"].iter().any(|class| error.state.starts_with(class)) => {
                        return unavailable(&format!("a value was refused (error {})", error.code));
                    }
                    _ => return unavailable(&format!("{} (error {})", error.message, error.code)),
                };
                setup(&format!("{} (error {}); {remedy}", error.message, error.code))
            }
            mysql::Error::TlsError(error) => no_tls(&error),
            mysql::Error::DriverError(DriverError::TlsNotSupported) => {
                no_tls(&"the server does not offer it")
            }
            mysql::Error::DriverError(
                error @ (DriverError::UnknownAuthPlugin(_) | DriverError::CleartextPluginDisabled),
            ) => setup(&format!(
                "{error}; use an account with caching_sha2_password or mysql_native_password"
            )),
            mysql::Error::DriverError(error) => unavailable(&error.to_string()),
            mysql::Error::IoError(error) => broken(&error),
            mysql::Error::CodecError(error) => {
                match error.source().and_then(|io| io.downcast_ref()) {
                    Some(error) => broken(error),
                    None => unavailable(&format!("the connection was lost: {error}")),
                }
            }
            _ => unavailable("the server's answer cannot be read"),
        }
    }
}
