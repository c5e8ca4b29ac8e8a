//! Order, stopping, and pipes.

use std::sync::atomic::{AtomicUsize, Ordering};

use bloomgate_files::Error;
use bloomgate_keys::Rule;

use crate::support::{file, files, gzip, text};

fn numbers(count: u64) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

fn stop(reason: &str) -> Error {
    Error::Plan(reason.into())
}

#[test]
fn batches_arrive_in_order_with_their_results_and_progress() {
    let content = numbers(20_000);
    let inputs =
        files(&[("one", content.as_bytes()), ("two.gz", &gzip(content.as_bytes()))]).blocks(500, 4);
    let caller = std::thread::current().id();
    let (mut keys, mut progress) = (Vec::new(), vec![0]);
    let summary = inputs.plan.scan(
        |batch| Ok::<_, Error>(batch.keys().map(text).collect::<Vec<_>>()),
        |batch, result| {
            assert_eq!(std::thread::current().id(), caller);
            assert!(
                result.iter().enumerate().all(|(row, key)| *key == batch.line(row).to_string())
            );
            assert!(
                result.is_empty()
                    || batch.file().ends_with(if keys.len() < 20_000 { "one" } else { "two.gz" })
            );
            keys.extend(result);
            progress.push(batch.bytes_read());
            Ok(())
        },
    );
    assert_eq!(summary.unwrap().keys(), 40_000);
    assert!(keys.iter().eq(content.lines().chain(content.lines())));
    assert!(progress.is_sorted());
    assert_eq!(progress.pop(), inputs.plan.total_bytes());
}

#[test]
fn all_rows_before_the_first_error_are_delivered_and_none_after() {
    let content = format!("{}x\n{}y\n", numbers(700), numbers(300));
    for block_bytes in [7, 100, 100_000] {
        let mut delivered = 0;
        let inputs = file("keys", &content).rule(Rule::Digits).blocks(block_bytes, 4);
        let count = |batch: &bloomgate_files::Batch, ()| {
            delivered += batch.len();
            Ok(())
        };
        let error = inputs.plan.scan(|_| Ok(()), count).unwrap_err();
        assert!(matches!(error, Error::Row { line: 701, .. }), "{error}");
        assert_eq!(delivered, 700);
    }
}

#[test]
fn either_function_stops_the_scan_and_reading_never_runs_far_ahead() {
    let inputs = file("keys", numbers(20_000)).blocks(100, 3);
    let worked = AtomicUsize::new(0);
    let stopped = inputs.plan.scan(
        |_| Ok(worked.fetch_add(1, Ordering::Relaxed)),
        |_, _| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            Err(stop("deliver"))
        },
    );
    assert_eq!(stopped.unwrap_err().to_string(), "deliver");
    assert!(worked.into_inner() <= 10);

    let stopped = inputs.plan.scan(|batch| Err::<(), _>(stop(&text(batch.key(0)))), |_, ()| Ok(()));
    assert_eq!(stopped.unwrap_err().to_string(), "1");
}

#[test]
#[should_panic]
fn a_panic_in_any_thread_reaches_the_caller() {
    let inputs = file("keys", numbers(20_000)).blocks(100, 4);
    let work = |batch: &bloomgate_files::Batch| {
        assert!(batch.keys().all(|key| key != b"9999"));
        Ok::<_, Error>(())
    };
    drop(inputs.plan.scan(work, |_, ()| Ok(())));
}

#[test]
fn a_missing_input_is_refused_before_any_is_read() {
    let inputs = file("keys", "a\n").with(|plan| plan.inputs.push("no-such-file".into()));
    let error = inputs.plan.scan(|_| Err::<(), _>(stop("read")), |_, ()| Ok(())).unwrap_err();
    assert!(error.to_string().starts_with("no-such-file: "), "{error}");
}

/// Each row is written only once the one before it has been delivered, and the pipe is never closed.
#[cfg(unix)]
#[test]
fn a_slow_pipe_delivers_each_row_at_once_and_can_be_left() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    type WriteRow = fn(u32) -> String;
    let formats: [(&[&str], &str, WriteRow); 3] = [
        (&[], "", |number| format!("{number}\n")),
        (&["id"], "Title\nid;note\n", |number| format!("{number};\"a\nb\"\n")),
        (&["id"], "", |number| format!("{{\"id\":{number}}}\n")),
    ];
    for (columns, header, row) in formats {
        let (reader, mut writer) = std::io::pipe().unwrap();
        let path = format!("/dev/fd/{}", reader.as_raw_fd());
        let inputs = files(&[]).columns(columns).with(|plan| plan.inputs = vec![path.into()]);
        assert_eq!(inputs.plan.total_bytes(), None);
        writer.write_all(format!("{header}{}", row(0)).as_bytes()).unwrap();
        let (finished, result) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let mut next = 0;
            let answer = |batch: &bloomgate_files::Batch, ()| {
                for key in batch.keys() {
                    assert_eq!(text(key), next.to_string());
                    next += 1;
                    if next == 20 {
                        return Err(stop("enough"));
                    }
                    writer.write_all(row(next).as_bytes()).unwrap();
                }
                Ok(())
            };
            finished.send(inputs.plan.scan(|_| Ok(()), answer).unwrap_err().to_string()).unwrap();
        });
        assert_eq!(result.recv_timeout(std::time::Duration::from_secs(30)).unwrap(), "enough");
    }
}

#[test]
fn a_batch_goes_to_a_filter_as_it_is() {
    let mut filter = bloomgate_filter::BloomFilter::new(1_000, 1e-9).unwrap();
    let insert = |batch: &bloomgate_files::Batch, ()| {
        filter.insert_many(batch).unwrap();
        Ok(())
    };
    file("keys", format!(" e\u{301}\r\n{}", numbers(500)))
        .plan
        .scan(|_| Ok::<_, Error>(()), insert)
        .unwrap();
    assert!(numbers(500).lines().chain(["é"]).all(|key| filter.contains(key)));
    assert!(!filter.contains("501"));
}
