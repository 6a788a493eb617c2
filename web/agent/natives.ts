// The browser's own functions, saved before the page or the agent can replace them, and ways to wrap them.

/** A window with its constructors: the page, or a same-origin frame in it. */
export type Realm = Window & typeof globalThis;

export const realNow = performance.now.bind(performance);
export const realDate = Date.now;
export const realOrigin = performance.timeOrigin;
export const realTimeout = setTimeout.bind(window);
export const clearRealTimeout = clearTimeout.bind(window);
export const requestRealFrame = requestAnimationFrame.bind(window);
export const RealMutationObserver = MutationObserver;
const { addEventListener } = EventTarget.prototype;
const { postMessage } = MessagePort.prototype;
const RealMessageChannel = MessageChannel;

/** Listens ahead of the page, and without being counted among its listeners. */
export function listen<Kind extends Event>(
  target: EventTarget,
  type: string,
  listener: (event: Kind) => void,
  passive = true,
): void {
  addEventListener.call(target, type, listener as EventListener, { capture: true, passive });
}

export type Listen = typeof listen;

// biome-ignore lint/suspicious/noExplicitAny: a wrapper passes on whatever the page passed in
type Arguments = any[];
// biome-ignore lint/suspicious/noExplicitAny: and gives back whatever the browser gave
type Original = (...args: Arguments) => any;

/** Replaces a method or a constructor's static function. A proxy keeps its name, length and source text. */
export function wrap<Self>(
  owner: Self | undefined,
  name: string,
  around: (call: Original, self: Self, args: Arguments) => unknown,
): void {
  const members = owner as Record<string, Original> | undefined;
  if (!members?.[name]) return;
  members[name] = new Proxy(members[name], {
    apply: (original, self, args) => around((...given) => Reflect.apply(original, self, given), self, args),
  });
}

/** Replaces a constructor. Subclasses and `instanceof` work as before. */
export function wrapConstructor<Instance>(
  realm: Realm,
  name: string,
  around: (construct: (...args: Arguments) => Instance, args: Arguments) => Instance,
): void {
  const members = realm as unknown as Record<string, (new (...args: Arguments) => object) | undefined>;
  const original = members[name];
  if (!original) return;
  members[name] = original.prototype.constructor = new Proxy(original, {
    construct: (_, args, target) =>
      around((...given) => Reflect.construct(original, given, target) as Instance, args) as object,
  });
}

export function wrapProperty<Self, Value>(
  owner: Self,
  name: string,
  around: {
    get?: (self: Self, get: () => Value) => Value;
    set?: (self: Self, value: Value, set: (value: Value) => void) => void;
  },
): void {
  const { get, set, ...rest } = Object.getOwnPropertyDescriptor(owner, name) ?? {};
  if (!get) return;
  const { get: aroundGet, set: aroundSet } = around;
  function wrappedGet(this: Self) {
    return aroundGet?.(this, () => get?.call(this));
  }
  function wrappedSet(this: Self, value: Value) {
    aroundSet?.(this, value, (given) => set?.call(this, given));
  }
  Object.defineProperty(owner, name, { ...rest, get: aroundGet ? wrappedGet : get, set: aroundSet ? wrappedSet : set });
}

/** Makes a function that waits for the next of `listeners` listeners on a port of its own. */
function portWaiter(listeners: number): () => Promise<void> {
  const { port1, port2 } = new RealMessageChannel();
  const waiting: (() => void)[] = [];
  let left = 0;
  for (let position = 1; position <= listeners; position++) {
    listen(port1, "message", (event) => {
      const resume = waiting.shift();
      left = resume ? listeners - position : 0;
      if (resume) resume();
      else event.stopImmediatePropagation();
    });
  }
  port1.start();
  return () =>
    new Promise((resume) => {
      if (waiting.push(resume) > left) postMessage.call(port2, null);
    });
}

/** Waits for the tasks that are already queued. The browser may slip a frame in. */
export const nextTask = portWaiter(1);

/**
 * Waits until no microtask is left. The browser drains them after each listener of an event, so a port with
 * many listeners gives a run of such points inside one task, where no frame can come between them.
 */
export const microtasksDone = portWaiter(256);

export const sleep = (ms: number) => new Promise<void>((resume) => realTimeout(resume, ms));
