import { useState } from "react";

/** State that survives a reload. Setting it to `undefined` forgets it. */
export function useStored<T>(key: string): [T | undefined, (value: T | undefined) => void] {
  const [value, setValue] = useState<T | undefined>(
    () => (JSON.parse(localStorage.getItem(key) ?? "null") as T | null) ?? undefined,
  );
  const store = (next: T | undefined) => {
    setValue(next);
    if (next === undefined) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(next));
  };
  return [value, store];
}
