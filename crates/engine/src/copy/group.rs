//! Copying a group's links.

use hyperslab_format::Links;
use hyperslab_format::message::{Link, LinkTarget};

use super::copier::Copier;
use crate::error::quoted;
use crate::file::join;
use crate::runtime::host;
use crate::{Error, Reader, Result};

/// How many links are added between two looks for an interrupt.
const BATCH: usize = 1024;

impl Copier<'_> {
    pub(super) fn copy_links(&mut self, source: &Reader) -> Result<()> {
        if self.options.shallow && !self.is_at_top() {
            return Ok(());
        }
        let mut links = source.object.links(source.snapshot)?.list(source.snapshot)?;
        if let Some(pair) = links.windows(2).find(|pair| pair[0].name == pair[1].name) {
            let twice = Error::damaged(format!("two links are called {}", quoted(&pair[0].name)));
            self.lose("a member", twice)?;
            links.dedup_by(|a, b| a.name == b.name);
        }
        links
            .retain(|link| !matches!(link.target, LinkTarget::Hard(to) if self.repack.without.contains(&to)));
        links.sort_by_key(|link| link.creation_order);
        for batch in links.chunks(BATCH) {
            host::check_interrupt()?;
            let mut copies = Vec::new();
            for link in batch {
                let part = format_args!("the member {}", quoted(&link.name));
                let target = self.or_lose(part, |copier| copier.copy_link(source, link))?;
                copies.extend(target.map(|target| (&link.name, target)));
            }
            self.editor.txn.update(self.task.target, |writer, header| {
                copies
                    .iter()
                    .try_for_each(|(name, target)| Ok(Links::insert(writer, header, name, target).map(drop)?))
            })?;
        }
        Ok(())
    }

    fn copy_link(&mut self, source: &Reader, link: &Link) -> Result<LinkTarget> {
        if link.name.is_empty() || link.name.iter().any(|byte| matches!(byte, 0 | b'/')) {
            return Err(Error::damaged(format!("{} cannot be a link's name", quoted(&link.name))));
        }
        let path = join(&self.task.path, &link.name);
        let expand = match &link.target {
            LinkTarget::Hard(address) => {
                let target = self.link_to(source.snapshot, self.task.file, *address, path);
                return target.map(LinkTarget::Hard).map_err(|error| error.during(quoted(&link.name)));
            }
            LinkTarget::Soft(_) => self.options.expand_soft,
            LinkTarget::External { file, .. } => {
                self.uses_file(file, &path);
                self.options.expand_external
            }
            LinkTarget::UserDefined { .. } => false,
        };
        match expand.then(|| source.get(&link.name)) {
            Some(Ok(node)) => self.link_to_node(&node, &path).map(LinkTarget::Hard),
            Some(Err(error)) if !error.is_absence() => Err(error),
            _ => Ok(link.target.clone()),
        }
    }
}
