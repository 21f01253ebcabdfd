//! Sums over attempts: the cost ledger, and what budgets are measured against.

use jiff::Timestamp;
use rusqlite::{Row, types::Value};

use super::Reader;
use crate::config::Usd;

/// What a budget covers.
pub enum SpendScope<'a> {
    /// A run and all the runs below it.
    Family(&'a str),
    Since(Timestamp),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Spend {
    pub attempts: u32,
    pub tokens: u64,
    pub metered: Option<Usd>,
    pub subscription: Option<Usd>,
    pub unpriced_attempts: u32,
    pub work_ms: u64,
}

/// What the cost ledger can be grouped by.
#[derive(Debug, Clone, Copy)]
pub struct CostKey(&'static str);

impl CostKey {
    pub fn named(name: &str) -> Option<Self> {
        let column = ["workspace", "workflow", "agent", "model"].into_iter().find(|column| *column == name);
        column.or((name == "day").then_some("date(started / 1000000, 'unixepoch', 'localtime')")).map(Self)
    }
}

pub struct CostRow {
    pub keys: Vec<String>,
    pub spend: Spend,
}

const SUMS: &str = "count(*), total(tokens), round(sum(cost) FILTER (WHERE metered), 9),
    round(sum(cost) FILTER (WHERE NOT metered), 9), total(unpriced), total(work_ms)";

impl Reader<'_> {
    pub fn spend(&self, scope: &SpendScope) -> rusqlite::Result<Spend> {
        let (condition, value): (_, Value) = match scope {
            SpendScope::Family(root) => ("root = ?", (*root).to_owned().into()),
            SpendScope::Since(at) => ("started >= ?", at.as_microsecond().into()),
        };
        Ok(self.one(&format!("SELECT {SUMS} FROM attempts WHERE {condition}"), [value], sums)?.unwrap_or_default())
    }

    /// Every attempt by an agent counts, failed ones too. With no keys there is one row.
    pub fn cost(&self, since: Timestamp, by: &[CostKey]) -> rusqlite::Result<Vec<CostRow>> {
        let keys = by.iter().map(|key| format!("coalesce({}, '')", key.0)).collect::<Vec<_>>().join(", ");
        let (columns, grouping) = if by.is_empty() {
            Default::default()
        } else {
            (format!(", {keys}"), format!("GROUP BY {keys} ORDER BY {keys}"))
        };
        let sql = format!("SELECT {SUMS}{columns} FROM attempts WHERE started >= ? AND agent IS NOT NULL {grouping}");
        self.all(&sql, [since.as_microsecond()], |row| {
            let keys = (0..by.len()).map(|key| row.get(6 + key)).collect::<Result<_, _>>()?;
            Ok(CostRow { keys, spend: sums(row)? })
        })
    }
}

fn sums(row: &Row) -> rusqlite::Result<Spend> {
    let whole = |column| row.get::<_, f64>(column).map(|sum| sum as u64);
    let dollars = |column| row.get::<_, Option<f64>>(column).map(|sum| sum.map(Usd));
    Ok(Spend {
        attempts: row.get(0)?,
        tokens: whole(1)?,
        metered: dollars(2)?,
        subscription: dollars(3)?,
        unpriced_attempts: whole(4)? as u32,
        work_ms: whole(5)?,
    })
}
