//! Objects that stop versioned-hdf5, before it changes anything, from what it would get wrong in this file.

use hyperslab_engine::{Editor, ErrorKind, Result};
use hyperslab_format::message::{Charset, Class, Datatype, LinkTarget, Padding};

use crate::layout::{self, DATA, NO_REHASHING, RAW_DATA, join};
use crate::rows;

const NO_REWRITING: &[u8] = b"/_version_data/__tmp__/__tmp_parent__";
const NO_DELETING: &[u8] = b"/_version_data/__tmp__/__delete_with_hyperslab__";
const NOWHERE: &[u8] = b"/_version_data/__tmp__/__nothing__";

/// Its `modify_metadata` rewrites only one of a dataset's links, which would leave the other versions with
/// wrong values. It fails first if its temporary group exists.
pub fn forbid_rewriting(editor: &mut Editor) -> Result<()> {
    if layout::find(&editor.reader()?, NO_REWRITING)?.is_none() {
        layout::new_group(editor, NO_REWRITING)?;
    }
    Ok(())
}

/// Its `rebuild_hashtables` leaves out free slots, and its next commit then overwrites as many used ones. It
/// fails first if the first store by name has no table. Text stops `rebuild_object_dtype_hashtables` too.
pub fn forbid_rehashing(editor: &mut Editor) -> Result<()> {
    let path = join(&join(DATA, NO_REHASHING), RAW_DATA);
    if layout::find(&editor.reader()?, &path)?.is_some() {
        return Ok(());
    }
    let class = Class::Text { padding: Padding::Terminated, charset: Charset::Utf8 };
    rows::create_fixed(editor, &path, Datatype { size: 8 + editor.snapshot.widths().offset, class }, &[])
}

/// Its `delete_versions` can crash on a type that it lacks, after it has moved chunks. It fails first if its
/// search for stores meets a dangling link.
pub fn forbid_deleting(editor: &mut Editor) -> Result<()> {
    forbid_rewriting(editor)?;
    match editor.reader()?.link(NO_DELETING) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => {
            editor.link(NO_DELETING, &LinkTarget::Soft(NOWHERE.into()))
        }
        found => found.map(drop),
    }
}

/// It takes a path to have one store, so it may neither write to that nor reorganise the file. A commit fails
/// first if the store's hash table, at `table`, is a dangling link.
pub fn forbid_continuing(editor: &mut Editor, table: &[u8]) -> Result<()> {
    forbid_deleting(editor)?;
    forbid_rehashing(editor)?;
    editor.link(table, &LinkTarget::Soft(NOWHERE.into()))
}
