//! Lets many requests share one trip to the database: a poll, a query or a commit.

use std::sync::Arc;

use tokio::sync::{Mutex, mpsc, oneshot};

use crate::{Error, Result};

/// Requests in one group at most. Beyond as many again in the queue, callers wait their turn.
const GROUP_LIMIT: usize = 1024;

type Request<Q, A> = (Q, oneshot::Sender<Result<A>>);

/// A queue whose workers each take all that is waiting as one group.
///
/// No timer is involved: a lone request goes at once, and groups form while the workers are busy. The
/// work on a group always starts after its last request arrived, which makes a shared poll fresh.
pub(crate) struct Grouper<Q, A> {
    queue: mpsc::Sender<Request<Q, A>>,
}

impl<Q: Send + 'static, A: Send + 'static> Grouper<Q, A> {
    /// `work` gives one answer for each question, in order. The workers end when this is dropped.
    pub fn spawn<W, F>(workers: usize, work: W) -> Self
    where
        W: Fn(Vec<Q>) -> F + Clone + Send + 'static,
        F: Future<Output = Result<Vec<A>>> + Send,
    {
        let (queue, requests) = mpsc::channel::<Request<Q, A>>(GROUP_LIMIT);
        let requests = Arc::new(Mutex::new(requests));
        for _ in 0..workers {
            let (requests, work) = (requests.clone(), work.clone());
            tokio::spawn(async move {
                let mut group = Vec::new();
                while requests.lock().await.recv_many(&mut group, GROUP_LIMIT).await > 0 {
                    let (questions, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
                    reply(callers, work(questions).await);
                }
            });
        }
        Self { queue }
    }

    pub async fn ask(&self, question: Q) -> Result<A> {
        let (caller, answer) = oneshot::channel();
        self.queue.send((question, caller)).await.map_err(|_| Error::stopped())?;
        answer.await.map_err(|_| Error::stopped())?
    }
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
    use super::*;

    #[tokio::test]
    async fn a_request_never_joins_work_that_has_begun() {
        let (started, mut groups) = mpsc::unbounded_channel();
        let gate = Arc::new(tokio::sync::Semaphore::new(0));
        let grouper = Arc::new(Grouper::spawn(1, {
            let gate = gate.clone();
            move |questions: Vec<u32>| {
                let (started, gate) = (started.clone(), gate.clone());
                async move {
                    started.send(questions.clone()).unwrap();
                    gate.acquire().await.unwrap().forget();
                    Ok(questions.iter().map(|n| n * 10).collect())
                }
            }
        }));
        let ask = |n| {
            let grouper = grouper.clone();
            tokio::spawn(async move { grouper.ask(n).await.unwrap() })
        };

        let first = ask(1);
        assert_eq!(groups.recv().await.unwrap(), [1]);
        let (second, third) = (ask(2), ask(3));
        tokio::task::yield_now().await;
        gate.add_permits(2);

        assert_eq!(groups.recv().await.unwrap(), [2, 3]);
        assert_eq!(
            [first.await.unwrap(), second.await.unwrap(), third.await.unwrap()],
            [10, 20, 30]
        );
    }
}
