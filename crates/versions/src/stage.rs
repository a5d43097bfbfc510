//! Starting a version: a copy of another's tree, whose datasets borrow that one's chunks.

use std::sync::Arc;

use foldhash::HashMap;
use hyperslab_engine::{Editor, Error, Node, Object, Result};
use hyperslab_format::{Address, ObjectKind};

use crate::attributes;
use crate::grid::Grid;
use crate::layout::{self, CHUNKS, COMMITTED, RAW_DATA, STAGED, join, quoted};
use crate::store::Store;

/// A staged dataset that stands for one of the previous version.
pub(crate) struct StandIn {
    pub path: Vec<u8>,
    pub original: Node,
    pub node: Node,
    /// Its state when staging began. Any change but one to a waiting chunk replaces that.
    pub pristine: Arc<Object>,
}

/// A version that is being staged.
pub struct Stage {
    pub group: Node,
    pub(crate) name: Vec<u8>,
    pub(crate) previous: Vec<u8>,
    pub(crate) stand_ins: HashMap<Address, StandIn>,
}

pub(crate) fn check_new_name(editor: &Editor, name: &[u8]) -> Result<()> {
    if !layout::is_version_name(name) {
        return Err(Error::invalid(format!("{} cannot be the name of a version", quoted(name))));
    }
    match layout::find_version(&editor.reader()?, name)? {
        Some(_) => Err(Error::invalid(format!("there is already a version {}", quoted(name)))),
        None => Ok(()),
    }
}

/// Fails while a version is being staged, as it borrows chunks that must stay.
pub(crate) fn check_none_staged(editor: &Editor) -> Result<()> {
    match layout::find(&editor.reader()?, STAGED)? {
        Some(_) => Err(Error::invalid("the history cannot be changed while a version is being staged")),
        None => Ok(()),
    }
}

impl Stage {
    pub(crate) fn begin(editor: &Editor, name: &[u8], previous: &[u8]) -> Result<Self> {
        check_new_name(editor, name)?;
        let reader = editor.reader()?;
        let base = layout::given_version(&reader, previous)?;
        if base.read_beside(&reader, |base| attributes::is_false(base, COMMITTED))? {
            return Err(Error::invalid(format!("the version {} was never committed", quoted(previous))));
        }
        let members = layout::members(&reader, &base)?;
        let group = layout::new_group(editor, &join(STAGED, name))?;
        let mut stand_ins = HashMap::default();
        for (path, original) in members {
            let object = original.read_beside(&reader, |original| Ok(original.object.clone()))?;
            if original.kind() == ObjectKind::Group {
                let ordered = object.links(editor.view)?.tracks_order();
                let copy =
                    editor.beside(&group, |top| top.place(Some(&path), |top| top.new_group(ordered)))?;
                editor.beside(&copy, |copy| copy.inherit_attributes(&object, &[]))?;
                continue;
            }
            let (store, model) = (Store::of_committed(&reader, &path)?, object.plain_dataset(editor.view)?);
            if model.datatype != store.like.datatype || model.chunking().is_ok() {
                return Err(Error::damaged(format!("{} does not fit its stored chunks", quoted(&path))));
            }
            let (grid, new) = (Grid::new(&model, &store.chunk)?, store.new_stand_in(&model));
            let node =
                editor.beside(&group, |top| top.place(Some(&path), |top| top.new_dataset(&new, None)))?;
            let pristine = editor.beside(&node, |stand_in| {
                stand_in.inherit_attributes(&object, &[CHUNKS, RAW_DATA])?;
                stand_in.borrow_chunks(store.raw.address(), move |view| grid.slots(view));
                Ok(stand_in.reader()?.object)
            })?;
            stand_ins.insert(node.address(), StandIn { path, original, node, pristine });
        }
        Ok(Self { group, name: name.into(), previous: previous.into(), stand_ins })
    }
}
