import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, type FileDiff, type Run } from "../api/client";
import { takesFeedback } from "../lib/states";
import { useSet } from "../lib/useSet";
import { Problem } from "../ui/Notice";
import { VirtualList, type Reveal } from "../ui/VirtualList";
import type { Comments } from "./comments";
import { Evidence } from "./Evidence";
import { FileCard, heightOf } from "./FileCard";
import { FileList } from "./FileList";

const keyOf = (file: FileDiff) => file.path;

/** The run's change beside the evidence for it. */
export default function ReviewView({ run, comments }: { run: Run; comments: Comments }) {
  const [scroller, setScroller] = useState<HTMLElement | null>(null);
  const [reveal, setReveal] = useState<Reveal>();
  const [folded, fold] = useSet();
  const { data, error, dataUpdatedAt } = useQuery({
    queryKey: ["review", run.id, run.state, run.stepsPassed, run.stepsFailed],
    queryFn: ({ signal }) => api.review({ run: run.id }, { signal }),
    placeholderData: keepPreviousData,
    // A change is never judged from an old copy, and comparing thousands of files takes longer than drawing them.
    gcTime: 0,
    structuralSharing: false,
  });
  if (!data)
    return <div className="p-4 text-soft md:px-6">{error ? <Problem error={error} /> : "Reading the change…"}</div>;

  return (
    <div ref={setScroller} role="region" aria-label="Change" tabIndex={0} className="h-full overflow-y-auto">
      <div className="grid min-h-full items-start @4xl:grid-cols-[minmax(0,1fr)_20rem]">
        <aside
          aria-label="Evidence"
          className="flex min-w-0 flex-col gap-5 p-4 @max-4xl:border-b @4xl:sticky @4xl:top-0 @4xl:order-last @4xl:max-h-[calc(100dvh-7.5rem)] @4xl:overflow-y-auto @4xl:pl-1"
        >
          <Evidence run={run} review={data} />
          {data.files.length > 0 && (
            <FileList files={data.files} onPick={(key) => setReveal({ key, align: "start" })} />
          )}
        </aside>
        <div className="min-w-0 p-2 md:p-4 md:pl-6">
          {data.files.length === 0 && <p className="py-16 text-center text-soft">This run has changed no file.</p>}
          <VirtualList
            items={data.files}
            scroller={scroller}
            keyOf={keyOf}
            heightOf={heightOf}
            overscan={2}
            reveal={reveal}
          >
            {(file) => (
              <FileCard
                run={run.id}
                version={dataUpdatedAt}
                file={file}
                open={!folded.has(file.path)}
                onToggle={(open) => fold(file.path, !open)}
                comments={takesFeedback(run) ? comments : undefined}
              />
            )}
          </VirtualList>
        </div>
      </div>
    </div>
  );
}
