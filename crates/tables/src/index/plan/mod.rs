//! Choosing the rows that a query has to test.
//!
//! Rows that would take longer to fetch than a scan are dropped for one. So an index can lose only by the
//! time spent in it, and that has a budget.

mod costs;
mod lookup;

use hyperslab_condition::{Intervals, Logic};
use hyperslab_engine::{Reader, Result};

use super::catalog::{Listed, catalog};
use super::layout::{BLOCK_ROWS, Key, Kind};
use super::{RowSet, or_fault, warn};
use crate::{Candidates, RowRange, table_rows};
use costs::Costs;
use lookup::{Lookup, Probe};

pub struct Plan {
    pub candidates: Candidates,
    /// How many rows of the range are candidates, or `None` for a scan.
    pub tested: Option<u64>,
    pub uses: Vec<Use>,
    /// How many rows are tested only because they may have changed since they were indexed.
    pub changed: u64,
}

/// What one index gave for one test.
pub struct Use {
    pub column: String,
    /// A sorted index has bounds too, and may serve as a minmax one.
    pub kind: Kind,
    pub rows: u64,
}

/// The part of a condition that indexes can answer.
enum Tree<'a> {
    All(Vec<Self>),
    Any(Vec<Self>),
    Test(&'a Listed, Box<dyn Lookup + 'a>),
}

impl<'a> Tree<'a> {
    /// `None` stands for every row.
    fn new(logic: &'a Logic, indexes: &'a [Listed]) -> Option<Self> {
        match logic {
            Logic::All(terms) => {
                let terms: Vec<_> = terms.iter().filter_map(|term| Self::new(term, indexes)).collect();
                (!terms.is_empty()).then_some(Self::All(terms))
            }
            Logic::Any(terms) => {
                terms.iter().map(|term| Self::new(term, indexes)).collect::<Option<_>>().map(Self::Any)
            }
            Logic::Numbers(column, set) => Self::test(*column, set, indexes),
            Logic::Texts(column, set) => Self::test(*column, set, indexes),
            Logic::Unknown => None,
        }
    }

    fn test<K: Key>(column: K::Column, set: &'a Intervals<K>, indexes: &'a [Listed]) -> Option<Self> {
        indexes
            .iter()
            .find_map(|listed| Some(Self::Test(listed, Box::new(Probe::new(listed.of_column(column)?, set)))))
    }

    fn indexes(&self) -> Vec<&'a Listed> {
        match self {
            Self::All(terms) | Self::Any(terms) => terms.iter().flat_map(Self::indexes).collect(),
            Self::Test(listed, _) => vec![listed],
        }
    }

    /// What it takes to find the rows of each term in sorted indexes.
    fn costs(terms: &[Self], table: &Reader) -> Result<Vec<f64>> {
        let cost = |term: &Self| {
            Ok(match term {
                Self::All(terms) => Self::costs(terms, table)?.into_iter().fold(f64::INFINITY, f64::min),
                Self::Any(terms) => Self::costs(terms, table)?.into_iter().sum(),
                Self::Test(_, lookup) => lookup.size(table)?.map_or(f64::INFINITY, |size| size.cost()),
            })
        };
        terms.iter().map(cost).collect()
    }
}

struct Planner<'a> {
    table: &'a Reader<'a>,
    costs: Costs,
    /// What may still be spent in indexes.
    budget: f64,
    uses: Vec<Use>,
}

impl Planner<'_> {
    /// A superset of the unchanged rows that match, found at a cost of no more than it is `worth`.
    fn rows(&mut self, tree: &Tree, worth: f64) -> Result<RowSet> {
        match tree {
            Tree::Any(terms) => {
                let sets = terms.iter().map(|term| self.rows(term, worth)).collect::<Result<Vec<_>>>()?;
                Ok(sets.iter().flat_map(RowSet::ranges).cloned().collect())
            }
            Tree::All(terms) => {
                let mut terms: Vec<_> = Tree::costs(terms, self.table)?.into_iter().zip(terms).collect();
                terms.sort_by(|a, b| a.0.total_cmp(&b.0));
                terms.into_iter().try_fold(RowSet::from(0..u64::MAX), |rows, (_, term)| {
                    Ok(rows.intersection(&self.rows(term, worth.min(self.costs.fetch(&rows) / 2.0))?))
                })
            }
            Tree::Test(listed, lookup) => {
                let Some((kind, rows)) = self.test(&**lookup, worth.min(self.budget))? else {
                    return Ok((0..u64::MAX).into());
                };
                self.uses.push(Use { column: listed.column.clone(), kind, rows: rows.count() });
                Ok(rows)
            }
        }
    }

    fn test(&mut self, lookup: &dyn Lookup, worth: f64) -> Result<Option<(Kind, RowSet)>> {
        let size = lookup.size(self.table)?.filter(|size| size.cost() <= worth);
        let bounds_cost = costs::of_bounds(lookup.blocks());
        let mut bounded = None;
        if bounds_cost <= worth && size.is_none_or(|size| size.entries > BLOCK_ROWS) {
            self.budget -= bounds_cost;
            bounded = Some((Kind::MinMax, lookup.by_bounds()));
        }
        // Where the matches lie together, testing their blocks is quicker than listing them.
        match size
            .filter(|size| bounded.as_ref().is_none_or(|(_, rows)| self.costs.fetch(rows) > size.cost()))
        {
            Some(size) => {
                self.budget -= size.cost();
                Ok(Some((Kind::Sorted, lookup.by_entries(self.table)?)))
            }
            None => Ok(bounded),
        }
    }
}

