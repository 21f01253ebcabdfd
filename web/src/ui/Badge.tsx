import clsx from "clsx";
import type { ReactNode } from "react";
import { TONES, type Tone } from "../lib/states";

export function Badge({ tone = "soft", title, children }: { tone?: Tone; title?: string; children: ReactNode }) {
  return (
    <span
      title={title}
      className={clsx(
        "inline-flex h-5 shrink-0 items-center gap-1 rounded-full bg-current/10 px-2 text-xs font-medium whitespace-nowrap",
        TONES[tone],
      )}
    >
      {children}
    </span>
  );
}
