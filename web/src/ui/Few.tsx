import { useState, type ReactNode } from "react";

const FIRST = 12;
const MORE = 200;

/** A list that shows its first few items, and more on request. */
export function Few<T>({ items, children }: { items: T[]; children: (item: T) => ReactNode }) {
  const [shown, setShown] = useState(FIRST);
  return (
    <ul className="flex flex-col gap-1">
      {items.slice(0, shown).map((item, index) => (
        <li key={index}>{children(item)}</li>
      ))}
      {items.length > shown && (
        <li>
          <button type="button" className="link text-xs" onClick={() => setShown(shown + MORE)}>
            Show more ({(items.length - shown).toLocaleString("en")} left)
          </button>
        </li>
      )}
    </ul>
  );
}
