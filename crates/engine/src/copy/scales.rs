//! The dimension scales of copies.
//!
//! A copy uses the copy of its scale if there is one, else the scale itself if that is in the same file,
//! else none.

use std::collections::BTreeMap;

use hyperslab_format::Address;
use hyperslab_format::message::Attribute;

use super::copier::Copier;
use crate::transaction::scales::{AXIS_NUMBERS, AXIS_SCALES, SCALE_NUMBER, SCALE_USERS, Use, Users};
use crate::{Reader, Result, WriteTxn};

/// What can only be written once all objects have been copied.
#[derive(Default)]
pub(super) struct PendingScales {
    /// By the scale's address in the target.
    uses: BTreeMap<Address, Vec<Use>>,
    /// The copies of netCDF's dimensions, by their file and their old number.
    dimensions: BTreeMap<(usize, i32), Vec<Address>>,
    variables: Vec<Variable>,
}

/// A copy that names its dimensions by netCDF's numbers.
struct Variable {
    file: usize,
    is_in_own_file: bool,
    target: Address,
    numbers: Vec<i32>,
}

impl Copier<'_> {
    /// Returns false if the attribute is still to be copied in the ordinary way.
    pub(super) fn copy_scale_attribute(&mut self, source: &Reader, attribute: &Attribute) -> Result<bool> {
        let (snapshot, file, target) = (source.snapshot, self.task.file, self.task.target);
        match attribute.name() {
            AXIS_SCALES => {
                let Some(axes) = snapshot.axis_scales(attribute)? else { return Ok(false) };
                self.attach_copy(source, axes).map(|()| true)
            }
            // A whole file keeps its lists of users, and its numbers.
            _ if self.is_whole_file => Ok(false),
            SCALE_USERS => Ok(Users::parse(snapshot, attribute)?.is_some()),
            SCALE_NUMBER if snapshot.is_scale(&source.object)? => {
                if let Some(&[number]) = snapshot.dimension_numbers(attribute)?.as_deref() {
                    self.scales.dimensions.entry((file, number)).or_default().push(target);
                }
                Ok(false)
            }
            AXIS_NUMBERS => {
                let is_in_own_file = source.node.shares_file_with(self.editor.node);
                let variable = |numbers| Variable { file, is_in_own_file, target, numbers };
                self.scales.variables.extend(snapshot.dimension_numbers(attribute)?.map(variable));
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    fn attach_copy(&mut self, source: &Reader, mut axes: Vec<Vec<Address>>) -> Result<()> {
        for (scales, axis) in axes.iter_mut().zip(0..) {
            for old in std::mem::take(scales) {
                let Some(scale) = self.scale_for_copy(source, old)? else { continue };
                scales.push(scale);
                if !self.is_whole_file {
                    self.scales.uses.entry(scale).or_default().push((self.task.target, axis));
                }
            }
        }
        self.editor.txn.set_axis_scales(self.task.target, &axes)
    }

    fn scale_for_copy(&mut self, source: &Reader, scale: Address) -> Result<Option<Address>> {
        if self.is_whole_file {
            return self.referenced(source, scale);
        }
        // Another object may have taken the address of a deleted scale.
        let object = crate::transaction::skip_damage(source.snapshot.object(scale))?;
        if !object.map_or(Ok(false), |object| source.snapshot.is_scale(&object))? {
            return Ok(None);
        }
        if let Some(copy) = self.target_of(scale) {
            return Ok(Some(copy));
        }
        match self.referenced(source, scale)? {
            Some(same) if !self.options.expand_refs => Ok(self.editor.txn.living_datasets(vec![same])?.pop()),
            other => Ok(other),
        }
    }
}

impl PendingScales {
    pub fn write(self, txn: &mut WriteTxn) -> Result<()> {
        self.renumber(txn)?;
        for (scale, uses) in self.uses {
            let known = txn.snapshot().parsed(&*txn.snapshot().object(scale)?, SCALE_USERS, Users::parse)?;
            let mut users = known.unwrap_or_else(|| Users::new(txn.snapshot().widths()));
            // A copy may have the address of a user that another library has deleted.
            let copies: foldhash::HashSet<_> = uses.iter().map(|(copy, _)| *copy).collect();
            users.retain(|user| !copies.contains(&user));
            uses.into_iter().try_for_each(|each| users.push(each))?;
            txn.set_users(scale, &users)?;
        }
        Ok(())
    }

    /// netCDF would take two dimensions of one number for the same.
    fn renumber(&self, txn: &mut WriteTxn) -> Result<()> {
        let mut renumbered = BTreeMap::new();
        if !self.dimensions.is_empty() {
            let first = txn.reserve_dimension_numbers(self.dimensions.len())?;
            for ((old, scales), number) in self.dimensions.iter().zip(first..) {
                scales.iter().try_for_each(|&scale| txn.set_scale_number(scale, number))?;
                renumbered.insert(*old, number);
            }
        }
        for variable in &self.variables {
            let new = |&old| {
                renumbered.get(&(variable.file, old)).copied().or(variable.is_in_own_file.then_some(old))
            };
            match variable.numbers.iter().map(new).collect::<Option<Vec<_>>>() {
                Some(numbers) if numbers == variable.numbers => {}
                Some(numbers) => txn.set_axis_numbers(variable.target, &numbers)?,
                None => self.drop_numbers(txn, variable)?,
            }
        }
        Ok(())
    }

    fn drop_numbers(
        &self,
        txn: &mut WriteTxn,
        &Variable { target, ref numbers, .. }: &Variable,
    ) -> Result<()> {
        txn.discard_attribute(target, AXIS_NUMBERS)?;
        // netCDF refuses a file that has a scale of several axes without their numbers.
        if numbers.len() > 1
            && !self.uses.contains_key(&target)
            && txn.snapshot().is_scale(&*txn.snapshot().object(target)?)?
        {
            for name in [b"CLASS", &b"NAME"[..], SCALE_NUMBER] {
                txn.discard_attribute(target, name)?;
            }
        }
        Ok(())
    }
}
