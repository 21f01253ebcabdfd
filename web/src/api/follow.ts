import { useSyncExternalStore } from "react";

const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 2000;

/** Runs `read` again whenever it ends or fails, until the returned function is called. */
export function follow(read: (signal: AbortSignal) => Promise<void>, onError: (error: unknown) => void): () => void {
  const stop = new AbortController();
  let timer: number | undefined;
  const attempt = async (pause: number) => {
    const began = Date.now();
    try {
      await read(stop.signal);
    } catch (error) {
      if (!stop.signal.aborted) onError(error);
    }
    if (stop.signal.aborted) return;
    const next = Date.now() - began > LONGEST_PAUSE_MS ? FIRST_PAUSE_MS : pause;
    timer = window.setTimeout(() => void attempt(Math.min(2 * next, LONGEST_PAUSE_MS)), next);
  };
  void attempt(FIRST_PAUSE_MS);
  return () => {
    stop.abort();
    clearTimeout(timer);
  };
}

function onVisibilityChange(notify: () => void) {
  document.addEventListener("visibilitychange", notify);
  return () => document.removeEventListener("visibilitychange", notify);
}

/** A browser gives all the board's tabs six connections in all, so only a tab in view may hold streams open. */
export function useInView(): boolean {
  return useSyncExternalStore(onVisibilityChange, () => !document.hidden);
}
