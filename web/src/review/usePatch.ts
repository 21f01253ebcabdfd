import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api } from "../api/client";

/** Requests that come this close together share a call. */
const BATCH_MS = 10;

interface Batch {
  run: string;
  wanted: Map<string, AbortSignal>;
  patches: Promise<Map<string, string>>;
}

let gathering: Batch | undefined;

async function fetchPatches(run: string, wanted: Batch["wanted"]): Batch["patches"] {
  await new Promise((resolve) => setTimeout(resolve, BATCH_MS));
  if (gathering?.wanted === wanted) gathering = undefined;
  const patches = new Map<string, string>();
  // Files that have scrolled out of view again are dropped. No paths at all would ask for every file.
  const paths = [...wanted].flatMap(([path, signal]) => (signal.aborted ? [] : path));
  if (paths.length === 0) return patches;
  for await (const { files } of api.diff({ run, paths })) {
    for (const { path, patch } of files) patches.set(path, new TextDecoder().decode(patch));
  }
  return patches;
}

/** One file's patch. It is read again when `version` changes. */
export function usePatch(run: string, path: string, version: number) {
  return useQuery({
    queryKey: ["patch", run, path, version],
    queryFn: async ({ signal }) => {
      if (gathering?.run !== run) {
        const wanted = new Map<string, AbortSignal>();
        gathering = { run, wanted, patches: fetchPatches(run, wanted) };
      }
      gathering.wanted.set(path, signal);
      return (await gathering.patches).get(path) ?? "";
    },
    staleTime: Infinity,
    placeholderData: keepPreviousData,
  });
}
