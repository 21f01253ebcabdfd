import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { api } from "./client";

const FILE_PAGE_BYTES = 256 * 1024;

export function useWorkflows() {
  return useQuery({ queryKey: ["workflows"], queryFn: () => api.workflows({}) });
}

/** A text file of a run's bundle, a page at a time. It is read again when `version` changes. */
export function useFile(run: string, path: string, version?: number) {
  const query = useInfiniteQuery({
    queryKey: ["file", run, path, version],
    queryFn: ({ pageParam, signal }) =>
      api.readFile({ run, path, offset: BigInt(pageParam), limit: FILE_PAGE_BYTES }, { signal }),
    initialPageParam: 0,
    getNextPageParam: ({ data, size }, _, offset) => (offset + data.length < size ? offset + data.length : undefined),
    refetchOnWindowFocus: false,
  });
  const text = useMemo(() => {
    // One decoder for all pages, since a page may end inside a character.
    const decoder = new TextDecoder();
    return query.data?.pages.map(({ data }) => decoder.decode(data, { stream: true })).join("");
  }, [query.data]);
  return { text, error: query.error, more: query.hasNextPage ? () => void query.fetchNextPage() : undefined };
}
