import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, type CostRow } from "../api/client";
import { seriesColour } from "../lib/colours";
import { compact, dollars, plural } from "../lib/format";
import { BackLink } from "../ui/BackLink";
import { Notice, Problem } from "../ui/Notice";
import { Chart, MEASURES, type Measure } from "./Chart";

const SPANS = [7, 30, 90];

/** The start of each of the last `count` local days, oldest first. */
function lastDays(count: number): Date[] {
  const now = new Date();
  return Array.from(
    { length: count },
    (_, index) => new Date(now.getFullYear(), now.getMonth(), now.getDate() + index + 1 - count),
  );
}

async function load(span: number) {
  const days = lastDays(span);
  const sinceMs = days[0]?.getTime();
  const [daily, agents] = await Promise.all([
    api.cost({ sinceMs, by: ["day", "agent"] }),
    api.cost({ sinceMs, by: ["agent"] }),
  ]);
  // Sweden writes dates as the daemon does. The daemon's days are added in case its time zone is not the browser's.
  const names = [...days.map((day) => day.toLocaleDateString("sv")), ...daily.rows.map(({ keys }) => keys[0] ?? "")];
  return { days: [...new Set(names)].sort(), daily: daily.rows, agents: agents.rows, total: agents.total };
}

const price = (usd?: number) => (usd === undefined ? "–" : dollars(usd));
const count = (tokens: bigint) => (tokens ? compact(tokens) : "–");

export default function CostPage() {
  const [span, setSpan] = useState(30);
  const [chosen, setMeasure] = useState<Measure>();
  const { data, error } = useQuery({
    queryKey: ["cost", span],
    queryFn: () => load(span),
    placeholderData: keepPreviousData,
  });
  const total = data?.total;
  const names = Object.keys(MEASURES) as Measure[];
  const measure = chosen ?? names.find((name) => total && MEASURES[name].of(total) > 0) ?? "metered";

  return (
    <>
      <header className="flex h-12 shrink-0 items-center gap-1 border-b px-4 md:px-6">
        <BackLink />
        <h1 className="mr-auto text-base font-semibold tracking-tight">Cost</h1>
        <select
          aria-label="Period"
          value={span}
          onChange={(event) => setSpan(Number(event.target.value))}
          className="field h-7 w-auto py-0"
        >
          {SPANS.map((days) => (
            <option key={days} value={days}>
              Last {days} days
            </option>
          ))}
        </select>
      </header>
      <div className="overflow-y-auto">
        <div className="mx-auto flex max-w-5xl flex-col gap-4 p-4 md:p-6">
          <Problem error={error} />
          {data && total && (
            <>
              <div className="grid grid-cols-3 gap-2 md:gap-3">
                {names.map((name) => (
                  <button
                    key={name}
                    type="button"
                    aria-pressed={name === measure}
                    onClick={() => setMeasure(name)}
                    className="flex flex-col justify-between rounded-lg border p-3 text-left hover:bg-panel aria-pressed:border-accent aria-pressed:bg-accent/5"
                  >
                    <span className="text-xs text-soft">{MEASURES[name].label}</span>
                    <span className="mt-1 text-base font-semibold tracking-tight tabular-nums md:text-2xl">
                      {
                        {
                          metered: price(total.meteredUsd),
                          subscription: price(total.subscriptionUsd),
                          tokens: count(total.tokens),
                        }[name]
                      }
                    </span>
                  </button>
                ))}
              </div>
              {total.unpricedAttempts > 0 && (
                <Notice>{`The dollar figures leave out ${plural(total.unpricedAttempts, "attempt")} with no known price.`}</Notice>
              )}
              <Chart
                days={data.days}
                rows={data.daily}
                agents={data.agents.map(({ keys }) => keys[0] ?? "")}
                measure={measure}
              />
              <Agents rows={data.agents} />
            </>
          )}
        </div>
      </div>
    </>
  );
}

function Agents({ rows }: { rows: CostRow[] }) {
  return (
    <table className="w-full text-right tabular-nums [&_:is(th,td)]:py-2 [&_:is(th,td):first-child]:text-left [&_tr]:border-b">
      <thead className="text-xs text-soft [&_th]:font-medium">
        <tr>
          <th>Agent</th>
          <th className="max-md:hidden">Attempts</th>
          <th>Metered</th>
          <th>Subscription</th>
          <th>Tokens</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={row.keys[0]}>
            <td className="wrap-anywhere">
              <span className={`mr-2 inline-block size-2 rounded-xs bg-current ${seriesColour(index)}`} />
              {row.keys[0]}
            </td>
            <td className="max-md:hidden">{row.attempts}</td>
            <td>{price(row.meteredUsd)}</td>
            <td>{price(row.subscriptionUsd)}</td>
            <td>{count(row.tokens)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
