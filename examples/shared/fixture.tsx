// What every family shares: the page adapter, and a root that can be mounted and removed.
import { type ComponentType, useLayoutEffect, useSyncExternalStore } from "react";
import { createRoot } from "react-dom/client";
import "./page.css";

type State = Record<string, string | number | boolean | null>;

declare const BUILD: string;

/** The name of this build, fixed when it is bundled. */
export const build = BUILD;

const page = window as { __traceInit?: State; __traceFixture?: unknown };
const listeners = new Set<() => void>();
let state: State = {};

function publish(change: State): void {
  if (Object.entries(change).every(([key, value]) => state[key] === value)) return;
  state = { ...state, ...change };
  for (const listener of [...listeners]) listener();
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Publishes state once it is on the page, not when it is asked for. */
export function usePublished(values: State): void {
  useLayoutEffect(() => publish(values));
}

export function start(id: string, title: string, initial: State, Widget: ComponentType): void {
  state = { ...initial, mounted: page.__traceInit?.mounted !== false };
  page.__traceFixture = {
    id,
    version: "1",
    getState: () => state,
    subscribe,
    request: ({ mounted }: State) => {
      if (typeof mounted === "boolean") publish({ ...initial, mounted });
    },
  };

  function Page() {
    const mounted = useSyncExternalStore(subscribe, () => state.mounted);
    return (
      <main className={build}>
        <h1>{title}</h1>
        {mounted ? <Widget /> : <p>Nothing is mounted.</p>}
      </main>
    );
  }

  document.body.className = build;
  createRoot(document.getElementById("root") as HTMLElement).render(<Page />);
}
