import { useEffect, useRef, useState } from "react";
import { api, type Event, type Run, type Step } from "../api/client";

/** The first page is small, so that a long step shows something at once. */
const FIRST_PAGE = 500;
const PAGE = 10_000;

/** A tool call, or what the agent said between calls. */
export type Deed = { key: string } & (
  | { kind: "text"; text: string }
  | { kind: "tool"; tool: string; summary: string; input: string; result?: { ok: boolean; text: string } }
);

export interface Activity {
  output: string;
  deeds: Deed[];
}

/** The fields of the trace's events that are shown here. */
type Line =
  | { type: "attempt_started"; attempt: number }
  | { type: "output" | "agent_text" | "note"; text: string }
  | { type: "tool_call"; call: string; tool: string; summary: string; input: string }
  | { type: "tool_result"; call: string; ok: boolean; text: string };

/** A step's events, sorted by the attempt that they belong to. */
class Log {
  after = 0n;
  private attempt = 0;
  private attempts = new Map<number, Activity>();
  private calls = new Map<string, Deed & { kind: "tool" }>();
  private notes: string[] = [];

  add({ seq, json }: Event) {
    this.after = seq;
    const line = JSON.parse(json) as Line;
    if (line.type === "attempt_started") this.attempt = line.attempt;
    const activity = this.attempts.get(this.attempt) ?? { output: "", deeds: [] };
    this.attempts.set(this.attempt, activity);
    const key = String(seq);
    if (line.type === "output") activity.output += line.text;
    else if (line.type === "note") this.notes.push(line.text);
    else if (line.type === "agent_text") activity.deeds.push({ key, kind: "text", text: line.text });
    else if (line.type === "tool_call") {
      const deed = { key, kind: "tool" as const, ...line };
      activity.deeds.push(deed);
      this.calls.set(line.call, deed);
    } else if (line.type === "tool_result") {
      const deed = this.calls.get(line.call);
      if (deed) deed.result = line;
    }
  }

  snapshot() {
    const copies = [...this.attempts].map(([number, { output, deeds }]): [number, Activity] => [
      number,
      { output, deeds: [...deeds] },
    ]);
    return { attempts: new Map<number, Activity>(copies), notes: [...this.notes] };
  }
}

/** What an open step printed and did. It reads on whenever the run moves. */
export function useActivity(run: Run, step: Step) {
  const [shown, setShown] = useState(() => new Log().snapshot());
  const [error, setError] = useState<unknown>();
  const wake = useRef<() => void>(undefined);

  useEffect(() => {
    const log = new Log();
    const stop = new AbortController();
    let [reading, behind] = [false, false];
    const read = async () => {
      behind = true;
      if (reading) return;
      reading = true;
      try {
        while (behind) {
          behind = false;
          const request = { run: run.id, step: step.id, after: log.after, limit: log.after ? PAGE : FIRST_PAGE };
          const { events } = await api.events(request, { signal: stop.signal });
          setError(undefined);
          if (events.length === 0) continue;
          for (const event of events) log.add(event);
          setShown(log.snapshot());
          behind = true;
        }
      } catch (failure) {
        if (!stop.signal.aborted) setError(failure);
      }
      reading = false;
    };
    wake.current = () => void read();
    return () => stop.abort();
  }, [run.id, step.id]);

  // Output moves the run without changing the step.
  const moved = step.status === "running" ? run : step;
  useEffect(() => wake.current?.(), [moved]);

  return { ...shown, error };
}
