import { useEffect } from "react";

const NEAR_PX = 40;

/** Keeps `scroller` at its end as its content grows, unless the reader has scrolled up. */
export function useTail(scroller: HTMLElement | null, enabled: boolean) {
  useEffect(() => {
    if (!scroller || !enabled) return;
    let [pinned, lastTop] = [true, 0];
    const onScroll = () => {
      const { scrollHeight, scrollTop, clientHeight } = scroller;
      pinned = scrollHeight - scrollTop - clientHeight < NEAR_PX || (pinned && scrollTop >= lastTop);
      lastTop = scrollTop;
    };
    const observer = new ResizeObserver(() => pinned && scroller.scrollTo({ top: scroller.scrollHeight }));
    for (const child of scroller.children) observer.observe(child);
    scroller.addEventListener("scroll", onScroll);
    return () => {
      observer.disconnect();
      scroller.removeEventListener("scroll", onScroll);
    };
  }, [scroller, enabled]);
}
