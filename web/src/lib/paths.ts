/** The place of a run, or of one of its views, after the `#`. */
export function runPath(run: string, view?: string): string {
  return view ? `/runs/${run}/${view}` : `/runs/${run}`;
}

export function stepPath(run: string, step: string): string {
  // The router decodes the path once before the step is decoded.
  return runPath(run, `steps/${encodeURIComponent(step).replaceAll("%25", "%2525")}`);
}
