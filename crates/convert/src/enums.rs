//! Translating between enums whose names have different values.

use std::collections::{BTreeMap, HashMap};

use hyperslab_format::message::{Datatype, EnumMember};

use crate::number::Number;
use crate::{Error, member_value};

#[derive(Clone, Debug)]
pub(crate) struct Renumbering {
    source: Number,
    values: BTreeMap<i128, Vec<u8>>,
}

type Enum<'a> = (&'a Datatype, &'a [EnumMember]);

impl Renumbering {
    /// `None` if every name keeps its value, so that converting the bases is enough.
    pub fn between((from_base, from): Enum, (to_base, to): Enum) -> Result<Option<Self>, Error> {
        let unusable = || Error::no_path(from_base, to_base);
        let by_name: HashMap<_, _> = to.iter().map(|member| (&member.name, member)).collect();
        let (mut values, mut same) = (BTreeMap::new(), true);
        for member in from {
            let namesake = by_name.get(&member.name).ok_or_else(|| {
                Error::Impossible(format!("the target enum lacks \"{}\"", member.name.escape_ascii()))
            })?;
            let value = member_value(from_base, member).ok_or_else(unusable)?;
            same &= value == member_value(to_base, namesake).ok_or_else(unusable)?;
            values.insert(value, namesake.value.clone());
        }
        if same {
            return Ok(None);
        }
        Ok(Some(Self { source: Number::of(from_base).ok_or_else(unusable)?, values }))
    }

    fn find(&self, element: &[u8]) -> Option<&Vec<u8>> {
        self.values.get(&self.source.load(element).to_i128()?)
    }

    /// A value without a name becomes all ones, as in libhdf5.
    pub fn apply(&self, from: &[u8], to: &mut [u8]) {
        match self.find(from) {
            Some(value) => to.copy_from_slice(value),
            None => to.fill(0xff),
        }
    }

    pub fn check(&self, from: &[u8]) -> Result<(), Error> {
        let unnamed = || Error::Lossy(format!("the enum has no name for {}", self.source.load(from)));
        self.find(from).map(drop).ok_or_else(unnamed)
    }
}
