// Runs in a tab that the page opened, in real time. It reports errors until the tab has loaded and come to rest.
import { watchErrors } from "./errorSources";
import { listen, realNow, sleep, wrap } from "./natives";
import { skipPrinting } from "./printing";
import { TAB_CHANNEL, type TabMessage } from "./tabChannel";

/** As in the page, a timeout that is further off than this is not waited for. */
const IMMINENT_MS = 1500;
/** How long a tab that keeps busy is watched after it has loaded. */
const MAX_WATCH_MS = 3000;
/** The tab is at rest when it has had nothing to do for this long. */
const QUIET_MS = 100;

/** A tab begins with a blank document. The first real one may keep its window, and this script then does not run again. */
const hasAddress = () => location.protocol.startsWith("http");

function watchTab(): void {
  let channel: BroadcastChannel | undefined;
  let isFinished = false;
  let requests = 0;
  let busyUntil = 0;
  const say = (message: TabMessage) => {
    if (isFinished || !hasAddress()) return;
    if (!channel) {
      channel = new BroadcastChannel(TAB_CHANNEL);
      channel.postMessage({ about: "started" } satisfies TabMessage);
    }
    if (message.about !== "started") channel.postMessage(message);
    isFinished = message.about === "finished";
  };
  const stayBusy = (ms = 0) => {
    busyUntil = Math.max(busyUntil, realNow() + ms + QUIET_MS);
  };
  const endRequest = () => {
    requests--;
    stayBusy();
  };

  say({ about: "started" });
  watchErrors(window, () => (error) => say({ about: "error", error, path: location.pathname }));
  skipPrinting(window);
  wrap(window, "setTimeout", (call, _, args) => {
    const delay = Number(args[1]) || 0;
    if (delay <= IMMINENT_MS) stayBusy(delay);
    return call(...args);
  });
  wrap(window, "fetch", (call, _, args) => {
    requests++;
    return call(...args).finally(endRequest);
  });
  wrap(XMLHttpRequest.prototype, "send", (call, request, args) => {
    requests++;
    listen(request, "loadend", endRequest);
    return call(...args);
  });
  listen(window, "pagehide", () => window.closed && say({ about: "finished" }));
  listen(window, "readystatechange", async () => {
    say({ about: "started" });
    if (document.readyState !== "complete" || !hasAddress()) return;
    const deadline = realNow() + MAX_WATCH_MS;
    stayBusy();
    while ((requests > 0 || realNow() < busyUntil) && realNow() < deadline) await sleep(QUIET_MS / 4);
    say({ about: "finished" });
  });
}

// Firefox and WebKit run this in the page's own tab too.
if (window === window.top && !window.__trace) watchTab();
