//! Making the hash tables again from the chunks themselves.

use std::collections::BTreeSet;

use hyperslab_engine::{Editor, Result};
use hyperslab_format::ObjectKind;

use crate::layout::{self, quoted};
use crate::store::Store;

/// Rehashes the store of every dataset in any version, or only those with variable-length values.
pub fn rehash(editor: &mut Editor, only_variable: bool) -> Result<()> {
    let reader = editor.reader()?;
    let (versions, mut paths) = (layout::versions(&reader)?, BTreeSet::new());
    for version in &versions {
        let members = layout::members(&reader, version)?.into_iter();
        paths.extend(members.filter(|(_, node)| node.kind() == ObjectKind::Dataset).map(|(path, _)| path));
    }
    for path in &paths {
        for store in Store::all(&reader, path)? {
            if !only_variable || store.like.datatype.holds_pointers() {
                let usage = store.usage(&reader, path, &versions);
                usage
                    .and_then(|usage| store.rehash(editor, &usage.unwrap_or_default()))
                    .map_err(|error| error.during(quoted(path)))?;
            }
        }
    }
    Ok(())
}
