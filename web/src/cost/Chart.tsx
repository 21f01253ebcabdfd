import clsx from "clsx";
import type { CostRow } from "../api/client";
import { seriesColour } from "../lib/colours";
import { compact, dollars } from "../lib/format";

/** Money spent and the list price of what a subscription covered are never added up. */
export const MEASURES = {
  metered: { label: "Metered spend", of: (row: CostRow) => row.meteredUsd ?? 0, show: dollars },
  subscription: { label: "Subscription, at list price", of: (row: CostRow) => row.subscriptionUsd ?? 0, show: dollars },
  tokens: { label: "Tokens", of: (row: CostRow) => Number(row.tokens), show: compact },
};
export type Measure = keyof typeof MEASURES;

const LABELLED_DAYS = 5;

/** The next round number, so that the grid's labels are round too. */
function ceiling(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 1.4, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

const dayName = (day: string) =>
  new Date(`${day}T12:00`).toLocaleDateString(undefined, { month: "short", day: "numeric" });

interface Props {
  days: string[];
  /** By day and agent. */
  rows: CostRow[];
  agents: string[];
  measure: Measure;
}

/** A bar a day, stacked by agent. */
export function Chart({ days, rows, agents, measure }: Props) {
  const { label, of, show } = MEASURES[measure];
  const bars = days.map((day) => {
    const parts = rows
      .filter((row) => row.keys[0] === day && of(row) > 0)
      .map((row) => ({ agent: row.keys[1] ?? "", value: of(row) }));
    parts.sort((a, b) => agents.indexOf(a.agent) - agents.indexOf(b.agent));
    return { day, parts, sum: parts.reduce((sum, { value }) => sum + value, 0) };
  });
  const highest = Math.max(...bars.map(({ sum }) => sum));
  if (highest === 0)
    return <p className="rounded-lg border py-24 text-center text-soft">Nothing recorded in this period.</p>;
  const top = ceiling(highest);
  const every = Math.ceil(days.length / LABELLED_DAYS);

  return (
    <figure
      aria-label={`${label} by day and agent`}
      className="rounded-lg border pt-6 pr-6 pb-9 pl-16 text-[11px] text-soft"
    >
      <div className="relative flex h-60">
        {[0, 0.5, 1].map((at) => (
          <div key={at} className="absolute inset-x-0 border-t" style={{ bottom: `${100 * at}%` }}>
            <span className="absolute right-full -translate-y-1/2 pr-2 tabular-nums">{show(at * top)}</span>
          </div>
        ))}
        {bars.map(({ day, parts }, index) => {
          const text = [dayName(day), ...parts.map(({ agent, value }) => `${agent} ${show(value)}`)].join("\n");
          return (
            <div
              key={day}
              role="img"
              aria-label={text}
              title={text}
              className="relative flex min-w-0 flex-1 flex-col-reverse items-center hover:bg-ink/5"
            >
              {parts.map(({ agent, value }) => (
                <div
                  key={agent}
                  className={clsx("min-h-px w-3/4 max-w-12 bg-current opacity-85", seriesColour(agents.indexOf(agent)))}
                  style={{ height: `${(100 * value) / top}%` }}
                />
              ))}
              {(days.length - 1 - index) % every === 0 && (
                <span className="absolute top-full pt-1 whitespace-nowrap">{dayName(day)}</span>
              )}
            </div>
          );
        })}
      </div>
    </figure>
  );
}
