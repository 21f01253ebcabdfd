import { useEffect, useState, type ComponentType, type ReactNode } from "react";

/** Loads a component when it is first shown. React's `lazy` would hold it back for 300 ms behind its fallback. */
export function later<P extends object>(
  load: () => Promise<{ default: ComponentType<P> }>,
  meanwhile?: (props: P) => ReactNode,
): ComponentType<P> {
  let kept: ComponentType<P> | undefined;
  return function Later(props: P) {
    const [{ Loaded, error }, setState] = useState<{ Loaded?: ComponentType<P>; error?: Error }>({ Loaded: kept });
    useEffect(() => {
      if (Loaded) return;
      load().then(
        (module) => setState({ Loaded: (kept = module.default) }),
        (failure: Error) => setState({ error: failure }),
      );
    }, [Loaded]);
    if (error) throw error;
    return Loaded ? <Loaded {...props} /> : meanwhile?.(props);
  };
}
