import type { Check } from "../api/client";
import { Badge } from "../ui/Badge";
import { Disclosure } from "../ui/Disclosure";
import { Few } from "../ui/Few";
import { StateIcon } from "../ui/StateIcon";

/** A check, item by item, failures first. */
export function CheckReport({ check: { name, verdict, items } }: { check: Check }) {
  const title = (
    <>
      <StateIcon state={verdict} />
      <span className="min-w-0 wrap-anywhere text-ink">{name}</span>
    </>
  );
  if (verdict === "verified_nothing") {
    return (
      <div className="flex min-h-6 items-center gap-1.5 pl-5 text-xs font-medium">
        {title}
        <Badge tone="warn">Verified nothing</Badge>
      </div>
    );
  }
  const label = (
    <>
      {title}
      <span className="shrink-0 font-normal">{`${items.filter(({ ok }) => ok).length} of ${items.length} passed`}</span>
    </>
  );
  return (
    <Disclosure label={label} initiallyOpen={verdict === "failed"}>
      <Few items={items.toSorted((a, b) => Number(a.ok) - Number(b.ok))}>
        {({ what, ok, note }) => (
          <span className="flex gap-1.5 pl-10 text-xs">
            <StateIcon state={ok ? "passed" : "failed"} className="mt-px" />
            <span className="min-w-0 wrap-anywhere whitespace-pre-wrap">
              {what} <span className="text-soft">{note}</span>
            </span>
          </span>
        )}
      </Few>
    </Disclosure>
  );
}
