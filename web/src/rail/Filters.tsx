import { ListFilter, Search } from "lucide-react";
import { useRef, useState } from "react";
import { useWorkflows } from "../api/queries";
import type { Filter } from "../api/useRuns";
import { words } from "../lib/format";
import { RUN_STATES } from "../lib/states";
import { useKeys } from "../lib/useKeys";
import { Button } from "../ui/Button";

interface Props {
  filter: Filter;
  onChange: (filter: Filter) => void;
}

export function Filters({ filter, onChange }: Props) {
  const [open, setOpen] = useState(false);
  const search = useRef<HTMLInputElement>(null);
  const focus = () => search.current?.select();
  // Many layouts need Shift for a slash.
  useKeys({ "/": focus, "Shift+/": focus });
  // A filter that is out of sight would hide runs for no visible reason.
  const toggle = () => {
    if (open) onChange({ ...filter, workspace: "", workflow: "", state: "" });
    setOpen(!open);
  };
  return (
    <div className="flex flex-col gap-1.5 border-b px-3 pb-2.5">
      <div className="relative flex gap-1.5">
        <Search className="pointer-events-none absolute top-[7px] left-2 text-soft" />
        <input
          ref={search}
          type="search"
          aria-label="Search runs"
          placeholder="Search runs"
          onChange={(event) => onChange({ ...filter, search: event.target.value.trim() })}
          onKeyDown={(event) => ["Enter", "Escape"].includes(event.key) && event.currentTarget.blur()}
          className="field h-7 border-line pl-7"
        />
        <Button
          look={open ? "plain" : "quiet"}
          icon={ListFilter}
          title="Filters"
          aria-expanded={open}
          onClick={toggle}
        />
      </div>
      {open && <Choices filter={filter} onChange={onChange} />}
    </div>
  );
}

function Choices({ filter, onChange }: Props) {
  const { data } = useWorkflows();
  const choices = [
    ["workspace", data?.workspaces ?? []],
    ["workflow", data?.workflows.map(({ name }) => name) ?? []],
    ["state", Object.keys(RUN_STATES)],
  ] as const;
  return (
    <div className="flex gap-1.5">
      {choices.map(([key, options]) => (
        <select
          key={key}
          aria-label={`Filter by ${key}`}
          value={filter[key]}
          onChange={(event) => onChange({ ...filter, [key]: event.target.value })}
          className="field h-7 border-line px-1 py-0 text-xs"
        >
          <option value="">{words(key)}</option>
          {options.map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      ))}
    </div>
  );
}
