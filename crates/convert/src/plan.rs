//! Matching the parts of two datatypes. The work is bounded by their descriptions, not by their sizes.

use std::collections::HashMap;

use hyperslab_format::message::{Class, Datatype};

use crate::enums::Renumbering;
use crate::number::Cast;
use crate::step::{Operation, Step};
use crate::{Error, Place, Repeat, Slot, complex_parts, innermost};

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub slots: Vec<Slot>,
    pub keeps_target: bool,
}

/// A field's name, offset and type.
type Part<'a> = (&'a [u8], usize, &'a Datatype);

impl Plan {
    pub fn between(from: &Datatype, to: &Datatype) -> Result<Self, Error> {
        let single = |operation| Ok(Self::single(operation, from.size, to.size));
        let slot = || {
            let slot = Slot { place: Place::default(), from: from.clone(), to: to.clone() };
            Ok(Self { slots: vec![slot], ..Self::default() })
        };
        let numbers = || single(Cast::plan(from, to).ok_or_else(|| Error::no_path(from, to))?);
        match (&from.class, &to.class) {
            (Class::Text { .. }, Class::Text { .. } | Class::String { .. })
            | (Class::String { .. }, Class::Text { .. }) => slot(),
            (Class::Sequence(from), Class::Sequence(to)) => Self::between(from, to).and_then(|_| slot()),
            (Class::Reference(from), Class::Reference(to)) if from == to => slot(),
            (Class::Array { .. }, Class::Array { .. }) => Self::arrays(from, to),
            (Class::Compound(_) | Class::Complex(_), Class::Compound(_) | Class::Complex(_)) => {
                Self::records(&parts(from), &parts(to), from, to)
            }
            _ if from == to => single(Operation::Copy),
            (&Class::String { padding: old, .. }, &Class::String { padding: new, .. }) => {
                let unchanged = old == new && from.size == to.size;
                single(if unchanged { Operation::Copy } else { Operation::String { from: old, to: new } })
            }
            (Class::Opaque { tag: old }, Class::Opaque { tag: new })
                if from.size == to.size && (old.is_empty() || new.is_empty()) =>
            {
                single(Operation::Copy)
            }
            (
                Class::Enum { base: old, members: old_names },
                Class::Enum { base: new, members: new_names },
            ) => match Renumbering::between((old, old_names), (new, new_names))? {
                Some(names) => single(Operation::Renumber(names)),
                None => Self::between(old, new),
            },
            _ => match complex_parts(to) {
                Some([(offset, real), _]) => {
                    Self::records(&[(b"r", 0, from)], &[(b"r", offset, real)], from, to)
                        .map_err(|_| Error::no_path(from, to))
                }
                None => numbers(),
            },
        }
    }

    fn single(operation: Operation, from_size: usize, to_size: usize) -> Self {
        Self { steps: vec![Step::new(operation, from_size, to_size)], ..Self::default() }
    }

    pub fn is_identity(&self, from_size: usize, to_size: usize) -> bool {
        let is_whole = |step: &Step| step.is_plain_copy() && step.to_size == to_size;
        from_size == to_size && matches!(self.steps.as_slice(), [step] if is_whole(step))
    }

    fn places(&mut self) -> impl Iterator<Item = &mut Place> {
        let steps = self.steps.iter_mut().map(|step| &mut step.place);
        steps.chain(self.slots.iter_mut().map(|slot| &mut slot.place))
    }

    fn arrays(from: &Datatype, to: &Datatype) -> Result<Self, Error> {
        let ((old, old_shape), (new, new_shape)) = (innermost(from), innermost(to));
        if old_shape != new_shape {
            return Err(Error::no_path(from, to));
        }
        let mut plan = Self::between(old, new)?;
        if plan.is_identity(old.size, new.size) {
            return Ok(Self::single(Operation::Copy, from.size, to.size));
        }
        let count = old_shape.iter().product::<u64>() as usize;
        let repeat = Repeat { count, from_stride: old.size, to_stride: new.size };
        plan.places().for_each(|place| place.repeats.push(repeat));
        Ok(plan)
    }

    /// Matches parts by name, and zeroes what lies between the target's.
    fn records(sources: &[Part], targets: &[Part], from: &Datatype, to: &Datatype) -> Result<Self, Error> {
        let sources: HashMap<_, _> =
            sources.iter().map(|&(name, offset, part)| (name, (offset, part))).collect();
        let mut targets = targets.to_vec();
        targets.sort_by_key(|&(_, offset, _)| offset);
        if !targets.is_empty() && !targets.iter().any(|(name, ..)| sources.contains_key(name)) {
            return Err(Error::no_path(from, to));
        }
        let mut plan = Self::default();
        let (mut end, mut unmoved) = (0, from.size == to.size && sources.len() == targets.len());
        for (name, offset, new) in targets {
            plan.pad(end, offset);
            end = end.max(offset + new.size);
            let Some(&(old_offset, old)) = sources.get(name) else {
                (plan.keeps_target, unmoved) = (true, false);
                continue;
            };
            let mut part = Self::between(old, new).map_err(|error| error.in_field(name))?;
            unmoved &= old_offset == offset && part.is_identity(old.size, new.size);
            part.places()
                .for_each(|place| (place.from, place.to) = (place.from + old_offset, place.to + offset));
            plan.append(part, name);
        }
        plan.pad(end, to.size);
        let is_complete = !matches!(to.class, Class::Complex(_)) || !plan.keeps_target;
        match (unmoved, is_complete) {
            (true, _) => Ok(Self::single(Operation::Copy, from.size, to.size)),
            (_, true) => Ok(plan),
            _ => Err(Error::no_path(from, to)),
        }
    }

    fn pad(&mut self, start: usize, end: usize) {
        if start < end {
            let place = Place { to: start, ..Place::default() };
            self.steps.push(Step { place, ..Step::new(Operation::Zero, 0, end - start) });
        }
    }

    fn append(&mut self, field: Self, name: &[u8]) {
        self.keeps_target |= field.keeps_target;
        self.slots.extend(field.slots);
        for mut step in field.steps {
            let ends_at_step = |last: &&mut Step| {
                (last.place.from + last.from_size, last.place.to + last.to_size)
                    == (step.place.from, step.place.to)
            };
            match self.steps.last_mut().filter(ends_at_step) {
                Some(last) if last.is_plain_copy() && step.is_plain_copy() => {
                    last.from_size += step.from_size;
                    last.to_size += step.to_size;
                }
                _ => {
                    step.path.push(name.to_vec());
                    self.steps.push(step);
                }
            }
        }
    }
}

fn parts(datatype: &Datatype) -> Vec<Part<'_>> {
    match &datatype.class {
        Class::Compound(fields) => {
            fields.iter().map(|field| (field.name.as_slice(), field.offset, &field.datatype)).collect()
        }
        Class::Complex(part) => vec![(b"r", 0, part), (b"i", part.size, part)],
        _ => Vec::new(),
    }
}
