// Runs in every frame before any script of the page. The top frame's copy takes in all same-origin frames.

import { watchLandings } from "./actionTarget";
import { holdAnimations } from "./animations";
import { guardAvoided } from "./avoid";
import { capture } from "./capture";
import { guardClipboard } from "./clipboard";
import { perform } from "./commands";
import { recordErrors } from "./errors";
import { watchEscapes } from "./escapes";
import { watchForFrames } from "./frames";
import { watchHistory } from "./history";
import { imitate, prepareImitation } from "./imitation";
import { timeInput } from "./latency";
import { holdMessages } from "./messages";
import { listen, type Realm } from "./natives";
import { watchPendingWork } from "./pendingWork";
import { skipPrinting } from "./printing";
import { recordRealm, recordRoot } from "./recorder";
import { holdFetch } from "./requests";
import { watchResources } from "./resources";
import { addRoot, onRoot, watchShadowRoots } from "./roots";
import { carryOver, page, settings, takeOver } from "./run";
import { watchTabs } from "./tabs";
import { holdTime, seedRandomness } from "./time";
import { takeTimers } from "./timers";
import { holdXhr } from "./xhr";

declare global {
  interface Window {
    __trace?: { perform: typeof perform; instrument: typeof instrument; imitate: typeof imitate };
  }
}

/** A frame keeps its `window` when it loads a document, but its globals are new, so they are what is remembered. */
const takenIn = new WeakSet<object>();

function instrument(realm: Realm): void {
  if (!takenIn.has(realm.Object)) {
    takenIn.add(realm.Object);
    Object.assign(realm, { __traceInit: structuredClone(settings.initialState), __traceSeed: settings.seed });
    prepareImitation(realm);
    seedRandomness(realm);
    watchShadowRoots(realm);
    if (settings.timingOnly) timeInput(realm);
    else {
      takeTimers(realm);
      watchResources(realm);
    }
    recordRealm(realm);
    if (settings.avoid) guardAvoided(realm);
    if (settings.surveying || settings.filming) watchLandings(realm);
    if (settings.capturing) capture(realm);
    if (settings.mode === "controlled" || settings.routing) {
      holdFetch(realm);
      holdXhr(realm);
    }
    if (settings.mode === "controlled") {
      holdTime(realm);
      holdMessages(realm);
      holdAnimations(realm);
      watchForFrames(realm);
      watchPendingWork(realm);
      watchEscapes(realm);
    }
    recordErrors(realm);
    if (!settings.capturing) {
      guardClipboard(realm);
      skipPrinting(realm);
      if (!settings.timingOnly) watchTabs(realm);
    }
  }
  addRoot(realm.document);
}

if (window === window.top) {
  takeOver();
  window.__trace = { perform, instrument, imitate };
  if (!settings.timingOnly) onRoot(recordRoot);
  instrument(window);
  watchHistory();
  listen(window, "beforeunload", () => {
    page.leaving = true;
  });
  listen(window, "pagehide", carryOver);
} else if (window.frameElement) {
  window.top?.__trace?.instrument(window);
}
