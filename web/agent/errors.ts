// Writes the page's errors into the timeline, and tells Python of the scripts and styles that did not load.

import { type PageError, watchErrors } from "./errorSources";
import type { FailedElement } from "./model.generated";
import { listen, type Realm } from "./natives";
import { holdRefresh } from "./navigations";
import { errorMessage } from "./privacy";
import { ask } from "./rpc";
import { emit, page, run, settings } from "./run";
import { awaitTabs, hasNewTabs } from "./tabs";

/** A page that logs in a loop must not flood the recording. */
const MAX_REPORTS_AN_ACTION = 100;

let failedElements: FailedElement[] = [];
let reported = { action: -1, messages: new Set<string>() };

/** Whether this action has already logged or been answered the same, or has done so too often. */
function isRepeat(message: string): boolean {
  if (reported.action !== run.action) reported = { action: run.action, messages: new Set() };
  const { messages } = reported;
  if (messages.has(message) || messages.size >= MAX_REPORTS_AN_ACTION) return true;
  messages.add(message);
  return false;
}

function recordError(error: PageError, cause: number, tab?: string): void {
  if (error.kind !== "thrown" && isRepeat(error.message)) return;
  // The scenario's own routes may have given that answer.
  const doubtful = error.doubtful || (error.kind === "response" && settings.routing === "routed");
  const message = errorMessage(error.message);
  emit("page", "error", { ...error, message, doubtful, cause, tab: tab && errorMessage(tab) });
}

function noteFailedElement({ target }: Event): void {
  const { localName, src, href, rel, type, async } = target as HTMLScriptElement & HTMLLinkElement;
  if (localName === "script") {
    // A script that another has inserted is `async` too. The page cannot count on such a one as it starts.
    failedElements.push({ kind: "script", url: src, isModule: type === "module", isAsync: async && type !== "module" });
  } else if (localName === "link" && /\bstylesheet\b/i.test(rel) && href) {
    failedElements.push({ kind: "style", url: href, isModule: false, isAsync: false });
  }
}

export function recordErrors(realm: Realm): void {
  listen(realm, "error", noteFailedElement);
  watchErrors(realm, () => {
    const { cause } = page;
    return (error) => recordError(error, cause);
  });
}

/**
 * Only the engine knows the status of a document, script or style. Python is told where in the timeline to put those
 * that failed. That costs a question, so it is asked only when something may have been loaded.
 */
export async function recordFailedLoads(isNewDocument = false): Promise<void> {
  if (page.leaving || settings.timingOnly) return;
  const hadTabs = hasNewTabs();
  if (hadTabs) for (const { error, path, cause } of await awaitTabs()) recordError(error, cause, path);
  const mayHaveLoaded = isNewDocument || hadTabs || settings.awaitsLoads || settings.mode === "wall";
  if (!mayHaveLoaded && !failedElements.length) return;
  const elements = failedElements;
  failedElements = [];
  const place = { position: run.emitted, tick: run.started ? run.tick : 0, action: run.action };
  const refresh = await ask<string | null>({ about: "failures", elements, address: location.href, ...place });
  if (refresh && isNewDocument && settings.mode === "controlled") holdRefresh(document, refresh);
}
