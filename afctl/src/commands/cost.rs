//! `afctl cost`

use af_proto::{CostReply, CostRequest, CostRow};
use serde_json::{Value, json};

use crate::{
    Context,
    args::time,
    daemon::Api,
    error::{Cannot, Error, Exit, Result},
    human::{table, text, units},
    json,
};

/// Add up what runs have cost, failed attempts included
///
/// What was charged by the token is kept apart from the list price of what a subscription covered. Attempts with no
/// known price are counted, and are in neither sum.
#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 7d, 18:00 or 2026-08-23; by default, all time
    #[arg(long, value_name = "TIME", value_parser = time::past)]
    since: Option<f64>,
    /// What to group by; several may be given, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "day")]
    #[arg(value_parser = ["day", "workspace", "workflow", "agent", "model"])]
    by: Vec<String>,
    /// How to print it
    #[arg(long, default_value = "table", value_parser = ["table", "json", "csv"])]
    format: String,
    /// The same as --format csv
    #[arg(long, conflicts_with = "format")]
    csv: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let wants_csv = args.csv || args.format == "csv";
    if wants_csv && cx.ui.json {
        return Err(Error::usage("choose either CSV or --json"));
    }
    let spent = cx.daemon.call(Api::cost, CostRequest { since_ms: args.since, by: args.by.clone() })?;
    if wants_csv {
        cx.ui.raw(&csv(&args.by, &spent.rows).cannot("write CSV")?)?;
        return Ok(Exit::Ok);
    }
    let report = json!({
        "ok": true,
        "since": json::time(args.since),
        "by": args.by,
        "rows": spent.rows.iter().map(|row| fields(&args.by, row)).collect::<Vec<_>>(),
        "total": fields(&[], &spent.total.clone().unwrap_or_default()),
    });
    crate::ui::Ui { json: cx.ui.json || args.format == "json" }.show(&report, || ledger(&args.by, &spent))?;
    Ok(Exit::Ok)
}

/// A row with its keys by name.
pub fn fields(by: &[String], row: &CostRow) -> Value {
    let figures = json!({
        "attempts": row.attempts,
        "tokens": row.tokens,
        "metered_usd": row.metered_usd,
        "subscription_usd": row.subscription_usd,
        "unpriced_attempts": row.unpriced_attempts,
    });
    json::merged(by.iter().zip(&row.keys).map(|(name, key)| (name.clone(), json!(key))).collect(), figures)
}

pub fn sentence(row: &CostRow) -> String {
    let part = |usd: Option<f64>, what| usd.map(|usd| format!("{} {what}", units::dollars(usd))).unwrap_or_default();
    let unpriced = match row.unpriced_attempts {
        0 => String::new(),
        attempts => format!("{} of unknown cost", units::count(attempts as usize, "attempt")),
    };
    units::joined([
        &part(row.metered_usd, "metered"),
        &part(row.subscription_usd, "at list price on a subscription"),
        &unpriced,
    ])
}

fn ledger(by: &[String], spent: &CostReply) -> String {
    if spent.rows.is_empty() {
        return "No agent has worked in that time.".into();
    }
    let cells = |keys: Vec<String>, row: &CostRow| {
        let usd = |usd: Option<f64>| usd.map_or_else(|| text::dim("-"), units::dollars);
        let unpriced = if row.unpriced_attempts > 0 { row.unpriced_attempts.to_string() } else { text::dim("-") };
        let figures = [
            row.attempts.to_string(),
            units::tokens(row.tokens),
            usd(row.metered_usd),
            usd(row.subscription_usd),
            unpriced,
        ];
        keys.into_iter().chain(figures).collect()
    };
    let key = |key: &String| if key.is_empty() { text::dim("none") } else { text::line(key) };
    let rows = spent.rows.iter().map(|row| cells(row.keys.iter().map(key).collect(), row));
    let mut label = vec![text::bold("total")];
    label.resize(by.len(), String::new());
    let total = spent.total.iter().map(|total| cells(label.clone(), total));
    let figures = [">attempts", ">tokens", ">metered", ">subscription (list price)", ">attempts of unknown cost"];
    table::columns(&by.iter().map(String::as_str).chain(figures).collect::<Vec<_>>(), rows.chain(total))
}

fn csv(by: &[String], rows: &[CostRow]) -> csv::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(&mut bytes);
    writer.serialize((by, ["attempts", "tokens", "metered_usd", "subscription_usd", "unpriced_attempts"]))?;
    for row in rows {
        let keys: Vec<_> = row.keys.iter().map(|key| inert(key)).collect();
        writer.serialize((
            keys,
            row.attempts,
            row.tokens,
            row.metered_usd,
            row.subscription_usd,
            row.unpriced_attempts,
        ))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(bytes)
}

/// A cell that a spreadsheet shows as text, and does not run as a formula.
fn inert(cell: &str) -> String {
    let cell = text::line(cell);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{cell}") } else { cell }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_csv_holds_no_formula_and_no_made_up_zero() {
        let keys = vec!["=HYPERLINK(\"x\",1)".into(), "\t@a\x1b[2J".into()];
        let row = CostRow {
            keys,
            attempts: 2,
            tokens: 9,
            metered_usd: Some(0.5),
            subscription_usd: None,
            unpriced_attempts: 1,
        };
        let written = String::from_utf8(csv(&["workflow".into(), "model".into()], &[row]).unwrap()).unwrap();
        let expected = "workflow,model,attempts,tokens,metered_usd,subscription_usd,unpriced_attempts\n\
                        \"'=HYPERLINK(\"\"x\"\",1)\",' @a,2,9,0.5,,1\n";
        assert_eq!(written, expected);
    }
}
