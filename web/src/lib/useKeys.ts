import { useEffect } from "react";
import { tinykeys } from "tinykeys";

/** Binds keys, except while a person types or a dialog is open. */
export function useKeys(actions: Record<string, (() => void) | undefined>) {
  useEffect(() => {
    const guarded = (action?: () => void) => (event: KeyboardEvent) => {
      const busy = event.target instanceof Element && event.target.closest("input, textarea, select, [role=dialog]");
      if (busy || !action) return;
      event.preventDefault();
      action();
    };
    return tinykeys(window, Object.fromEntries(Object.entries(actions).map(([key, action]) => [key, guarded(action)])));
  });
}
