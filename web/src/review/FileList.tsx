import { useMemo, useState } from "react";
import type { FileDiff } from "../api/client";
import { plural } from "../lib/format";
import { Section } from "../ui/Section";
import { VirtualList } from "../ui/VirtualList";

const SEARCHABLE = 12;
const keyOf = (file: FileDiff) => file.path;
const heightOf = () => 24;

export function LineCounts({ added, removed }: Pick<FileDiff, "added" | "removed">) {
  return (
    <span className="ml-auto flex shrink-0 gap-1.5 text-xs tabular-nums">
      {added > 0 && <span className="text-good">+{added}</span>}
      {removed > 0 && <span className="text-bad">−{removed}</span>}
    </span>
  );
}

export function FileList({ files, onPick }: { files: FileDiff[]; onPick: (path: string) => void }) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [search, setSearch] = useState("");
  const found = useMemo(() => files.filter(({ path }) => path.toLowerCase().includes(search)), [files, search]);
  return (
    <Section title={`${plural(files.length, "file")} changed`}>
      {files.length > SEARCHABLE && (
        <input
          type="search"
          aria-label="Find a file"
          placeholder="Find a file"
          onChange={(event) => setSearch(event.target.value.trim().toLowerCase())}
          className="field h-7"
        />
      )}
      <div ref={setScroller} className="-mx-1.5 max-h-72 min-h-6 overflow-y-auto">
        <VirtualList items={found} scroller={scroller} keyOf={keyOf} heightOf={heightOf}>
          {(file) => (
            <button
              type="button"
              title={file.path}
              onClick={() => onPick(file.path)}
              className="flex h-6 w-full items-center gap-2 rounded px-1.5 text-xs hover:bg-hover"
            >
              <span className="truncate">{file.path}</span>
              <LineCounts added={file.added} removed={file.removed} />
            </button>
          )}
        </VirtualList>
      </div>
    </Section>
  );
}
