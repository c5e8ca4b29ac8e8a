//! Boost.Bloom, from the library that `boost.cpp` is compiled to.

use std::ffi::c_void;
use std::path::Path;

use libloading::{Library, Symbol};

use crate::contenders::{Call, Contender, ERROR_RATE};
use crate::keys::KeySet;

pub struct Boost {
    library: Library,
    filter: *mut c_void,
}

#[repr(C)]
struct Keys(*const u8, *const usize, usize);

impl From<&KeySet> for Keys {
    fn from(keys: &KeySet) -> Self {
        Self(keys.bytes.as_ptr(), keys.offsets.as_ptr(), keys.len())
    }
}

impl Boost {
    pub fn new(library: &Path, capacity: u64) -> anyhow::Result<Self> {
        // SAFETY: the library is `boost.cpp`, which runs nothing when it is loaded.
        let library = unsafe { Library::new(library) }?;
        let mut boost = Self { library, filter: std::ptr::null_mut() };
        let new = boost.function::<extern "C" fn(usize, f64) -> *mut c_void>("filter_new");
        boost.filter = new(capacity as usize, ERROR_RATE);
        Ok(boost)
    }

    fn function<T>(&self, name: &str) -> Symbol<'_, T> {
        // SAFETY: each caller gives the type that `boost.cpp` declares.
        unsafe { self.library.get(name.as_bytes()) }.expect("boost.cpp defines it")
    }
}

impl Contender for Boost {
    fn calls(&self) -> &'static [Call] {
        &[Call::Batch, Call::Single]
    }

    fn insert(&mut self, call: Call, keys: &KeySet) {
        let insert = self.function::<extern "C" fn(*mut c_void, &Keys, bool)>("filter_insert");
        insert(self.filter, &keys.into(), call == Call::Batch);
    }

    fn contains(&self, call: Call, keys: &KeySet, found: &mut [bool]) {
        assert_eq!(keys.len(), found.len());
        type Contains = extern "C" fn(*mut c_void, &Keys, bool, *mut bool);
        let contains = self.function::<Contains>("filter_contains");
        contains(self.filter, &keys.into(), call == Call::Batch, found.as_mut_ptr());
    }
}

impl Drop for Boost {
    fn drop(&mut self) {
        self.function::<extern "C" fn(*mut c_void)>("filter_free")(self.filter);
    }
}
