// Navigations that the browser would carry out in real time: a declared refresh, and those that a script asks for.

import { canTraverse } from "./history";
import type { EndJob } from "./jobs";
import { listen, nextTask, type Realm, realNow, wrap } from "./natives";
import { beginLateJob } from "./pendingWork";
import { isDocument, roots } from "./roots";
import { page, run } from "./run";
import { scheduleResponse } from "./timers";

/** https://html.spec.whatwg.org/#shared-declarative-refresh-steps */
const REFRESH = /^\s*(?=[\d.])(\d*)[\d.]*(?:$|(?=[\s;,])\s*[;,]?\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*)))/is;

const refreshing = new WeakSet<Document>();
const underWay: EndJob[] = [];
let scannedVersion = -1;

/** The clock stands still until a document has been left, or the navigation has turned out to stay within it. */
function awaitNavigation(): void {
  underWay.push(beginLateJob("navigation"));
}

/** Keeps the browser from refreshing by its own clock. Gives a function that lets our own navigation through. */
function cancelRealRefresh(realm: Realm, url: string, delayMs: number): () => void {
  if (!realm.navigation) {
    // WebKit lets a later refresh take the place of an earlier, and drops one to an address that no page may show.
    const content = `${delayMs / 1000}; url=blob:null/nowhere`;
    const meta = Object.assign(realm.document.createElement("meta"), { httpEquiv: "refresh", content });
    realm.document.head?.appendChild(meta).remove();
    return () => {};
  }
  let isAwaited = true;
  const onNavigate = (event: NavigateEvent) => {
    const [{ loadEventStart = 0 } = {}] = realm.performance.getEntriesByType(
      "navigation",
    ) as PerformanceNavigationTiming[];
    const isDue = realNow() >= loadEventStart + delayMs;
    if (!isAwaited || !isDue || event.userInitiated || event.destination.url !== url) return;
    isAwaited = false;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  listen(realm.navigation, "navigate", onNavigate, false);
  return () => {
    isAwaited = false;
  };
}

/** `content` is that of a `Refresh` header or of its `<meta>`. Only a document's first counts. */
export function holdRefresh(owner: Document, content: string): void {
  const realm = owner.defaultView as Realm;
  const [isValid, seconds, ...addresses] = content.match(REFRESH) ?? [];
  const address = addresses.find(Boolean)?.trim() || owner.URL;
  if (!isValid || refreshing.has(owner) || !URL.canParse(address, owner.baseURI)) return;
  const { href, protocol } = new URL(address, owner.baseURI);
  const sandbox = (realm.frameElement as HTMLIFrameElement | null)?.getAttribute("sandbox");
  if (protocol === "javascript:" || !(sandbox ?? "allow-scripts").includes("allow-scripts")) return;
  refreshing.add(owner);
  const delayMs = Number(seconds) * 1000;
  if (!delayMs) {
    awaitNavigation();
    return;
  }
  const allow = cancelRealRefresh(realm, href, delayMs);
  scheduleResponse(realm, run.time + delayMs, { action: run.action, cause: page.cause }, () => {
    if (realm.document !== owner) return;
    allow();
    awaitNavigation();
    if (href === owner.URL && !href.includes("#")) realm.location.reload();
    else realm.location.replace(href);
  });
}

export function holdRefreshes(): void {
  if (scannedVersion === page.version) return;
  scannedVersion = page.version;
  for (const owner of roots().filter(isDocument)) {
    for (const meta of owner.getElementsByTagName("meta")) {
      if (meta.httpEquiv.toLowerCase() === "refresh") holdRefresh(owner, meta.content);
    }
  }
}

function staysInWindow(form: HTMLFormElement, submitter?: HTMLElement | null): boolean {
  // A field named "method" or "target" hides the form's property of that name.
  const attribute = (name: string) => submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name) ?? "";
  const target =
    attribute("target") || (form.ownerDocument.querySelector<HTMLBaseElement>("base[target]")?.target ?? "");
  const isRequest =
    URL.canParse(attribute("action"), form.baseURI) &&
    /^http/.test(new URL(attribute("action"), form.baseURI).protocol);
  return (
    form.isConnected && isRequest && !/^dialog$/i.test(attribute("method")) && /^(_self|_parent|_top)?$/i.test(target)
  );
}

export function watchNavigations(realm: Realm): void {
  const endWaits = () => {
    for (const end of underWay.splice(0)) end();
  };
  for (const type of [realm === window ? "beforeunload" : "pagehide", "popstate"]) listen(realm, type, endWaits);
  // A router may have taken the navigation over.
  for (const type of realm.navigation ? ["currententrychange", "navigateerror"] : [])
    listen(realm.navigation, type, endWaits);

  wrap(realm.HTMLFormElement.prototype, "submit", (call, form) => {
    call();
    if (staysInWindow(form)) awaitNavigation();
  });
  listen<SubmitEvent>(realm, "submit", (event) => {
    if (!event.isTrusted) return;
    // Whether it goes ahead is known only after the page's listeners.
    const end = beginLateJob("navigation");
    nextTask().then(() => {
      const goesAhead = !event.defaultPrevented && staysInWindow(event.target as HTMLFormElement, event.submitter);
      if (!goesAhead) end();
    });
    underWay.push(end);
  });
  for (const [name, steps] of Object.entries({ back: -1, forward: 1, go: 0 })) {
    wrap(realm.History.prototype, name, (call, _, args) => {
      if (canTraverse(steps || Math.trunc(args[0] ?? 0))) awaitNavigation();
      call(...args);
    });
  }
}
