//! A blocking socket that carries the protocol's messages, from connecting to logging in.

use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
#[cfg(unix)]
use std::os::unix::net::UnixStream;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use super::failure::{Failure, SqlResult};
use super::tls::Mode;
use super::url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const READ_BYTES: usize = 64 << 10;

enum Socket {
    Tcp(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
    #[cfg(unix)]
    Unix(UnixStream),
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

impl Socket {
    fn open(url: &Url, host: &str, port: u16) -> SqlResult<Self> {
        #[cfg(unix)]
        if host.starts_with('/') {
            return Ok(Self::Unix(UnixStream::connect(format!("{host}/.s.PGSQL.{port}"))?));
        }
        let mut tcp = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (host, port).to_socket_addrs()? {
            tcp = tcp.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let mut tcp = tcp?;
        tcp.set_nodelay(true)?;
        if url.tls.mode == Mode::Disable {
            return Ok(Self::Tcp(tcp));
        }
        tcp.set_read_timeout(Some(CONNECT_TIMEOUT))?;
        let (mut request, mut answer) = (BytesMut::new(), [0]);
        frontend::ssl_request(&mut request);
        tcp.write_all(&request)?;
        tcp.read_exact(&mut answer)?;
        match &answer {
            b"S" => Self::encrypt(tcp, url, host),
            b"N" if url.tls.mode == Mode::Prefer => Ok(Self::Tcp(tcp)),
            b"N" => Err(Failure::Setup(
                "the server does not offer TLS, which the URL's sslmode asks for; \
                 turn on the server's ssl setting, or change sslmode"
                    .into(),
            )),
            _ => Err(Failure::garbled()),
        }
    }

    fn encrypt(mut tcp: TcpStream, url: &Url, host: &str) -> SqlResult<Self> {
        let refuse = |problem: &dyn std::fmt::Display| {
            Failure::Setup(format!(
                "TLS failed: {problem}; check the host, sslmode and sslrootcert in the URL \
                 against the server's certificate"
            ))
        };
        let name = ServerName::try_from(host.to_owned()).map_err(|error| refuse(&error))?;
        let config = url.tls.client_config().map_err(Failure::Setup)?;
        let mut tls = ClientConnection::new(config, name).map_err(|error| refuse(&error))?;
        while tls.is_handshaking() {
            match tls.complete_io(&mut tcp) {
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(refuse(&error));
                }
                result => result?,
            };
        }
        Ok(Self::Tls(Box::new(StreamOwned::new(tls, tcp))))
    }

    fn stream(&mut self) -> &mut dyn Stream {
        match self {
            Self::Tcp(tcp) => tcp,
            Self::Tls(tls) => tls,
            #[cfg(unix)]
            Self::Unix(unix) => unix,
        }
    }

    fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        let set =
            |tcp: &TcpStream| tcp.set_read_timeout(timeout).and(tcp.set_write_timeout(timeout));
        match self {
            Self::Tcp(tcp) => set(tcp),
            Self::Tls(tls) => set(&tls.sock),
            #[cfg(unix)]
            Self::Unix(unix) => unix.set_read_timeout(timeout).and(unix.set_write_timeout(timeout)),
        }
    }
}

pub(super) struct Wire {
    socket: Socket,
    /// Messages that the next [`Self::send`] sends.
    pub outbox: BytesMut,
    inbox: BytesMut,
    landing: Box<[u8]>,
    patience: Duration,
    /// The server process, as the other end named it. A pooler makes one up.
    pub process_id: i32,
}

impl Wire {
    pub fn open(url: &Url, host: &str, port: u16) -> SqlResult<Self> {
        let mut wire = Self {
            socket: Socket::open(url, host, port)?,
            outbox: BytesMut::new(),
            inbox: BytesMut::new(),
            landing: vec![0; READ_BYTES].into(),
            patience: Duration::ZERO,
            process_id: 0,
        };
        wire.set_patience(CONNECT_TIMEOUT)?;
        wire.log_in(url)?;
        Ok(wire)
    }

    /// Sets how long the server may be silent.
    pub fn set_patience(&mut self, patience: Duration) -> io::Result<()> {
        if std::mem::replace(&mut self.patience, patience) == patience {
            return Ok(());
        }
        self.socket.set_timeout(Some(patience))
    }

    pub fn send(&mut self) -> io::Result<()> {
        let stream = self.socket.stream();
        let sent = stream.write_all(&self.outbox).and_then(|()| stream.flush());
        self.outbox.clear();
        sent
    }

    pub fn receive(&mut self) -> io::Result<Message> {
        loop {
            if let Some(message) = Message::parse(&mut self.inbox)? {
                return Ok(message);
            }
            match self.socket.stream().read(&mut self.landing) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.inbox.extend_from_slice(&self.landing[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn log_in(&mut self, url: &Url) -> SqlResult<()> {
        let parameters = [
            ("user", &*url.user),
            ("database", &url.database),
            ("application_name", &url.application_name),
            ("client_encoding", "UTF8"),
        ];
        let options = url.options.as_deref().map(|options| ("options", options));
        frontend::startup_message(parameters.into_iter().chain(options), &mut self.outbox)?;
        let password = || {
            let missing = "the server asks for a password; put it in the URL or in PGPASSWORD";
            url.password.as_deref().map(str::as_bytes).ok_or_else(|| Failure::Setup(missing.into()))
        };
        let mut scram = None;
        loop {
            self.send()?;
            match (self.receive()?, &mut scram) {
                (Message::AuthenticationCleartextPassword, _) => {
                    frontend::password_message(password()?, &mut self.outbox)?;
                }
                (Message::AuthenticationMd5Password(body), _) => {
                    let hash = md5_hash(url.user.as_bytes(), password()?, body.salt());
                    frontend::password_message(hash.as_bytes(), &mut self.outbox)?;
                }
                (Message::AuthenticationSasl(_), _) => {
                    let binding = sasl::ChannelBinding::unsupported();
                    let first =
                        scram.insert(sasl::ScramSha256::new(password()?, binding)).message();
                    frontend::sasl_initial_response(sasl::SCRAM_SHA_256, first, &mut self.outbox)?;
                }
                (Message::AuthenticationSaslContinue(body), Some(exchange)) => {
                    exchange.update(body.data())?;
                    frontend::sasl_response(exchange.message(), &mut self.outbox)?;
                }
                (Message::AuthenticationSaslFinal(body), Some(exchange)) => {
                    exchange.finish(body.data())?;
                    scram = None;
                }
                (Message::ErrorResponse(body), _) => return Err(Failure::from_response(&body)),
                (Message::NoticeResponse(_) | Message::ParameterStatus(_), _) => {}
                // The server has yet to prove that it knows the password.
                (_, Some(_)) => return Err(Failure::garbled()),
                (Message::AuthenticationOk, None) => {}
                (Message::BackendKeyData(body), None) => self.process_id = body.process_id(),
                (Message::ReadyForQuery(_), None) => return Ok(()),
                _ => {
                    return Err(Failure::Setup(
                        "the server asks for a way of logging in other than a password or a certificate"
                            .into(),
                    ));
                }
            }
        }
    }
}

impl Drop for Wire {
    /// Saying goodbye keeps a complaint out of the server's log.
    fn drop(&mut self) {
        self.outbox.clear();
        frontend::terminate(&mut self.outbox);
        let _ = self.set_patience(Duration::from_millis(10)).and_then(|()| self.send());
    }
}
