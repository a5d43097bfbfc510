//! Taking deleted datasets out of the lists of those that stay.

use foldhash::HashSet;
use hyperslab_format::Address;
use hyperslab_format::message::Attribute;

use super::{AXIS_NUMBERS, AXIS_SCALES, SCALE_USERS, Users};
use crate::transaction::{WriteTxn, skip_damage};
use crate::{Result, Snapshot};

/// The ties of datasets that are being deleted. They are cut together, so that no list is written twice.
#[derive(Default)]
pub struct Ties {
    deleted: HashSet<Address>,
    scales: Vec<Address>,
    users: Vec<Address>,
}

impl Ties {
    /// Takes note of one attribute of an object that is about to go.
    #[inline]
    pub fn note(&mut self, snapshot: &Snapshot, object: Address, attribute: &Attribute) -> Result<()> {
        match attribute.name() {
            AXIS_SCALES => {
                let axes = skip_damage(snapshot.axis_scales(attribute))?.flatten();
                self.scales.extend(axes.into_iter().flatten().flatten());
            }
            SCALE_USERS => {
                let users = skip_damage(Users::parse(snapshot, attribute))?.flatten();
                self.users.extend(users.iter().flat_map(Users::datasets));
            }
            _ => return Ok(()),
        }
        self.deleted.insert(object);
        Ok(())
    }

    pub fn cut(self, txn: &mut WriteTxn) -> Result<()> {
        let Self { deleted, mut scales, mut users } = self;
        if deleted.is_empty() {
            return Ok(());
        }
        let snapshot = txn.writer.snapshot.clone();
        let stays = |address| !deleted.contains(&address);
        scales.retain(|&scale| stays(scale));
        users.retain(|&user| stays(user));
        for scale in txn.living_datasets(scales)? {
            if let Some(mut users) = snapshot.parsed(&*snapshot.object(scale)?, SCALE_USERS, Users::parse)?
                && users.retain(stays)
            {
                txn.set_users(scale, &users)?;
            }
        }
        for user in txn.living_datasets(users)? {
            if let Some(mut axes) =
                snapshot.parsed(&*snapshot.object(user)?, AXIS_SCALES, Snapshot::axis_scales)?
                && !axes.iter().flatten().all(|&scale| stays(scale))
            {
                axes.iter_mut().for_each(|scales| scales.retain(|&scale| stays(scale)));
                txn.set_axis_scales(user, &axes)?;
                // netCDF trusts these numbers before the references.
                txn.discard_attribute(user, AXIS_NUMBERS)?;
            }
        }
        Ok(())
    }
}
