//! Tests over all the bytes of a short string at once.
//!
//! A loop over 5 to 30 bytes spends most of its time mispredicting its own end. Here the bytes are
//! gathered into a block of fixed size, some of them twice, and the compiler tests the block with
//! the vector instructions that every CPU of the target has. Tests must be free of branches.

const BLOCK: usize = 32;

#[inline(always)]
pub(crate) fn any(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    any_zipped(bytes, bytes, |byte, _| test(byte))
}

#[inline(always)]
pub(crate) fn all(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    !any(bytes, |byte| !test(byte))
}

/// Whether any byte and the one after it pass the test.
#[inline(always)]
pub(crate) fn any_pair(bytes: &[u8], test: impl Fn(u8, u8) -> bool) -> bool {
    let [_, later @ ..] = bytes else { return false };
    any_zipped(&bytes[..later.len()], later, test)
}

#[inline(always)]
fn any_zipped(left: &[u8], right: &[u8], test: impl Fn(u8, u8) -> bool) -> bool {
    let right = &right[..left.len()];
    let in_block = |left: &[u8], right: &[u8]| {
        left.iter().zip(right).fold(false, |found, (&left, &right)| found | test(left, right))
    };
    match left.len() {
        4..=BLOCK => in_block(&gather(left), &gather(right)),
        0..4 => left.iter().zip(right).any(|(&left, &right)| test(left, right)),
        length => (0..length).step_by(BLOCK).any(|start| {
            let start = start.min(length - BLOCK);
            in_block(&left[start..][..BLOCK], &right[start..][..BLOCK])
        }),
    }
}

/// A block that holds each of 4 to 32 bytes at least once.
#[inline(always)]
fn gather(bytes: &[u8]) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    for (index, piece) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
        let start = (index * 4).min(bytes.len() - 4);
        piece.copy_from_slice(&bytes[start..start + 4]);
    }
    block
}
