//! Codes for repeated text and for categories.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_data::ArrayData;
use arrow_schema::DataType;
use foldhash::HashMap;
use hyperslab_engine::Result;
use hyperslab_engine::runtime::{lock, pool};
use hyperslab_memory as memory;

use super::arrays::{self, Strings, Texts};

/// Text is a dictionary until that has so many entries or bytes. Every read loads all of it.
const MOST_LABELS: usize = i16::MAX as usize;
const MOST_LABEL_BYTES: usize = 2 << 20;
const PART_ROWS: usize = 1 << 19;

/// Each row's code, which is -1 for a null, and the labels that the column lacks.
pub struct Coding {
    pub codes: Vec<i32>,
    pub added: ArrayData,
}

/// The codes of the strings met so far. A short one is looked up as an integer, which is much quicker.
#[derive(Default)]
struct Known<'a> {
    short: HashMap<u64, i32>,
    long: HashMap<&'a [u8], i32>,
}

impl<'a> Known<'a> {
    #[inline]
    fn code(&mut self, text: &'a [u8], add: impl FnOnce() -> i32) -> i32 {
        if text.len() >= 8 {
            return *self.long.entry(text).or_insert_with(add);
        }
        // The 1 in front tells lengths apart.
        let key = text.iter().fold(1, |key, &byte| key << 8 | u64::from(byte));
        self.short.get(&key).copied().unwrap_or_else(|| *self.short.entry(key).or_insert_with(add))
    }
}

/// `None` if the text is too varied for a dictionary.
pub fn code_text(old: &ArrayData, data: &ArrayData) -> Result<Option<Coding>> {
    // Each thread numbers the strings of a part by itself.
    let part = |start: usize| {
        (Texts::new(&data.slice(start, PART_ROWS.min(data.len() - start))), Mutex::new(Vec::new()))
    };
    let parts: Vec<_> = (0..data.len()).step_by(PART_ROWS).map(part).collect();
    let (mut codes, is_varied) = (memory::zeroed::<i32>(data.len())?, AtomicBool::new(false));
    pool::for_each_part(&mut codes, PART_ROWS, |number, codes| {
        let (mut known, mut firsts, mut row) = (Known::default(), lock(&parts[number].1), 0);
        let code_next = |text: Option<_>| {
            let add = || {
                firsts.push(number * PART_ROWS + row);
                firsts.len() as i32 - 1
            };
            codes[row] = text.map_or(-1, |text| known.code(text, add));
            row += 1;
            firsts.len() <= MOST_LABELS
        };
        is_varied.fetch_or(is_varied.load(Relaxed) || !parts[number].0.all(code_next), Relaxed);
        Ok(())
    })?;
    if is_varied.into_inner() {
        return Ok(None);
    }
    let firsts: Vec<_> = parts.iter().map(|(_, firsts)| std::mem::take(&mut *lock(firsts))).collect();
    let (recoded, added) = recode(old, &arrays::taken(data, &firsts.concat())?)?;
    let bytes = Strings::of(old)?.bytes.len() + Strings::of(&added)?.bytes.len();
    if old.len() + added.len() > MOST_LABELS || bytes > MOST_LABEL_BYTES {
        return Ok(None);
    }
    pool::for_each_part(&mut codes, PART_ROWS, |number, codes| {
        let recoded = &recoded[firsts[..number].iter().map(Vec::len).sum()..];
        codes.iter_mut().for_each(|code| *code = recoded.get(*code as usize).copied().unwrap_or(-1));
        Ok(())
    })?;
    Ok(Some(Coding { codes, added }))
}

/// All of the array's categories are kept, used or not.
pub fn code_categories(old: &ArrayData, data: &ArrayData) -> Result<Coding> {
    let (recoded, added) = recode(old, &data.child_data()[0])?;
    let code =
        |(row, key): (usize, &usize)| recoded.get(*key).copied().filter(|_| data.is_valid(row)).unwrap_or(-1);
    Ok(Coding { codes: memory::collect(arrays::keys(data)?.iter().enumerate().map(code))?, added })
}

/// The code of each given label, and those of them that come after the old ones.
fn recode(old: &ArrayData, given: &ArrayData) -> Result<(Vec<i32>, ArrayData)> {
    let (old, new) = (arrays::identities(old)?, arrays::identities(given)?);
    let (mut known, mut added): (HashMap<&[u8], usize>, _) = (old.iter().zip(0..).collect(), Vec::new());
    let code = |(row, label)| {
        let add = || {
            added.push(row);
            old.iter().len() + added.len() - 1
        };
        let is_null = given.is_null(row) || *given.data_type() == DataType::Null;
        if is_null { -1 } else { *known.entry(label).or_insert_with(add) as i32 }
    };
    Ok((new.iter().enumerate().map(code).collect(), arrays::taken(given, &added)?))
}
