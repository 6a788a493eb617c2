// Where the page is in its history. A browser without the Navigation API does not tell, so there it is counted.
import { listen, wrap } from "./natives";
import { run } from "./run";

export const historyEntry = () =>
  navigation ? (navigation.currentEntry?.index ?? 0) : history.length - 1 - run.history.ahead;

/** Whether there is an entry that many steps away. */
export function canTraverse(steps: number): boolean {
  const ahead = navigation ? navigation.entries().length - 1 - historyEntry() : run.history.ahead;
  return steps <= ahead && historyEntry() + steps >= 0;
}

/** An arrival that no traversal led to is a new entry, which drops all that lay ahead. */
function arrive(): void {
  run.history = { ahead: run.history.going ? run.history.ahead - run.history.going : 0, going: 0 };
}

export function watchHistory(): void {
  if (navigation) return;
  const [entry] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  if (entry?.type !== "reload") arrive();
  listen(window, "popstate", (event) => event.isTrusted && arrive());
  wrap(History.prototype, "pushState", (call, _, args) => {
    call(...args);
    run.history.ahead = 0;
  });
  for (const [name, steps] of Object.entries({ back: -1, forward: 1, go: 0 })) {
    wrap(History.prototype, name, (call, _, args) => {
      const going = steps || Math.trunc(args[0] ?? 0);
      if (canTraverse(going)) run.history.going = going;
      call(...args);
    });
  }
}
