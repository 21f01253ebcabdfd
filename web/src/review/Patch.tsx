import { useMemo, useState } from "react";
import { Decoration, Diff, getChangeKey, Hunk, parseDiff } from "react-diff-view";
import type { ChangeData, GutterOptions, HunkData } from "react-diff-view";
import "react-diff-view/style/index.css";
import { plural } from "../lib/format";
import type { Comment, Comments } from "./comments";
import { highlight } from "./highlight";
import { LineComment } from "./LineComment";
import "./patch.css";

export const FIRST_LINES = 400;
const MORE_LINES = 2000;

/** The hunks, cut off after `limit` lines, and how many lines that leaves out. */
function firstLines(all: HunkData[], limit: number): { hunks: HunkData[]; hidden: number } {
  const hunks = [];
  let seen = 0;
  for (const hunk of all) {
    if (seen < limit) hunks.push({ ...hunk, changes: hunk.changes.slice(0, limit - seen) });
    seen += hunk.changes.length;
  }
  return { hunks, hidden: Math.max(0, seen - limit) };
}

function blankComment(path: string, change: ChangeData): Comment {
  const line = change.type === "normal" ? change.newLineNumber : change.lineNumber;
  return { path, key: getChangeKey(change), line, removed: change.type === "delete", code: change.content, text: "" };
}

export function Patch({ path, patch, comments }: { path: string; patch: string; comments?: Comments }) {
  const [limit, setLimit] = useState(FIRST_LINES);
  const [editing, setEditing] = useState<Comment>();
  // A file that became a link, or the reverse, comes as a deletion and an addition.
  const parsed = useMemo(() => (patch ? parseDiff(patch).flatMap((file) => file.hunks) : []), [patch]);
  const { hunks, hidden } = useMemo(() => firstLines(parsed, limit), [parsed, limit]);
  const tokens = useMemo(() => highlight(path, hunks), [path, hunks]);
  const modes = /^old mode (\d+)\nnew mode (\d+)$/m.exec(patch);

  const saved = comments?.all.filter((comment) => comment.path === path) ?? [];
  const widgets = Object.fromEntries(
    [...saved, ...(editing ? [editing] : [])].map((comment) => [
      comment.key,
      comments && (
        <LineComment comment={comment} editing={comment === editing} onEdit={setEditing} onSave={comments.put} />
      ),
    ]),
  );
  const gutter = ({ change, side, renderDefault }: GutterOptions) => {
    if (!comments || side !== (change.type === "delete" ? "old" : "new")) return renderDefault();
    const blank = blankComment(path, change);
    return (
      <button
        type="button"
        aria-label={`Comment on ${blank.removed ? "removed " : ""}line ${blank.line}`}
        onClick={() => setEditing(saved.find(({ key }) => key === blank.key) ?? blank)}
      >
        {renderDefault()}
      </button>
    );
  };

  return (
    <>
      {modes && <p className="px-3 py-2 text-soft">{`The mode changed from ${modes[1]} to ${modes[2]}.`}</p>}
      {hunks.length === 0 && !modes && <p className="px-3 py-2 text-soft">No line changed.</p>}
      <Diff viewType="unified" diffType="modify" hunks={hunks} tokens={tokens} widgets={widgets} renderGutter={gutter}>
        {(shown) =>
          shown.flatMap((hunk) => [
            <Decoration key={`before ${hunk.content}`}>{hunk.content}</Decoration>,
            <Hunk key={hunk.content} hunk={hunk} />,
          ])
        }
      </Diff>
      {hidden > 0 && (
        <button
          type="button"
          onClick={() => setLimit(limit + MORE_LINES)}
          className="w-full border-t bg-panel py-2 font-medium text-accent"
        >
          Show more ({plural(hidden, "line")} left)
        </button>
      )}
    </>
  );
}
