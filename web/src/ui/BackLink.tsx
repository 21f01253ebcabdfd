import { ArrowLeft } from "lucide-react";
import { Link } from "wouter";

/** On a phone the rail and a page take turns, so each page leads back. */
export function BackLink() {
  return (
    <Link
      href="/"
      aria-label="All runs"
      className="-ml-1.5 grid size-7 shrink-0 place-items-center rounded-md text-soft md:hidden"
    >
      <ArrowLeft className="size-4" />
    </Link>
  );
}
