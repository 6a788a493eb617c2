// Counts what a component could leave behind: listeners on long-lived targets, observers and timers.
import { ensure } from "./maps";
import type { Owned } from "./model.generated";
import { type Realm, wrap } from "./natives";
import { isDocument, isOnPage } from "./roots";
import { page, run, settings } from "./run";
import { pendingTimers, type Timer } from "./timers";

type ObserverKind = "ResizeObserver" | "IntersectionObserver" | "MutationObserver";

interface Listener {
  signal?: AbortSignal;
  cause: number;
  /** The listeners that were added to the same target with no pause between them. */
  batch: Set<string>;
}

/** A framework that delegates events listens for dozens of types at once, one time only, and never stops. */
const DELEGATED_TYPES = 24;

const longLived: Record<string, string> = {
  Window: "window",
  VisualViewport: "visualViewport",
  MediaQueryList: "matchMedia",
  BroadcastChannel: "BroadcastChannel",
  ScreenOrientation: "screen.orientation",
  Navigation: "navigation",
  FontFaceSet: "fonts",
  MediaDevices: "mediaDevices",
  NetworkInformation: "connection",
  ServiceWorkerContainer: "serviceWorker",
};

/** By target, then by type and capture flag, then by function: the three things that make a listener the same. */
const listeners = new Map<EventTarget, Map<string, Map<unknown, Listener>>>();
const batches = new Map<EventTarget, Set<string>>();
const observers = new Map<object, { kind: ObserverKind; cause: number; targets: Set<Element> }>();
const heard = new Map<EventTarget, Set<string>>();
const thereAtStart = new WeakSet<EventTarget>();
let markedStart = false;

export function markLongLived(elements: Element[]): void {
  markedStart = true;
  for (const element of elements) thereAtStart.add(element);
}

/** What a target is called in a resource key, unless its listeners go away with it. */
function nameOf(target: EventTarget): string | undefined {
  const kind = longLived[Object.prototype.toString.call(target).slice(8, -1)];
  if (kind || !("nodeType" in target)) return kind;
  const node = target as Element;
  if (isDocument(node)) return "document";
  if (markedStart && !thereAtStart.has((target as unknown as ShadowRoot).host ?? node) && !thereAtStart.has(node))
    return;
  return node.localName === "body" || node.localName === "html" ? node.localName : "element";
}

function slot(type: string, options?: boolean | EventListenerOptions): string {
  return `${(typeof options === "object" ? options?.capture : options) ? "c" : "b"}${type}`;
}

function added(target: EventTarget, type: string, callback: unknown, options?: AddEventListenerOptions): void {
  if (settings.avoid || settings.capturing) ensure(heard, target, () => new Set()).add(type);
  if (!callback || options?.once || !nameOf(target)) return;
  if (!batches.size) queueMicrotask(() => batches.clear());
  const batch = ensure(batches, target, () => new Set()).add(type);
  const byType = ensure(listeners, target, () => new Map());
  const byCallback = ensure(byType, slot(type, options), () => new Map<unknown, Listener>());
  const earlier = byCallback.get(callback);
  if (!earlier || earlier.signal?.aborted)
    byCallback.set(callback, { signal: options?.signal, batch, cause: page.cause });
}

function watchListeners(realm: Realm): void {
  const removed = (target: EventTarget, type: string, callback: unknown, options?: EventListenerOptions) =>
    listeners.get(target)?.get(slot(type, options))?.delete(callback);
  for (const [verb, note] of [["add", added] as const, ["remove", removed] as const]) {
    wrap(realm.EventTarget.prototype, `${verb}EventListener`, (call, target, args) => {
      call(...args);
      note(target ?? realm, args[0], args[1], args[2]);
    });
    wrap(realm.MediaQueryList.prototype, `${verb}Listener`, (call, query, args) => {
      call(...args);
      note(query, "change", args[0]);
    });
  }
  wrap(realm.BroadcastChannel.prototype, "close", (call, channel) => {
    listeners.delete(channel);
    call();
  });
}

function watchObservers(realm: Realm, kind: ObserverKind): void {
  const { prototype } = realm[kind];
  wrap(prototype, "observe", (call, observer, args) => {
    call(...args);
    ensure(observers, observer, () => ({ kind, cause: page.cause, targets: new Set<Element>() })).targets.add(args[0]);
    page.needsFrame ||= kind !== "MutationObserver";
  });
  wrap(prototype, "unobserve", (call, observer, args) => {
    call(...args);
    const targets = observers.get(observer)?.targets;
    if (targets?.delete(args[0]) && !targets.size) observers.delete(observer);
  });
  wrap(prototype, "disconnect", (call, observer) => {
    call();
    observers.delete(observer);
  });
}

export function watchResources(realm: Realm): void {
  watchListeners(realm);
  for (const kind of ["ResizeObserver", "IntersectionObserver", "MutationObserver"] as const) {
    watchObservers(realm, kind);
  }
}

export function observedElements(kind: ObserverKind): Element[] {
  return [...observers.values()].flatMap((observer) => (observer.kind === kind ? [...observer.targets] : []));
}

/** The event types that the page has ever listened for on a target. Known only while exploring or capturing. */
export const typesHeardBy = (target: EventTarget) => heard.get(target) ?? [];

/** Each live resource, with the action that it goes back to. */
function* liveResources(timers: Timer[]): Generator<[string, number]> {
  for (const [target, byType] of listeners) {
    const name = nameOf(target);
    if (!name || (target as Window).closed === true || ("nodeType" in target && !isOnPage(target as Node))) continue;
    for (const [type, byCallback] of byType) {
      for (const { signal, batch, cause } of byCallback.values()) {
        if (!signal?.aborted && batch.size < DELEGATED_TYPES) yield [`${name}:${type.slice(1)}`, cause];
      }
    }
  }
  for (const { kind, cause } of observers.values()) yield [`observer:${kind}`, cause];
  for (const { kind, cause } of timers) yield [`timer:${kind}`, cause];
}

export function countResources(): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const [resource] of liveResources(pendingTimers().filter(({ isResponse }) => !isResponse)))
    counts[resource] = (counts[resource] ?? 0) + 1;
  return counts;
}

/** What actions have left that will not end by itself. A timeout does, unless it keeps setting the next one. */
export function ownedResources(): Owned[] {
  const lasting = pendingTimers().filter(({ kind, nesting }) => kind !== "timeout" || nesting > 2);
  const owned = new Map<string, Owned>();
  for (const [resource, action] of liveResources(lasting)) {
    if (action >= 0) ensure(owned, `${resource} ${action}`, () => ({ resource, action, count: 0 })).count++;
  }
  return [...owned.values()];
}

/** The counts that differ from those at time 0, as differences. */
export function resourcesSinceStart(): Record<string, number> {
  const counts = countResources();
  const keys = [...new Set([...Object.keys(counts), ...Object.keys(run.resourcesAtStart)])].sort();
  const differences = keys.map((key) => [key, (counts[key] ?? 0) - (run.resourcesAtStart[key] ?? 0)]);
  return Object.fromEntries(differences.filter(([, difference]) => difference));
}
