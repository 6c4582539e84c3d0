//! An append-only table that threads share. Reading takes no lock; interning locks one shard.

use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

const SHARDS: usize = 32;

/// An index with the hash of its item, so that growing a shard never visits the items.
#[derive(Clone, Copy)]
struct Slot {
    index: u32,
    hash: u32,
}

/// Aligned to a cache line so that threads on different shards do not contend.
#[derive(Default)]
#[repr(align(64))]
struct Shard(Mutex<HashTable<Slot>>);

pub(crate) struct Interner<T> {
    items: boxcar::Vec<T>,
    shards: Box<[Shard; SHARDS]>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { items: boxcar::Vec::new(), shards: Box::default() }
    }
}

impl<T> Interner<T> {
    /// The index of the item that `matches`, which `make` supplies if it is new. Equal items must have
    /// equal `key`s, and `make` must not intern into this table.
    pub fn intern(&self, key: impl Hash, matches: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> u32 {
        let (shard, hash) = self.shard(key);
        let mut table = shard.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) =
            table.find(spread(hash), |slot| slot.hash == hash && matches(self.get(slot.index)))
        {
            return slot.index;
        }
        let index = self.push(make());
        table.insert_unique(spread(hash), Slot { index, hash }, |slot| spread(slot.hash));
        index
    }

    /// The index of an interned item, without adding it.
    pub fn find(&self, key: impl Hash, matches: impl Fn(&T) -> bool) -> Option<u32> {
        let (shard, hash) = self.shard(key);
        let table = shard.0.lock().unwrap_or_else(PoisonError::into_inner);
        table
            .find(spread(hash), |slot| slot.hash == hash && matches(self.get(slot.index)))
            .map(|slot| slot.index)
    }

    /// Adds an item with an identity of its own, which `intern` never returns.
    pub fn push(&self, item: T) -> u32 {
        self.items.push(item) as u32
    }

    #[inline]
    pub fn get(&self, index: u32) -> &T {
        &self.items[index as usize]
    }

    pub fn get_mut(&mut self, index: u32) -> &mut T {
        self.items.get_mut(index as usize).expect("ids come from this table")
    }

    pub fn len(&self) -> u32 {
        self.items.count() as u32
    }

    fn shard(&self, key: impl Hash) -> (&Shard, u32) {
        let hash = FxBuildHasher.hash_one(key);
        (&self.shards[(hash >> 32) as usize % SHARDS], hash as u32)
    }
}

impl<T: Copy + Hash + Eq> Interner<Box<[T]>> {
    pub fn intern_slice(&self, slice: &[T]) -> u32 {
        self.intern(slice, |item| **item == *slice, || slice.into())
    }
}

/// The table uses both the top and the bottom bits of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn racing_threads_agree_on_every_index() {
        let table = Interner::<Box<[u32]>>::default();
        let intern_all = || (0..2000).map(|number| table.intern_slice(&[number])).collect::<Vec<_>>();
        let results = std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(intern_all)).map(|thread| thread.join().unwrap())
        });
        assert!(results.iter().all(|indices| *indices == results[0]));
        assert!((0..).zip(&results[0]).all(|(number, &index)| **table.get(index) == [number]));
        assert_eq!(table.len(), 2000);
    }
}
