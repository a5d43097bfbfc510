//! A column as the tree of datasets that holds it.

use std::sync::{Arc, OnceLock};

use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, Metadata};
use hyperslab_engine::{Error, Node, Reader, Result};
use hyperslab_format::ObjectKind;
use hyperslab_format::message::Class;

use super::attributes::{self, CATEGORIES, CLASS, FIELD, ORDER};
use super::leaf::Leaf;
use super::types;

pub const OFFSETS: &str = "OFFSETS";
pub const CHARS: &str = "CHARS";
pub const VALUES: &str = "VALUES";
pub const MASK: &str = "MASK";
/// Groups beside the columns, whose members have the links of those that they belong to.
pub const LABELS: &str = "CATEGORIES";
pub const PRESENT: &str = "hyperslab_present";
/// The convention's names, ours, and those that a history uses beside a dataset's path.
const RESERVED: [&str; 11] =
    ["", ".", OFFSETS, CHARS, VALUES, MASK, LABELS, PRESENT, "SEARCH_INDEXES", "raw_data", "hash_table"];
/// Metadata that marks floats and times from NumPy, in which NaN and NaT are the only missing values.
const FROM_NUMPY: &str = "hyperslab:numpy";
pub const DEEPEST: usize = 32;
/// Groups can be linked so that a small file has a vast tree.
const MOST_PARTS: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Column {
    pub field: Field,
    pub parent: Node,
    pub link: String,
    /// The dataset, or the group of them.
    pub node: Node,
    pub form: Form,
    /// Of a group: false where a row is null. Of a dataset: true where the fill value is a value like any other.
    pub mask: Option<Leaf>,
    /// Whether another library made it.
    pub is_foreign: bool,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a table has few columns, and most are leaves")]
pub(super) enum Form {
    /// Values of one width.
    Plain(Leaf),
    /// Strings of one of HDF5's own types.
    Padded(Leaf),
    Coded {
        codes: Leaf,
        labels: Box<Column>,
        loaded: Arc<OnceLock<ArrayData>>,
    },
    Text {
        offsets: Leaf,
        chars: Leaf,
    },
    /// Lists of one length have no offsets.
    List {
        offsets: Option<Leaf>,
        items: Box<Column>,
    },
    Struct(Vec<Column>),
}

/// A name that cannot be a link gets a `%` in front, and has `%`, `/` and NUL escaped.
pub fn link_of(name: &str) -> String {
    if !RESERVED.contains(&name) && !name.contains(['/', '\0']) && !name.starts_with('%') {
        return name.into();
    }
    format!("%{}", name.replace('%', "%25").replace('/', "%2F").replace('\0', "%00"))
}

pub fn name_of(link: &str) -> String {
    let unescape = |rest: &str| rest.replace("%00", "\0").replace("%2F", "/").replace("%25", "%");
    link.strip_prefix('%').map_or_else(|| link.into(), unescape)
}

pub fn member(reader: &Reader, group: &Node, link: &str) -> Result<Option<Node>> {
    group.read_beside(reader, |group| {
        let is_there = group.object.link(group.snapshot, link.as_bytes())?.is_some();
        is_there.then(|| group.get(link.as_bytes())).transpose()
    })
}

/// A column's member of a group beside it, after that group.
pub fn companion(reader: &Reader, parent: &Node, group: &str, link: &str) -> Result<Option<(Node, Node)>> {
    let Some(group) = member(reader, parent, group)? else { return Ok(None) };
    Ok(member(reader, &group, link)?.map(|node| (group, node)))
}

impl Column {
    pub fn open(reader: &Reader, parent: &Node, link: &str) -> Result<Self> {
        Opener { reader, parts: 0 }.linked(parent, link, 0)
    }

    pub fn kind(&self) -> &DataType {
        self.field.data_type()
    }

    pub fn is_from_numpy(&self) -> bool {
        self.field.metadata().contains_key(FROM_NUMPY)
    }

    pub fn parts(&self) -> &[Self] {
        match &self.form {
            Form::Coded { labels: part, .. } | Form::List { items: part, .. } => std::slice::from_ref(part),
            Form::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// Its datasets. The first has about an element for each row.
    pub fn leaves(&self) -> Vec<&Leaf> {
        let own = match &self.form {
            Form::Plain(leaf) | Form::Padded(leaf) | Form::Coded { codes: leaf, .. } => vec![leaf],
            Form::Text { offsets, chars } => vec![offsets, chars],
            Form::List { offsets, .. } => offsets.iter().collect(),
            Form::Struct(_) => Vec::new(),
        };
        own.into_iter().chain(self.parts().iter().flat_map(Self::leaves)).chain(&self.mask).collect()
    }

    /// All of its objects, some of them twice.
    pub fn nodes(&self) -> Vec<&Node> {
        let leaves = self.leaves().into_iter().map(|leaf| &leaf.node);
        [&self.parent, &self.node]
            .into_iter()
            .chain(leaves)
            .chain(self.parts().iter().flat_map(Self::nodes))
            .collect()
    }

    /// The rows that it has room for.
    pub fn len(&self, reader: &Reader) -> Result<u64> {
        match (&self.form, self.kind()) {
            (Form::Plain(leaf) | Form::Padded(leaf) | Form::Coded { codes: leaf, .. }, _) => leaf.len(reader),
            (Form::Text { offsets, .. } | Form::List { offsets: Some(offsets), .. }, _) => {
                Ok(offsets.len(reader)?.saturating_sub(1))
            }
            (Form::List { items, .. }, DataType::FixedSizeList(_, size)) => {
                Ok(items.len(reader)? / *size as u64)
            }
            _ => self.parts()[0].len(reader),
        }
    }

    /// About what a row takes in Arrow.
    pub fn row_bytes(&self, reader: &Reader) -> Result<u64> {
        if let Form::Coded { labels, .. } = &self.form {
            return Ok(4 + labels.row_bytes(reader)?);
        }
        let add =
            |sum: u64, leaf: &&Leaf| leaf.dataset(reader).map(|it| sum.saturating_add(it.decoded_bytes()));
        Ok(self.leaves().iter().try_fold(0, add)?.div_ceil(self.len(reader)?.max(1)).clamp(1, 1 << 40))
    }
}

struct Opener<'a> {
    reader: &'a Reader<'a>,
    parts: usize,
}

/// What the attribute [`FIELD`] says.
struct Declared {
    name: String,
    kind: String,
    flags: String,
    metadata: Metadata,
}

impl Opener<'_> {
    fn required(&self, parent: &Node, link: &str) -> Result<Node> {
        member(self.reader, parent, link)?
            .ok_or_else(|| Error::damaged(format!("its member {link:?} is missing")))
    }

    fn leaf(&self, parent: &Node, link: &str) -> Result<Leaf> {
        Leaf::open(self.reader, parent, link, self.required(parent, link)?)
    }

    fn mask(&self, found: Option<(Node, Node)>, link: &str) -> Result<Option<Leaf>> {
        let mask = found.map(|(parent, node)| Leaf::open(self.reader, &parent, link, node)).transpose()?;
        match mask.as_ref().is_some_and(|mask| mask.size() != 1) {
            true => Err(Error::damaged("its mask does not hold booleans")),
            false => Ok(mask),
        }
    }

    fn offsets(&self, group: &Node) -> Result<Leaf> {
        let offsets = self.leaf(group, OFFSETS)?;
        match (&offsets.datatype.class, offsets.size()) {
            (Class::Integer(_), 8) => Ok(offsets),
            _ => Err(Error::damaged("its offsets are not integers of 64 bits")),
        }
    }

    fn linked(&mut self, parent: &Node, link: &str, depth: usize) -> Result<Column> {
        self.open(parent, link, self.required(parent, link)?, depth)
    }

    fn open(&mut self, parent: &Node, link: &str, node: Node, depth: usize) -> Result<Column> {
        self.parts += 1;
        if depth > DEEPEST || self.parts > MOST_PARTS {
            return Err(Error::damaged("it has too many nested parts"));
        }
        let declared =
            node.read_beside(self.reader, |own| attributes::texts(own, FIELD))?.and_then(|texts| {
                let [name, kind, flags, pairs @ ..] = &texts[..] else { return None };
                let metadata =
                    pairs.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).collect();
                Some(Declared { name: name.clone(), kind: kind.clone(), flags: flags.clone(), metadata })
            });
        let named = declared.as_ref().map(|declared| &declared.kind[..]);
        let (kind, form, mask) = match node.kind() {
            ObjectKind::Group => {
                let (kind, form) = self.group(&node, named, depth)?;
                (kind, form, self.mask(member(self.reader, &node, MASK)?.map(|it| (node.clone(), it)), MASK)?)
            }
            _ => {
                let (kind, form) = self.dataset(parent, link, &node, named, depth)?;
                let found = companion(self.reader, parent, PRESENT, link)?.filter(|_| declared.is_some());
                (kind, form, self.mask(found, link)?)
            }
        };
        let is_ordered = match &form {
            Form::Coded { labels, .. } => {
                labels.node.read_beside(self.reader, |labels| attributes::number(labels, b"ordered"))?
                    == Some(1)
            }
            _ => false,
        };
        let is_foreign = declared.is_none();
        let field = match declared {
            Some(it) => Field::new(it.name, kind, it.flags != "required").with_metadata(it.metadata),
            None => Field::new(if link == VALUES { "item" } else { link }, kind, true),
        };
        let field = field.with_dict_is_ordered(is_ordered);
        Ok(Column { field, parent: parent.clone(), link: link.into(), node, form, mask, is_foreign })
    }

    fn dataset(
        &mut self,
        parent: &Node,
        link: &str,
        node: &Node,
        named: Option<&str>,
        depth: usize,
    ) -> Result<(DataType, Form)> {
        let (reader, leaf) = (self.reader, Leaf::open(self.reader, parent, link, node.clone())?);
        let (inferred, named) = (types::inferred(&leaf.datatype)?, named.map(parse).transpose()?);
        let labels = match named {
            Some(_) => companion(reader, parent, LABELS, link)?,
            None => node
                .read_beside(reader, |own| attributes::referenced(own, CATEGORIES))?
                .map(|it| (parent.clone(), it)),
        };
        if let Some((group, labels)) = labels.filter(|_| inferred.is_integer()) {
            let mut labels = Box::new(self.open(&group, link, labels, depth + 1)?);
            if let Form::Plain(leaf) | Form::Padded(leaf) = &mut labels.form {
                // No category is missing.
                leaf.fill = None;
            }
            let count = labels.len(reader)?;
            let coded = |key: DataType| {
                // Categories may have been added since the width of the keys was declared.
                let bits = 8 * key.primitive_width().unwrap_or(0) - usize::from(key.is_signed_integer());
                let key = if u128::from(count) > 1 << bits { DataType::Int32 } else { key };
                DataType::Dictionary(key.into(), labels.kind().clone().into())
            };
            let kind = match named {
                None => coded(DataType::Int32),
                Some(DataType::Dictionary(key, _)) if key.is_integer() => coded(*key),
                Some(text) if types::is_text(&text) && text == *labels.kind() => text,
                Some(other) => return Err(mismatch(&other)),
            };
            return Ok((kind, Form::Coded { codes: leaf, labels, loaded: Arc::default() }));
        }
        let is_text = types::is_text(&inferred);
        let is_stored = |kind: &DataType, wide| {
            types::stored(kind, wide).is_ok_and(|it| types::inferred(&it.0).is_ok_and(|it| it == inferred))
        };
        let kind = match named {
            None => inferred,
            Some(kind)
                if (is_text && types::is_text(&kind))
                    || is_stored(&kind, false)
                    || is_stored(&kind, true) =>
            {
                kind
            }
            Some(other) => return Err(mismatch(&other)),
        };
        Ok((kind, if is_text { Form::Padded(leaf) } else { Form::Plain(leaf) }))
    }

    fn group(&mut self, group: &Node, named: Option<&str>, depth: usize) -> Result<(DataType, Form)> {
        let text = |name: &[u8]| group.read_beside(self.reader, |group| attributes::text(group, name));
        match (text(CLASS)?.as_deref(), text(b"KIND")?.as_deref()) {
            (Some("STRING_VALUES"), _) => {
                let (kind, chars) = (named.map_or(Ok(DataType::LargeUtf8), parse)?, self.leaf(group, CHARS)?);
                if !types::is_text(&kind) || chars.size() != 1 {
                    return Err(mismatch(&kind));
                }
                Ok((kind, Form::Text { offsets: self.offsets(group)?, chars }))
            }
            (Some("LIST_COLUMN"), Some("OFFSETS" | "FIXED")) => {
                let items = Box::new(self.linked(group, VALUES, depth + 1)?);
                let item = Arc::new(items.field.clone());
                let is_pair = matches!(item.data_type(), DataType::Struct(pair) if pair.len() == 2);
                let kind = match named.unwrap_or("LargeList") {
                    "List" => DataType::List(item),
                    "LargeList" => DataType::LargeList(item),
                    name @ ("Map" | "SortedMap") if is_pair => DataType::Map(item, name != "Map"),
                    other => match other.strip_prefix("FixedSizeList ").and_then(|size| size.parse().ok()) {
                        Some(size @ 1..) => {
                            return Ok((
                                DataType::FixedSizeList(item, size),
                                Form::List { offsets: None, items },
                            ));
                        }
                        _ => return Err(mismatch(&other)),
                    },
                };
                Ok((kind, Form::List { offsets: Some(self.offsets(group)?), items }))
            }
            (Some("STRUCT_COLUMN"), _) => {
                let links = group.read_beside(self.reader, |group| attributes::texts(group, ORDER))?;
                let links = links
                    .filter(|links| !links.is_empty())
                    .ok_or_else(|| Error::damaged("it has no fields"))?;
                let fields: Vec<_> =
                    links.iter().map(|link| self.linked(group, link, depth + 1)).collect::<Result<_>>()?;
                Ok((
                    DataType::Struct(fields.iter().map(|it| it.field.clone()).collect()),
                    Form::Struct(fields),
                ))
            }
            (class, kind) => Err(Error::unsupported(format!(
                "a group of the class {:?} and the kind {:?} is no column that we know",
                class.unwrap_or_default(),
                kind.unwrap_or_default()
            ))),
        }
    }
}

/// Arrow's name for a type without parts, or `Dictionary` and that of the keys.
pub fn parse(name: &str) -> Result<DataType> {
    let (plain, is_coded) = name.strip_prefix("Dictionary ").map_or((name, false), |key| (key, true));
    // Arrow's parser recurses into brackets.
    let kind = Some(plain)
        .filter(|text| text.matches('(').count() <= 1)
        .and_then(|text| text.parse::<DataType>().ok());
    let kind = kind.ok_or_else(|| Error::unsupported(format!("its type {name:?} is unknown")))?;
    Ok(if is_coded { DataType::Dictionary(kind.into(), DataType::Null.into()) } else { kind })
}

fn mismatch(kind: &dyn std::fmt::Display) -> Error {
    Error::damaged(format!("it is not stored as its type, {kind}, has to be"))
}
