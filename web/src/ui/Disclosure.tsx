import { ChevronRight } from "lucide-react";
import { useState, type ReactNode } from "react";

/** Its content is mounted, and so fetched, only while it is open. */
export function Disclosure({
  label,
  initiallyOpen = false,
  children,
}: {
  label: ReactNode;
  initiallyOpen?: boolean;
  children: ReactNode;
}) {
  const [open, setOpen] = useState(initiallyOpen);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="flex min-h-6 list-none items-center gap-1.5 rounded text-xs font-medium text-soft hover:text-ink">
        <ChevronRight className={open ? "rotate-90" : undefined} />
        {label}
      </summary>
      {open && <div className="mt-1 flex flex-col gap-2">{children}</div>}
    </details>
  );
}