impl Plan {
    fn scan() -> Self {
        Self { candidates: Candidates::every_row(), tested: None, uses: Vec::new(), changed: 0 }
    }
}

/// The plan for the first `limit` matches in `range`. It holds until the file changes.
pub(crate) fn plan(table: &Reader, logic: &Logic, range: RowRange, limit: u64) -> Result<Plan> {
    let indexes = catalog(table)?;
    for listed in indexes.iter() {
        if let Err(fault) = &listed.index {
            warn(&listed.column, "is not used until reindex()", fault)?;
        }
    }
    let Some(tree) = Tree::new(logic, &indexes) else { return Ok(Plan::scan()) };
    or_fault(plan_with(table, &tree, range, limit))?.or_else(|fault| {
        let columns = columns(&tree).join(" or ");
        warn(&columns, "is not used until reindex()", &fault).map(|()| Plan::scan())
    })
}

/// The matches in `range` that an index counts alone, and a plan for just the other rows. `None` unless the
/// condition tests one column, whose index is quicker than a scan. A plan reports any damage.
pub(crate) fn count(
    table: &Reader,
    logic: &Logic,
    range: RowRange,
    limit: u64,
) -> Result<Option<(u64, Plan)>> {
    let indexes = catalog(table)?;
    let Some(Tree::Test(listed, lookup)) = Tree::new(logic, &indexes) else { return Ok(None) };
    let length = table_rows(table)?;
    let span = RowSet::from(range.start..range.stop.min(length));
    if !repays_check(&[listed], &span, length) {
        return Ok(None);
    }
    let most_pages = costs_of(table, listed)?.pages_to_count(&span, limit);
    let counted = listed.changed(table).and_then(|changed| lookup.count(table, changed, range, most_pages));
    Ok(or_fault(counted)?.ok().flatten().map(|(count, others)| {
        (count, Plan { candidates: Candidates::Ranges(others.ranges().into()), ..Plan::scan() })
    }))
}

fn costs_of(table: &Reader, listed: &Listed) -> Result<Costs> {
    let dataset = listed.index.as_ref().map_or_else(|_| table.dataset(), |index| index.dataset(table))?;
    Ok(Costs::new(&dataset))
}

/// The check of an index reads all of its column, which a query of a small part must not pay for.
fn repays_check(indexes: &[&Listed], span: &RowSet, length: u64) -> bool {
    span.count() >= length / 2 || !indexes.iter().any(|listed| listed.needs_check())
}

fn plan_with(table: &Reader, tree: &Tree, range: RowRange, limit: u64) -> Result<Plan> {
    let indexes = tree.indexes();
    let costs = match indexes.first() {
        Some(listed) => costs_of(table, listed)?,
        // No row can match.
        None => {
            return Ok(Plan { candidates: Candidates::Ranges([].into()), tested: Some(0), ..Plan::scan() });
        }
    };
    let length = table_rows(table)?;
    let span = RowSet::from(range.start..range.stop.min(length));
    if !repays_check(&indexes, &span, length) {
        return Ok(Plan::scan());
    }
    let budget = costs.budget(&span, limit);
    let mut planner = Planner { table, costs, budget, uses: Vec::new() };
    let found = planner.rows(tree, budget)?.intersection(&span);
    if costs.prefers_scan(&found, &span) {
        return Ok(Plan::scan());
    }
    let mut rows = found.clone();
    for listed in
        indexes.into_iter().filter(|listed| planner.uses.iter().any(|used| used.column == listed.column))
    {
        rows = rows.union(&listed.changed(table)?.intersection(&span));
    }
    let changed = rows.count() - found.count();
    let candidates = costs.candidates(rows, budget);
    let tested = match &candidates {
        Candidates::Rows(rows) => rows.iter().filter(|&&row| range.contains(row)).count() as u64,
        Candidates::Ranges(ranges) => ranges.iter().map(|rows| range.within(rows.clone()).len()).sum(),
    };
    Ok(Plan { candidates, tested: Some(tested), uses: planner.uses, changed })
}

fn columns(tree: &Tree) -> Vec<String> {
    let mut columns: Vec<_> = tree.indexes().into_iter().map(|listed| listed.column.clone()).collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

/// The columns whose indexes can narrow a condition, whether or not that pays.
pub(crate) fn usable_indexes(table: &Reader, logic: &Logic) -> Result<Vec<String>> {
    let indexes = catalog(table)?;
    let mut usable = Tree::new(logic, &indexes).map_or_else(Vec::new, |tree| columns(&tree));
    usable.retain(|column| !indexes.iter().any(|listed| listed.column == *column && listed.is_automatic()));
    Ok(usable)
}
