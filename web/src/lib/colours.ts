const SERIES = ["text-accent", "text-teal", "text-plum", "text-busy", "text-warn", "text-good"];

/** A text colour that tells the agent at `index` from its neighbours. */
export function seriesColour(index: number): string {
  return SERIES[index % SERIES.length] ?? "";
}
