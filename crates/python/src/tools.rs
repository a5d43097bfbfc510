//! Repacking, verifying and measuring a whole file.

use std::collections::BTreeMap;
use std::sync::Mutex;

use engine::{Finding, Recipe, Repack};
use internals::tools;

use crate::chunking::{FilterTuple, pipeline};
use crate::interpreter::call_python;
use crate::prelude::*;

/// Python hears of progress once this many bytes are done, as each call waits for its lock.
const REPORT_BYTES: u64 = 4 << 20;

type RecipeTuple<'py> = (u64, Vec<u64>, Option<Vec<FilterTuple>>, Option<PyRef<'py, Node>>, Vec<usize>);
/// The path, the part and the cause.
type FindingTuple = (Vec<u8>, String, String);

fn tuples(findings: Vec<Finding>) -> Vec<FindingTuple> {
    findings.into_iter().map(|it| (it.path, it.part, it.cause)).collect()
}

fn reporter(callback: Option<Py<PyAny>>) -> impl Fn(u64) -> Result<()> + Sync {
    let unreported = Mutex::new(0_u64);
    move |bytes| {
        let mut unreported = lock(&unreported);
        *unreported = unreported.saturating_add(bytes);
        let Some(callback) = callback.as_ref().filter(|_| *unreported >= REPORT_BYTES) else { return Ok(()) };
        call_python(|py| callback.call1(py, (std::mem::take(&mut *unreported),)).map(drop))
    }
}

fn recipe((address, chunks, filters, elements, unlimited): RecipeTuple) -> (Address, Recipe) {
    let elements = elements.map(|node| node.inner.clone());
    (Address(address), Recipe { chunks: chunks.into(), unlimited, filters: filters.map(pipeline), elements })
}

#[pymethods]
impl Node {
    #[pyo3(signature = (source, *, recipes, without, salvage, staging, progress, destination=None))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords")]
    #[expect(clippy::type_complexity, reason = "the stub names the parts")]
    fn repack(
        &self,
        source: &Self,
        recipes: Vec<RecipeTuple>,
        without: Vec<u64>,
        salvage: bool,
        staging: &Self,
        progress: Option<Py<PyAny>>,
        destination: Option<std::path::PathBuf>,
    ) -> PyResult<(Vec<FindingTuple>, Vec<Vec<u8>>, BTreeMap<Vec<u8>, Vec<u8>>)> {
        let repack = Repack {
            recipes: recipes.into_iter().map(recipe).collect(),
            without: without.into_iter().map(Address).collect(),
            destination,
            salvage,
            staging: Some(staging.inner.clone()),
            progress: Some(&reporter(progress)),
        };
        let outcome = self.inner.repack(&source.inner, &repack).raise()?;
        Ok((tuples(outcome.lost), outcome.nulled, outcome.other_files))
    }

    #[expect(clippy::type_complexity, reason = "the stub names the parts")]
    fn verify(
        &self,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(u64, u64, u64, u64, Vec<FindingTuple>, Vec<FindingTuple>)> {
        let progress = reporter(progress);
        let report = self.reading(|root| host::detached(|| tools::verify(root, &progress)))?;
        let (damage, warnings) = (tuples(report.damage), tuples(report.warnings));
        Ok((report.objects, report.chunks, report.bytes, report.unchecked, damage, warnings))
    }

    fn used_bytes(&self) -> PyResult<Option<u64>> {
        self.reading(|root| host::detached(|| tools::used_bytes(root)))
    }
}
