//! Accepts connections, and deals them out to one thread for each core.
//!
//! A connection stays on its thread. A request is so little work that handing it between threads, as
//! a work-stealing runtime does, would cost a large part of it again.

use std::io;
use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Handle};
use tokio::sync::{oneshot, watch};

/// How long the requests under way may take once the server is told to stop.
const DRAIN: Duration = Duration::from_secs(5);
/// How long to wait when `accept` fails, as it does while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Runs `converse` on each connection until `shutdown` completes. The receiver that it is given changes
/// then, and should be held until the connection has ended.
pub(crate) async fn serve<F: Future<Output = ()> + Send + 'static>(
    listener: TcpListener,
    shutdown: impl Future<Output = ()>,
    converse: impl Fn(TcpStream, watch::Receiver<()>) -> F,
) -> io::Result<()> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let workers = (0..cores).map(|_| Worker::start()).collect::<io::Result<Vec<_>>>()?;
    let (stop, _) = watch::channel(());
    let accepting = async {
        for worker in workers.iter().cycle() {
            let socket = listener.accept().await.and_then(|(socket, _)| worker.adopt(socket));
            match socket {
                Ok(socket) => drop(worker.runtime.spawn(converse(socket, stop.subscribe()))),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    };
    tokio::select! {
        () = accepting => {}
        () = shutdown => {}
    }

    drop(listener);
    stop.send_replace(());
    if tokio::time::timeout(DRAIN, stop.closed()).await.is_err() {
        tracing::warn!(
            "closing {} connections that did not finish in {DRAIN:?}",
            stop.receiver_count()
        );
    }
    workers.into_iter().for_each(Worker::stop);
    Ok(())
}

struct Worker {
    runtime: Handle,
    running: oneshot::Sender<()>,
    thread: thread::JoinHandle<()>,
}

impl Worker {
    fn start() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, (running, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let thread = thread::Builder::new().name("requests".into()).spawn(move || {
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { runtime: handle, running, thread })
    }

    fn adopt(&self, socket: TcpStream) -> io::Result<TcpStream> {
        // Failing to set it costs only time.
        let _ = socket.set_nodelay(true);
        let socket = socket.into_std()?;
        let _on_its_runtime = self.runtime.enter();
        TcpStream::from_std(socket)
    }

    fn stop(self) {
        drop(self.running);
        drop(self.thread.join());
    }
}
