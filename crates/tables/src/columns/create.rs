//! Making the objects of an empty column, and removing or replacing those of any.

use arrow_schema::{DataType, Field};
use hyperslab_convert::{NATIVE, boolean, integer};
use hyperslab_engine::{Editor, Error, Node, Result};
use hyperslab_format::message::{Charset, Class, Dataspace, Datatype, Padding};

use super::attributes::{self, CLASS, FIELD, ORDER};
use super::column::{
    self, CHARS, Column, DEEPEST, LABELS, OFFSETS, PRESENT, VALUES, companion, link_of, member,
};
use super::leaf::Leaf;
use super::storage::Storage;
use super::types;
use crate::index::RowSet;

/// The attributes that say how a column is stored. The others are the user's, and go with it when it is rebuilt.
const OWN_ATTRIBUTES: [&[u8]; 7] = [FIELD, CLASS, ORDER, b"KIND", b"CATEGORIES", b"valid_min", b"valid_max"];

/// Which of its possible forms a column has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Narrow,
    /// The form that holds every value.
    Wide,
    /// With codes of so many bytes.
    Coded(u8),
    /// Strings of up to so many bytes.
    Padded(usize),
}

impl Shape {
    pub fn first(kind: &DataType, storage: &Storage) -> Self {
        match kind {
            DataType::Dictionary(..) => Self::Coded(if storage.is_steady { 4 } else { 1 }),
            _ if types::is_text(kind) => {
                if storage.is_steady {
                    Self::Wide
                } else {
                    Self::Coded(1)
                }
            }
            _ if storage.is_steady && types::may_widen(kind) => Self::Wide,
            _ => Self::Narrow,
        }
    }
}

pub(super) fn new_group(editor: &mut Editor, parent: &Node, link: &str) -> Result<Node> {
    let group = editor.beside(parent, |it| it.place(Some(link.as_bytes()), |it| it.new_group(false)))?;
    editor.beside(&group, attributes::watch).map(|()| group)
}

pub(super) fn required_group(editor: &mut Editor, parent: &Node, link: &str) -> Result<Node> {
    member(&editor.reader()?, parent, link)?.map_or_else(|| new_group(editor, parent, link), Ok)
}

/// Refuses a type before anything is made.
pub(super) fn check_type(kind: &DataType, depth: usize) -> Result<()> {
    let refuse = |cause: &str| Err(Error::wrong_type(format!("a table cannot hold the type {kind}{cause}")));
    match kind {
        _ if depth >= DEEPEST => refuse(", which is nested too deeply"),
        DataType::Dictionary(_, values) if matches!(**values, DataType::Dictionary(..)) => refuse(""),
        DataType::Dictionary(_, values) => check_type(values, depth + 1),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::Map(item, _)
        | DataType::FixedSizeList(item, 1..) => check_type(item.data_type(), depth + 1),
        DataType::Struct(fields) if !fields.is_empty() => {
            let mut names = std::collections::HashSet::new();
            match fields.iter().all(|field| names.insert(field.name())) {
                true => fields.iter().try_for_each(|field| check_type(field.data_type(), depth + 1)),
                false => refuse(", in which two fields have one name"),
            }
        }
        _ if types::is_text(kind) || types::width(kind).is_some() => match column::parse(&kind.to_string()) {
            Ok(parsed) if parsed == *kind => Ok(()),
            _ => refuse(""),
        },
        _ => refuse(""),
    }
}

pub(super) fn describe(editor: &mut Editor, field: &Field) -> Result<()> {
    let kind = match field.data_type() {
        DataType::Dictionary(key, _) => format!("Dictionary {key}"),
        DataType::List(_) => "List".into(),
        DataType::LargeList(_) => "LargeList".into(),
        DataType::Map(_, is_sorted) => if *is_sorted { "SortedMap" } else { "Map" }.into(),
        DataType::FixedSizeList(_, size) => format!("FixedSizeList {size}"),
        DataType::Struct(_) => "Struct".into(),
        other => other.to_string(),
    };
    let mut texts =
        vec![&field.name()[..], &kind[..], if field.is_nullable() { "nullable" } else { "required" }];
    texts.extend(field.metadata().iter().flat_map(|(key, value)| [&key[..], &value[..]]));
    attributes::set_texts(editor, FIELD, &texts)
}

