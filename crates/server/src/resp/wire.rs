//! Moves a connection's bytes, in both directions at once.
//!
//! Many clients send a whole pipeline before they read any of it. A server that stopped reading whenever
//! a write had to wait would deadlock with them.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::time::{Sleep, sleep, timeout};

/// How long a client may leave its replies unread, once nothing else can be done for it.
const READ_WITHIN: Duration = Duration::from_secs(5);
const LINGER: Duration = Duration::from_secs(1);

pub(super) enum Event {
    Received(usize),
    /// The client will send no more.
    Ended,
    /// The output that was waiting has all gone.
    Sent,
    /// No byte has moved in the time allowed.
    Stalled,
}

pub(super) struct Wire<S> {
    stream: S,
    /// How much of the output has been written.
    sent: usize,
    is_flushed: bool,
    /// Runs while we wait for the client, and is dropped whenever a byte moves.
    stall: Option<Pin<Box<Sleep>>>,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub fn new(stream: S) -> Self {
        Self { stream, sent: 0, is_flushed: true, stall: None }
    }

    /// Sends until `output` is shorter than `limit`, and then as much as needs no waiting.
    pub async fn send(&mut self, output: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        poll_fn(|context| {
            if self.poll_send(context, output)?.is_ready() || output.len() < limit {
                return Poll::Ready(Ok(()));
            }
            self.poll_stall(context, READ_WITHIN).map(|()| Err(ErrorKind::TimedOut.into()))
        })
        .await
    }

    /// Waits for input, and sends meanwhile.
    pub async fn receive(
        &mut self,
        input: &mut [u8],
        output: &mut Vec<u8>,
        patience: Option<Duration>,
    ) -> io::Result<Event> {
        let had_output = !output.is_empty();
        poll_fn(|context| {
            if self.poll_send(context, output)?.is_ready() && had_output {
                return Poll::Ready(Ok(Event::Sent));
            }
            let mut input = ReadBuf::new(input);
            if Pin::new(&mut self.stream).poll_read(context, &mut input)?.is_ready() {
                self.stall = None;
                let count = input.filled().len();
                return Poll::Ready(Ok(if count > 0 {
                    Event::Received(count)
                } else {
                    Event::Ended
                }));
            }
            let Some(patience) = patience else { return Poll::Pending };
            self.poll_stall(context, patience).map(|()| Ok(Event::Stalled))
        })
        .await
    }

    /// Ends the connection. Closing it with input unread would reset it, and could lose the last replies.
    pub async fn close(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        self.send(output, 0).await?;
        self.stream.shutdown().await?;
        timeout(LINGER, tokio::io::copy(&mut self.stream, &mut tokio::io::sink())).await?.map(drop)
    }

    fn poll_send(&mut self, context: &mut Context, output: &mut Vec<u8>) -> Poll<io::Result<()>> {
        while self.sent < output.len() {
            match Pin::new(&mut self.stream).poll_write(context, &output[self.sent..])? {
                Poll::Ready(0) => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                Poll::Ready(count) => self.sent += count,
                Poll::Pending => {
                    // No sooner, or a long backlog would be moved over and over.
                    if self.sent >= output.len() / 8 {
                        output.drain(..std::mem::take(&mut self.sent));
                    }
                    return Poll::Pending;
                }
            }
            (self.is_flushed, self.stall) = (false, None);
        }
        self.sent = 0;
        output.clear();
        if !self.is_flushed {
            ready!(Pin::new(&mut self.stream).poll_flush(context))?;
            self.is_flushed = true;
        }
        Poll::Ready(Ok(()))
    }

    fn poll_stall(&mut self, context: &mut Context, patience: Duration) -> Poll<()> {
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(context));
        self.stall = None;
        Poll::Ready(())
    }
}
