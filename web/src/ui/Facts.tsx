import clsx from "clsx";
import { Children, type ReactNode } from "react";

/** A line of small facts with dots between them. Absent ones are left out. */
export function Facts({ className, children }: { className?: string; children: ReactNode }) {
  const facts = Children.toArray(children).filter(Boolean);
  return (
    <div className={clsx("min-w-0 text-xs text-soft", className)}>
      {facts.flatMap((fact, index) => (index ? [" · ", fact] : fact))}
    </div>
  );
}
