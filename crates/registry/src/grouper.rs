//! Lets many requests share one trip to the database: a poll, a query or a commit.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::{Error, Result};

/// Requests in one group at most.
const GROUP_LIMIT: usize = 1024;
/// Requests that may wait. Any more are refused.
const QUEUE_LIMIT: usize = 8 * GROUP_LIMIT;
/// A group this small is mostly fixed cost, and is never cut down.
const WORTH_SPLITTING: usize = 16;
/// Work that fails this late has met a time-out. Those who waited behind it share the error, or each
/// group would add a time-out of its own to their wait.
const TIMED_OUT: Duration = Duration::from_secs(2);

type Request<Q, A> = (Q, oneshot::Sender<Result<A>>);

/// A queue whose threads take what is waiting in groups.
///
/// No timer is involved: a lone request goes at once, and groups form while the threads are busy. The
/// work on a group always starts after its last request arrived, which makes a shared poll fresh.
pub(crate) struct Grouper<Q, A> {
    queue: mpsc::Sender<Request<Q, A>>,
    threads: Vec<JoinHandle<()>>,
}

impl<Q: Send + 'static, A: Send + 'static> Grouper<Q, A> {
    /// `work` gives one answer for each question, in order.
    pub fn spawn(
        name: &str,
        threads: usize,
        work: impl Fn(Vec<Q>) -> Result<Vec<A>> + Clone + Send + 'static,
    ) -> Result<Self> {
        let (queue, requests) = mpsc::channel::<Request<Q, A>>(QUEUE_LIMIT);
        let requests = Arc::new(Mutex::new(requests));
        let serve = move || {
            let mut group = Vec::new();
            let mut size = 0;
            loop {
                size = take_group(&mut requests.lock(), &mut group, size);
                if size == 0 {
                    break;
                }
                // A claim whose caller has gone would only stand in the way of its retry.
                let (questions, mut callers): (Vec<_>, Vec<_>) =
                    group.drain(..).filter(|(_, caller)| !caller.is_closed()).unzip();
                if questions.is_empty() {
                    continue;
                }
                let started = Instant::now();
                let answers = work(questions);
                if answers.is_err()
                    && started.elapsed() > TIMED_OUT
                    && let Some(mut queue) = requests.try_lock()
                {
                    callers.extend(
                        std::iter::from_fn(|| queue.try_recv().ok())
                            .map(|(_, caller)| caller)
                            .take(QUEUE_LIMIT),
                    );
                }
                reply(callers, answers);
            }
        };
        let spawn = |_| {
            thread::Builder::new().name(name.into()).spawn(serve.clone()).map_err(Error::no_thread)
        };
        let threads = (0..threads).map(spawn).collect::<Result<_>>()?;
        Ok(Self { queue, threads })
    }

    pub async fn ask(&self, question: Q) -> Result<A> {
        let (caller, answer) = oneshot::channel();
        self.queue.try_send((question, caller)).map_err(|error| match error {
            TrySendError::Full(_) => {
                Error::Unavailable("too many requests are waiting for the database".into())
            }
            TrySendError::Closed(_) => Error::stopped(),
        })?;
        answer.await.map_err(|_| Error::stopped())?
    }
}

impl<Q, A> Drop for Grouper<Q, A> {
    /// Closes the queue, and waits until the threads have let go of the database.
    fn drop(&mut self) {
        self.queue = mpsc::channel(1).0;
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Waits for a group and gives its size, or 0 once the queue is closed.
///
/// Callers tend to come straight back. If all of them were in one group, the request threads would
/// rest while it is worked on, and this thread while it is answered. So a group takes at most half
/// of the callers in sight: those who wait, and those of the `last` group.
fn take_group<T>(requests: &mut mpsc::Receiver<T>, group: &mut Vec<T>, last: usize) -> usize {
    let half = (last + requests.len()).div_ceil(2);
    requests.blocking_recv_many(group, half.clamp(WORTH_SPLITTING, GROUP_LIMIT))
}

fn reply<A>(callers: Vec<oneshot::Sender<Result<A>>>, answers: Result<Vec<A>>) {
    let mut answers = answers.map(Vec::into_iter);
    for caller in callers {
        let answer = match &mut answers {
            Ok(answers) => answers.next().ok_or_else(Error::stopped),
            Err(error) => Err(error.clone()),
        };
        // A caller that has hung up needs no answer.
        let _ = caller.send(answer);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[tokio::test]
    async fn a_request_never_joins_work_that_has_begun() {
        let (started, mut groups) = mpsc::unbounded_channel();
        let gate = Arc::new(Barrier::new(2));
        let work = {
            let gate = gate.clone();
            move |questions: Vec<u32>| {
                started.send(questions.clone()).unwrap();
                gate.wait();
                Ok(questions.iter().map(|n| n * 10).collect())
            }
        };
        let grouper = Arc::new(Grouper::spawn("test", 1, work).unwrap());
        let ask = |n| {
            let grouper = grouper.clone();
            tokio::spawn(async move { grouper.ask(n).await.unwrap() })
        };

        let first = ask(1);
        let first_group = groups.recv().await.unwrap();
        let (second, third) = (ask(2), ask(3));
        tokio::task::yield_now().await;
        gate.wait();
        gate.wait();

        assert_eq!([first_group, groups.recv().await.unwrap()], [vec![1], vec![2, 3]]);
        assert_eq!(
            [first.await.unwrap(), second.await.unwrap(), third.await.unwrap()],
            [10, 20, 30]
        );
    }
}
