//! Times a rule on the lines of stdin, for `scripts/bench rules`. Prints nanoseconds a spelling.

use std::error::Error;
use std::hint::black_box;
use std::io;
use std::time::Instant;

use bloomgate_keys::Rule;

fn main() -> Result<(), Box<dyn Error>> {
    let rule: Rule = std::env::args().nth(1).ok_or("name a rule")?.parse()?;
    let input = io::read_to_string(io::stdin())?;
    let spellings: Vec<&[u8]> = input.lines().map(str::as_bytes).collect();

    let mut keys = Vec::new();
    let mut best = f64::INFINITY;
    for _ in 0..5 {
        let started = Instant::now();
        for batch in spellings.chunks(1024) {
            keys.clear();
            for spelling in batch {
                rule.append_key(spelling, &mut keys)?;
            }
            black_box(&keys);
        }
        best = best.min(started.elapsed().as_secs_f64());
    }
    println!("{}", best * 1e9 / spellings.len() as f64);
    Ok(())
}
