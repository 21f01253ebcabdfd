import { ChevronRight } from "lucide-react";
import type { FileDiff } from "../api/client";
import { words } from "../lib/format";
import { Badge } from "../ui/Badge";
import { Problem } from "../ui/Notice";
import type { Comments } from "./comments";
import { LineCounts } from "./FileList";
import { FIRST_LINES, Patch } from "./Patch";
import { usePatch } from "./usePatch";

const LINE_PX = 20;
const FRAME_PX = 50;

function bodyHeight({ added, removed, status }: FileDiff): number {
  const context = status === "modified" ? 7 : 1;
  return LINE_PX * Math.min(added + removed + context, FIRST_LINES);
}

/** A guess, until the file has been drawn. */
export function heightOf(file: FileDiff): number {
  return FRAME_PX + bodyHeight(file);
}

interface Source {
  run: string;
  version: number;
  file: FileDiff;
  /** Absent when the run takes no comments. */
  comments?: Comments;
}

export function FileCard({ open, onToggle, ...source }: Source & { open: boolean; onToggle: (open: boolean) => void }) {
  const { file } = source;
  return (
    <div className="pb-3">
      <section aria-label={file.path} className="overflow-clip rounded-lg border">
        <button
          type="button"
          aria-expanded={open}
          onClick={() => onToggle(!open)}
          className="sticky top-0 z-10 flex min-h-9 w-full items-center gap-2 bg-panel px-2.5 text-left shadow-[0_1px_var(--color-line)]"
        >
          <ChevronRight className={open ? "rotate-90 text-soft" : "text-soft"} />
          <span className="min-w-0 font-mono text-code font-medium wrap-anywhere">
            {file.oldPath && <span className="text-soft">{file.oldPath} → </span>}
            {file.path}
          </span>
          {file.status !== "modified" && <Badge>{words(file.status)}</Badge>}
          <LineCounts added={file.added} removed={file.removed} />
        </button>
        {open && (file.binary ? <p className="px-3 py-2 text-soft">A binary file.</p> : <Body {...source} />)}
      </section>
    </div>
  );
}

function Body({ run, version, file, comments }: Source) {
  const { data, error } = usePatch(run, file.path, version);
  if (error) return <Problem error={error} />;
  if (data === undefined) return <div style={{ height: bodyHeight(file) }} />;
  return <Patch path={file.path} patch={data} comments={comments} />;
}