/// `link` is free in `parent`.
pub(super) fn create(
    editor: &mut Editor,
    parent: &Node,
    link: &str,
    field: &Field,
    shape: Shape,
    storage: &Storage,
) -> Result<()> {
    let kind = field.data_type();
    let leaf = |editor: &mut Editor, place: (&Node, &str), datatype: Datatype, fill: Option<&[u8]>| {
        Leaf::create(editor, place, &datatype, fill, storage, 0)
    };
    let group = |editor: &mut Editor, class, has_offsets: bool| -> Result<Node> {
        let group = new_group(editor, parent, link)?;
        editor.beside(&group, |group| attributes::set_token(group, CLASS, class))?;
        if has_offsets {
            let mut offsets = leaf(editor, (&group, OFFSETS), integer(8, false, NATIVE), None)?;
            offsets.write(editor, &RowSet::from(0..1), &[0; 8], storage)?;
        }
        Ok(group)
    };
    let part = |editor: &mut Editor, group: &Node, link: &str, field: &Field| {
        create(editor, group, link, field, Shape::first(field.data_type(), storage), storage)
    };
    let node = match (shape, kind) {
        (Shape::Coded(size), _) => {
            let values = if let DataType::Dictionary(_, values) = kind { values } else { kind };
            let is_short = types::is_text(values) && !storage.is_steady;
            let shape = if is_short { Shape::Padded(8) } else { Shape::Wide };
            let (all, labels) =
                (required_group(editor, parent, LABELS)?, Field::new(field.name(), values.clone(), true));
            let shape = if types::scale(values).is_some() { Shape::first(values, storage) } else { shape };
            create(editor, &all, link, &labels, shape, storage)?;
            let is_ordered = [u8::from(field.dict_is_ordered() == Some(true))];
            editor.beside(&Column::open(&editor.reader()?, &all, link)?.node, |labels| {
                labels.set_stored_attribute(b"ordered", boolean(), &Dataspace::default(), &is_ordered)
            })?;
            leaf(editor, (parent, link), integer(size, true, NATIVE), Some(&[u8::MAX; 4][..size.into()]))?
                .node
        }
        (Shape::Padded(size), _) => {
            let charset = if types::is_utf8(kind) { Charset::Utf8 } else { Charset::Ascii };
            let datatype = Datatype { size, class: Class::String { padding: Padding::Nuls, charset } };
            leaf(editor, (parent, link), datatype, None)?.node
        }
        _ if types::is_text(kind) => {
            let group = group(editor, "STRING_VALUES", true)?;
            leaf(editor, (&group, CHARS), integer(1, false, NATIVE), None).map(|_| group)?
        }
        (
            _,
            DataType::List(item)
            | DataType::LargeList(item)
            | DataType::Map(item, _)
            | DataType::FixedSizeList(item, _),
        ) => {
            let varies = !matches!(kind, DataType::FixedSizeList(..));
            let group = group(editor, "LIST_COLUMN", varies)?;
            editor.beside(&group, |it| {
                attributes::set_token(it, b"KIND", if varies { "OFFSETS" } else { "FIXED" })
            })?;
            part(editor, &group, VALUES, item).map(|()| group)?
        }
        (_, DataType::Struct(fields)) => {
            let group = group(editor, "STRUCT_COLUMN", false)?;
            let links: Vec<_> = fields.iter().map(|field| link_of(field.name())).collect();
            editor.beside(&group, |group| attributes::set_texts(group, ORDER, &links))?;
            fields
                .iter()
                .zip(&links)
                .try_for_each(|(field, link)| part(editor, &group, link, field))
                .map(|()| group)?
        }
        _ => {
            let (datatype, fill) = types::stored(kind, shape == Shape::Wide)?;
            leaf(editor, (parent, link), datatype, fill.as_deref())?.node
        }
    };
    editor.beside(&node, |column| {
        if let Some((letter, _, unit)) = types::clock(kind) {
            let origin = if letter == 'M' { " since 1970-01-01 00:00:00" } else { "" };
            attributes::set_text(column, b"units", &format!("{unit}{origin}"))?;
        }
        describe(column, field)
    })
}

impl Column {
    /// Takes its links out of its parent.
    pub fn unlink(&self, editor: &mut Editor) -> Result<()> {
        let reader = editor.reader()?;
        for name in [LABELS, PRESENT] {
            let Some((group, _)) = companion(&reader, &self.parent, name, &self.link)? else { continue };
            editor.beside(&group, |group| group.unlink(self.link.as_bytes()))?;
            if group.read_beside(&reader, |group| group.object.link_count(group.snapshot))? == 0 {
                editor.beside(&self.parent, |parent| parent.unlink(name.as_bytes()))?;
            }
        }
        editor.beside(&self.parent, |parent| parent.unlink(self.link.as_bytes()))
    }

    /// Links it into another group too.
    pub fn link_into(&self, editor: &mut Editor, parent: &Node) -> Result<()> {
        for name in [LABELS, PRESENT] {
            if let Some((_, node)) = companion(&editor.reader()?, &self.parent, name, &self.link)? {
                let group = required_group(editor, parent, name)?;
                editor.beside(&group, |group| group.link_hard(self.link.as_bytes(), &node))?;
            }
        }
        editor.beside(parent, |parent| parent.link_hard(self.link.as_bytes(), &self.node))
    }

    /// A column in a group without a name, which goes away unless it is linked elsewhere.
    pub fn draft(
        editor: &mut Editor,
        link: &str,
        field: &Field,
        shape: Shape,
        storage: &Storage,
    ) -> Result<Self> {
        let holder = editor.place(None, |editor| editor.new_group(false))?;
        create(editor, &holder, link, field, shape, storage)?;
        Self::open(&editor.reader()?, &holder, link)
    }

    /// Gives its place and its user's attributes to a draft.
    pub fn replace(&mut self, editor: &mut Editor, draft: &Self) -> Result<()> {
        let reader = editor.reader()?;
        let old = self.node.read_beside(&reader, |old| Ok(old.object.clone()))?;
        editor.beside(&draft.node, |new| new.inherit_attributes(&old, &OWN_ATTRIBUTES))?;
        editor.indivisibly(|editor| {
            self.unlink(editor)?;
            draft.link_into(editor, &self.parent)?;
            draft.unlink(editor)
        })?;
        *self = Self::open(&reader, &self.parent, &self.link)?;
        Ok(())
    }
}
