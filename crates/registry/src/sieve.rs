//! A filter of keys that can be asked about values.

use bloomgate_filter::{KeyBuffer, SharedFilter};

use crate::folding::Folding;

pub(crate) struct Sieve {
    pub filter: SharedFilter,
    pub folding: Folding,
}

impl Sieve {
    /// For each value, whether its key may have been added. `None` for a value without a certain key.
    pub fn sift(&self, values: &KeyBuffer) -> Vec<Option<bool>> {
        let mut maybe = vec![false; values.len()];
        if let Folding::Verbatim = self.folding {
            self.filter.contains_many(values, &mut maybe);
            return maybe.into_iter().map(Some).collect();
        }
        let (mut keys, mut scratch) =
            (KeyBuffer::with_capacity(values.len(), 2 * values.byte_len()), Vec::new());
        let fold = |value| {
            let key = self.folding.key(value, &mut scratch);
            keys.push(key.unwrap_or_default());
            key.is_some()
        };
        let has_key: Vec<bool> = values.iter().map(fold).collect();
        self.filter.contains_many(&keys, &mut maybe);
        has_key.into_iter().zip(maybe).map(|(has_key, maybe)| has_key.then_some(maybe)).collect()
    }
}
