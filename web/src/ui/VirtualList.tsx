import { useVirtualizer } from "@tanstack/react-virtual";
import { useCallback, useEffect, useLayoutEffect, useRef, useState, type ReactNode } from "react";

/** An item to scroll to. A new object scrolls again. */
export interface Reveal {
  key: string;
  align: "start" | "auto";
}

interface Props<T> {
  items: T[];
  /** The element that scrolls. Other content may precede the list in it. */
  scroller: HTMLElement | null;
  /** `keyOf` and `heightOf` must keep their identity between renders. */
  keyOf: (item: T) => string;
  heightOf: (item: T) => number;
  overscan?: number;
  reveal?: Reveal;
  children: (item: T) => ReactNode;
}

/** Renders only the items near the view. */
export function VirtualList<T>({ items, scroller, keyOf, heightOf, overscan = 6, reveal, children }: Props<T>) {
  const list = useRef<HTMLDivElement>(null);
  const [margin, setMargin] = useState<number>();
  useLayoutEffect(() => {
    if (!scroller) return;
    const observer = new ResizeObserver(() => {
      const top = list.current?.getBoundingClientRect().top ?? 0;
      setMargin(Math.round(top - scroller.getBoundingClientRect().top + scroller.scrollTop));
    });
    for (const element of [scroller, ...scroller.children]) observer.observe(element);
    return () => observer.disconnect();
  }, [scroller]);

  // eslint-disable-next-line react-hooks/incompatible-library -- nothing memoized depends on the virtualizer
  const virtual = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller,
    getItemKey: useCallback((index: number) => keyOf(items[index] as T), [items, keyOf]),
    estimateSize: (index) => heightOf(items[index] as T),
    scrollMargin: margin,
    overscan,
  });

  const revealed = useRef<Reveal>(undefined);
  useEffect(() => {
    if (!reveal || reveal === revealed.current || margin === undefined) return;
    const index = items.findIndex((item) => keyOf(item) === reveal.key);
    if (index < 0) return;
    revealed.current = reveal;
    // What is in the upper half already stays there, with its surroundings.
    const top = (virtual.measurementsCache[index]?.start ?? 0) - (scroller?.scrollTop ?? 0);
    if (top < 0 || top > (scroller?.clientHeight ?? 0) / 2) virtual.scrollToIndex(index, { align: reveal.align });
  }, [reveal, items, keyOf, margin, scroller, virtual]);

  const rows = virtual.getVirtualItems();
  const above = rows[0] ? rows[0].start - (margin ?? 0) : 0;
  return (
    <div ref={list} className="[overflow-anchor:none]" style={{ height: virtual.getTotalSize(), paddingTop: above }}>
      {rows.map(({ key, index }) => (
        <div key={key} data-index={index} ref={virtual.measureElement}>
          {children(items[index] as T)}
        </div>
      ))}
    </div>
  );
}
