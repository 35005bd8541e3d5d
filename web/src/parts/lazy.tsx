import type { ComponentType, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Notice, Skeleton } from "./basics";

/** A component whose code is fetched when it is first shown. */
export function lazy<P extends object>(load: () => Promise<ComponentType<P>>): (props: P) => JSX.Element {
  let Component: ComponentType<P> | undefined;
  return function Lazy(props: P): JSX.Element {
    const [outcome, setOutcome] = useState<"loaded" | "failed">();
    useEffect(() => {
      load().then(
        (loaded) => {
          Component = loaded;
          setOutcome("loaded");
        },
        () => setOutcome("failed"),
      );
    }, []);
    if (Component) return <Component {...props} />;
    return outcome === "failed" ? (
      <Notice>This part could not be fetched: the agent is down, or was upgraded. Reload the page.</Notice>
    ) : (
      <Skeleton />
    );
  };
}

export const Graph = lazy(async () => (await import("../heavy/graph")).Graph);

export const Editor = lazy(async () => (await import("../heavy/editor")).Editor);

export const Terminal = lazy(async () => {
  // The terminal measures its font once.
  const [module] = await Promise.all([import("../heavy/terminal"), document.fonts.load("13px JetBrains Mono")]);
  return module.Terminal;
});
