import { useCallback, useState } from "react";

/** A set of names, such as the rows that are open, and a function that puts one in or takes it out. */
export function useSet(): [ReadonlySet<string>, (name: string, present: boolean) => void] {
  const [names, setNames] = useState<ReadonlySet<string>>(new Set());
  const put = useCallback((name: string, present: boolean) => {
    setNames((old) => new Set(present ? [...old, name] : [...old].filter((other) => other !== name)));
  }, []);
  return [names, put];
}
