//! Look-ups by position and time, also where the file has no log that is up to date.

use std::sync::Mutex;

use hyperslab_engine::runtime::{host, lock};
use hyperslab_engine::{Node, Reader, Result};

use super::{Log, update};
use crate::attributes;
use crate::layout::{self, FIRST, PREVIOUS, VERSIONS};

#[derive(Default)]
struct Makeshift {
    /// A survey, and the state of the file that it describes.
    survey: Option<((u64, u64), Log)>,
    /// How many parents have been followed for want of one.
    steps: u64,
}

#[derive(Default)]
pub struct Finder(Mutex<Makeshift>);

/// Follows `prev_version` from the current version.
fn follow_parents(reader: &Reader, steps: u64) -> Result<Option<Vec<u8>>> {
    let mut name = attributes::current_version(reader)?;
    for _ in 0..steps {
        host::check_interrupt()?;
        let Some(version) = layout::find_version(reader, &name)?.filter(|_| name != FIRST) else {
            return Ok(None);
        };
        name = attributes::text(reader, &version, PREVIOUS)?;
    }
    Ok((name != FIRST && layout::find_version(reader, &name)?.is_some()).then_some(name))
}

impl Finder {
    fn log_at_hand(&self, reader: &Reader) -> Result<Option<Log>> {
        let survey = lock(&self.0).survey.clone().filter(|(state, _)| *state == reader.snapshot.generation());
        survey.map_or_else(|| Log::stored(reader), |(_, log)| Ok(Some(log)))
    }

    fn survey(&self, reader: &Reader) -> Result<Log> {
        let log = Log::survey(reader)?;
        *lock(&self.0) = Makeshift { survey: Some((reader.snapshot.generation(), log.clone())), steps: 0 };
        Ok(log)
    }

    /// The name of the version that is `steps` before the current one.
    pub fn ancestor(&self, reader: &Reader, steps: u64) -> Result<Option<Vec<u8>>> {
        if let Some(log) = self.log_at_hand(reader)? {
            return log.ancestor(reader, steps);
        }
        // Parents are followed until that has cost as much as a survey.
        let spent = lock(&self.0).steps.saturating_add(steps);
        if spent >= layout::link_count(reader, &reader.get(VERSIONS)?)? {
            return self.survey(reader)?.ancestor(reader, steps);
        }
        lock(&self.0).steps = spent;
        follow_parents(reader, steps)
    }

    /// The name of the latest version up to `time`, or with `exact` at `time`.
    pub fn at_time(&self, reader: &Reader, time: &[u8], exact: bool) -> Result<Option<Vec<u8>>> {
        self.log_at_hand(reader)?.map_or_else(|| self.survey(reader), Ok)?.at_time(reader, time, exact)
    }

    /// Makes any survey the log of a writable file, so that nobody need make it again.
    pub fn keep_survey(&self, root: &Node) {
        let survey = lock(&self.0).survey.take_if(|_| root.file().is_writable());
        let Some(((snapshot, edits), survey)) = survey else { return };
        // The look-up has its answer. A failure to write is for the next commit to report.
        drop(root.edit(|editor| match editor.snapshot.generation() == (snapshot, edits + 1) {
            true => editor.indivisibly(|editor| update::store(editor, &survey)),
            false => Ok(()),
        }));
    }
}
