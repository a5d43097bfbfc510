//! Random edits, mirrored in a plain map.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use hyperslab_storage::Contents::{Metadata, Raw};
use hyperslab_storage::{Changed, Options, Recovery, Storage, Transaction, recover};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::toy::*;

#[derive(Clone, Debug)]
pub enum Edit {
    Add(u64),
    AddZeros(u64),
    Overwrite {
        object: usize,
        start: u64,
        length: u64,
        zeros: bool,
    },
    Free {
        object: usize,
        keep: u64,
    },
    FindFreeSpace,
    Commit,
    Rollback,
    /// Drops the transaction and starts another.
    Abandon,
    StartSwmr,
    /// What closing the file does.
    Settle,
}

pub fn edit() -> impl Strategy<Value = Edit> {
    let size = || prop_oneof![4 => 1..200u64, 3 => 200..9000u64, 1 => Just(4096), 2 => 30_000..70_000u64];
    let part = || prop_oneof![Just(0), 0..70_000u64];
    prop_oneof![
        6 => size().prop_map(Edit::Add),
        1 => size().prop_map(Edit::AddZeros),
        8 => (0..99usize, part(), size(), 0..8)
            .prop_map(|(object, start, length, kind)| Edit::Overwrite { object, start, length, zeros: kind == 0 }),
        4 => (0..99usize, part()).prop_map(|(object, keep)| Edit::Free { object, keep }),
        1 => Just(Edit::FindFreeSpace),
        4 => prop_oneof![6 => Just(Edit::Commit), 1 => Just(Edit::Rollback), 1 => Just(Edit::Abandon)],
    ]
}

/// The objects of one commit, by offset. The first is the user block, if there is one.
#[derive(Clone, Default)]
pub struct Contents(BTreeMap<u64, Vec<u8>>);

impl Contents {
    pub fn assert_in(&self, read: impl Fn(u64, u64) -> Vec<u8>) {
        for (&offset, bytes) in &self.0 {
            assert!(read(offset, bytes.len() as u64) == *bytes, "the object at {offset} is wrong");
        }
    }
}

pub struct Model {
    storage: Arc<dyn Storage>,
    pub transaction: Transaction,
    options: Options,
    superblock_offset: u64,
    pub current: Contents,
    /// Every commit that was begun, by generation.
    pub commits: Vec<Contents>,
    steps: u64,
}

impl Model {
    /// Another library's file, with a user block of `superblock_offset` bytes.
    pub fn first_file(superblock_offset: u64) -> Vec<u8> {
        let end = superblock_offset + SUPERBLOCK_SIZE + 5000;
        [pattern(1, superblock_offset), superblock(end, 0), pattern(2, 5000)].concat()
    }

    /// `storage` holds `first_file`.
    pub fn new(storage: Arc<dyn Storage>, superblock_offset: u64, options: Options) -> io::Result<Self> {
        let objects =
            [(0, pattern(1, superblock_offset)), (superblock_offset + SUPERBLOCK_SIZE, pattern(2, 5000))];
        let current = Contents(objects.into());
        let transaction = Transaction::open(storage.clone(), superblock_offset, CODEC, options)?;
        Ok(Self {
            storage,
            transaction,
            options,
            superblock_offset,
            commits: vec![current.clone()],
            current,
            steps: 2,
        })
    }

    fn committed(&self) -> &Contents {
        self.commits.last().unwrap()
    }

    fn committed_end(&self) -> u64 {
        end_of(&read(&*self.storage, self.superblock_offset, SUPERBLOCK_SIZE)).unwrap()
    }

    fn assert_no_tail(&self) {
        let tail = &contents(&*self.storage)[self.committed_end() as usize..];
        assert!(tail.is_empty() || self.options.sync && tail.iter().all(|&byte| byte == 0));
    }

    fn pick(&self, object: usize) -> Option<Range<u64>> {
        let (&offset, bytes) = self.current.0.iter().skip(1).cycle().nth(object)?;
        Some(offset..offset + bytes.len() as u64)
    }

    fn assert_unused(&self, new: Range<u64>) {
        assert!(new.start >= self.superblock_offset + SUPERBLOCK_SIZE);
        for (&offset, bytes) in self.current.0.iter().chain(&self.committed().0) {
            assert!(offset >= new.end || offset + bytes.len() as u64 <= new.start, "{new:?} was in use");
        }
    }

    fn write(&self, offset: u64, length: u64, zeros: bool) -> io::Result<Vec<u8>> {
        if zeros {
            return self.transaction.write_zeros(offset, length).map(|()| vec![0; length as usize]);
        }
        let bytes = pattern(self.steps, length);
        self.transaction.write_at(offset, &bytes).map(|()| bytes)
    }

    pub fn apply(&mut self, edit: &Edit) -> io::Result<()> {
        self.steps += 1;
        match *edit {
            Edit::Add(size) | Edit::AddZeros(size) => {
                let contents = if size % 2 == 0 { Raw } else { Metadata };
                let offset = self.transaction.allocate(size, contents)?;
                if let Some(page) = self.options.page_size {
                    let within = (offset - self.superblock_offset) % page;
                    assert!(within == 0 || size < page && (contents == Raw || within + size <= page));
                }
                self.assert_unused(offset..offset + size);
                let bytes = self.write(offset, size, matches!(edit, Edit::AddZeros(_)))?;
                self.current.0.insert(offset, bytes);
            }
            Edit::Overwrite { object, start, length, zeros } => {
                let Some(range) = self.pick(object) else { return Ok(()) };
                let start = start % (range.end - range.start);
                // Left out meanwhile, because a write that fails may be partly done.
                let mut object = self.current.0.remove(&range.start).unwrap();
                let bytes =
                    self.write(range.start + start, length.min(object.len() as u64 - start), zeros)?;
                object[start as usize..][..bytes.len()].copy_from_slice(&bytes);
                self.transaction.set_turn(range.clone(), (length % 3) as u8)?;
                self.current.0.insert(range.start, object);
            }
            Edit::Free { object, keep } => {
                let Some(range) = self.pick(object) else { return Ok(()) };
                let keep = keep % (range.end - range.start);
                self.transaction.free(range.start + keep, range.end - range.start - keep)?;
                self.current.0.get_mut(&range.start).unwrap().truncate(keep as usize);
                self.current.0.retain(|&offset, bytes| offset == 0 || !bytes.is_empty());
            }
            Edit::FindFreeSpace => {
                let used = self.committed().0.iter().skip(1).map(|(&at, bytes)| at..at + bytes.len() as u64);
                let mut last_end = self.superblock_offset + SUPERBLOCK_SIZE;
                let end = self.committed_end();
                let gaps = used
                    .chain(Some(end..end))
                    .map(|next| std::mem::replace(&mut last_end, next.end)..next.start);
                self.transaction.add_free_space(gaps)?;
            }
            Edit::Commit => {
                let generation = self.commits.len() as u64;
                self.commits.push(self.current.clone());
                self.transaction.commit(|end| superblock(end, generation))?;
                let length = self.committed_end() - self.superblock_offset;
                assert!(self.options.page_size.is_none_or(|page| length.is_multiple_of(page)));
                self.assert_no_tail();
            }
            Edit::Rollback => {
                self.current = self.committed().clone();
                self.transaction.rollback()?;
                self.assert_no_tail();
            }
            Edit::StartSwmr => self.transaction.start_swmr()?,
            Edit::Settle => self.transaction.settle()?,
            Edit::Abandon => {
                let recovery = recover(&*self.storage, self.superblock_offset, CODEC)?;
                assert!(matches!(recovery, Recovery::NothingToDo | Recovery::CutTail { .. }));
                self.transaction =
                    Transaction::open(self.storage.clone(), self.superblock_offset, CODEC, self.options)?;
                self.current = self.committed().clone();
            }
        }
        Ok(())
    }
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_transaction_sees_its_edits_and_the_file_holds_the_last_commit(
        edits in prop::collection::vec((edit(), prop::bool::weighted(0.3)), 1..80),
        superblock_offset in prop::sample::select(vec![0, 512, 8192]),
        memory_budget in prop::sample::select(vec![0, 60_000, 32 << 20]),
        page_size in prop::sample::select(vec![None, None, Some(512), Some(10_000), Some(1 << 17)]),
    ) {
        let storage = memory(&Model::first_file(superblock_offset));
        let mut model = Model::new(storage.clone(), superblock_offset, Options { sync: false, memory_budget, page_size }).unwrap();
        for (edit, look) in edits.iter().chain([&(Edit::Commit, true)]) {
            model.apply(edit).unwrap();
            model.committed().assert_in(|offset, length| read(&*storage, offset, length));
            // Not always, because reading evicts pages.
            if *look {
                model.current.assert_in(|offset, length| read_own(&model.transaction, offset, length));
            }
        }
    }

    #[test]
    fn a_snapshot_gives_its_own_commit_or_fails(
        edits in prop::collection::vec((edit(), prop::bool::weighted(0.2)), 1..120),
        memory_budget in prop::sample::select(vec![0, 32 << 20]),
    ) {
        let storage = memory(&Model::first_file(0));
        let mut model = Model::new(storage.clone(), 0, Options { sync: edits.len() % 2 == 0, memory_budget, page_size: None }).unwrap();
        let mut snapshots = Vec::new();
        for (edit, look) in &edits {
            model.apply(edit).unwrap();
            if *look {
                let mut snapshot = live(storage.clone(), 0).unwrap();
                if snapshots.len() % 2 == 0 {
                    snapshot.keep(&[]).unwrap();
                }
                snapshots.push((snapshot, model.commits.len() - 1));
                for (snapshot, generation) in &snapshots {
                    for (&offset, expected) in &model.commits[*generation].0 {
                        let mut found = vec![0xEE; expected.len()];
                        match snapshot.read_at(offset, &mut found) {
                            Ok(count) => assert!(found[..count] == *expected),
                            Err(error) => assert!(Changed::is_behind(&error) && *generation + 1 < model.commits.len()),
                        }
                    }
                }
            }
        }
    }
}
