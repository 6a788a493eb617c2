// An exported test gets a copy of those of these that it uses. A blank line ends each, so none may hold one.
import type { JSHandle, Locator, Page } from "@playwright/test";

type Box = { x: number; y: number; width: number; height: number };

type State = Record<string, unknown>;

type Publishing = {
  __traceFixture: { getState(): State; subscribe(changed: () => void): void; request?(state: State): void };
};

type Counting = { liveResources(): number };

const responses = new WeakMap<Page, Promise<unknown>[]>();

/** Stops time, so that the steps fall at the same moments on any machine. */
async function holdTime(page: Page, now: string) {
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(60_000);
  await page.clock.setSystemTime(now);
  await page.addInitScript(() => {
    // Libraries start animations from performance.now(), which no longer agrees with the document's timeline.
    Object.defineProperty(Animation.prototype, "startTime", {
      set(this: Animation, time: number | null) {
        if (time !== null) this.currentTime = (performance.now() - time) * this.playbackRate;
      },
    });
  });
  responses.set(page, []);
  page.on("request", (request) => responses.get(page)?.push(request.response().catch(() => {})));
  // page.clock holds timers, but not CSS or Web Animations.
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Animation.setPlaybackRate", { playbackRate: 0 });
}

/** Lets the browser render, which is when it delivers observers and animation events. */
async function rendered(page: Page) {
  const pending = responses.get(page)?.splice(0) ?? [];
  if (pending.length) await Promise.race([Promise.all(pending), page.waitForTimeout(2000)]);
  await page.evaluate(async () => {
    const observer = await new Promise<IntersectionObserver>((resolve) =>
      new IntersectionObserver((_, self) => resolve(self)).observe(document.documentElement),
    );
    observer.disconnect();
  });
}

/** Moves timers and animations on together, a frame at a time. After 3 s the steps grow. */
async function elapse(page: Page, ms: number, eachFrame?: () => Promise<unknown>) {
  await rendered(page);
  await eachFrame?.();
  for (let passed = 0, step = 0; passed < ms; passed += step) {
    step = Math.min(ms - passed, passed < 3000 ? 16 : passed);
    const anyEnded = await page.evaluate((step) => {
      const roots: (Document | ShadowRoot)[] = [document];
      for (const root of roots)
        for (const { shadowRoot } of root.querySelectorAll("*")) shadowRoot && roots.push(shadowRoot);
      const running = roots.flatMap((root) => root.getAnimations()).filter((each) => each.playState === "running");
      for (const each of running.filter(({ timeline }) => timeline instanceof DocumentTimeline)) {
        const time = Number(each.currentTime) + step * each.playbackRate;
        const isOver = each.playbackRate < 0 ? time <= 0 : time >= Number(each.effect?.getComputedTiming().endTime);
        if (isOver && each.playbackRate) each.finish();
        else each.currentTime = time;
      }
      return running.some((each) => each.playState !== "running");
    }, step);
    // The clock hands us what a timer throws, but it is the page's own error.
    await page.clock
      .runFor(step)
      .catch((error) => page.evaluate((text) => reportError(new Error(text)), error.message));
    if (anyEnded || eachFrame || responses.get(page)?.length || passed + step === ms) await rendered(page);
    await eachFrame?.();
  }
}

/** Waits in real time, since the failure was recorded in real time. */
async function wait(page: Page, ms: number, eachFrame?: () => Promise<unknown>) {
  const end = Date.now() + ms;
  do {
    await eachFrame?.();
    await page.waitForTimeout(Math.max(0, Math.min(16, end - Date.now())));
  } while (Date.now() < end);
}

/** Makes Math.random repeat, and gives the page its starting state. */
async function seed(page: Page, value: number, initialState: State = {}) {
  await page.addInitScript(
    ({ value, initialState }) => {
      Object.assign(window, { __traceSeed: value, __traceInit: initialState });
      Math.random = () => {
        value = (value + 0x6d2b79f5) | 0;
        let mixed = Math.imul(value ^ (value >>> 15), value | 1);
        mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
        return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
      };
    },
    { value, initialState },
  );
}

/** A place on an element, given as shares of its box. */
async function pointOn(locator: Locator, across: number, down: number): Promise<[number, number]> {
  const box = await locator.boundingBox();
  if (!box) throw new Error(`${locator} is not showing`);
  return [box.x + box.width * across, box.y + box.height * down];
}

/** A finger, since only a touch can be cancelled. */
async function fingerOn(page: Page) {
  const devtools = await page.context().newCDPSession(page);
  return (type: "touchStart" | "touchMove" | "touchEnd" | "touchCancel", x?: number, y = 0) =>
    devtools.send("Input.dispatchTouchEvent", { type, touchPoints: x === undefined ? [] : [{ x, y }] });
}

/** The state that the page publishes. */
function stateOf(page: Page) {
  return page.evaluate(() => ({ ...(window as unknown as Publishing).__traceFixture.getState() }));
}

async function isInState(page: Page, wanted: State) {
  const state = await stateOf(page);
  return Object.entries(wanted).every(([key, value]) => state[key] === value);
}

function requestState(page: Page, state: State) {
  return page.evaluate((state) => (window as unknown as Publishing).__traceFixture.request?.(state), state);
}

/** Collects each value that a key of the page's state changes to from now on. */
function watchState(page: Page, key: string) {
  return page.evaluateHandle((key) => {
    const fixture = (window as unknown as Publishing).__traceFixture;
    const changes: unknown[] = [];
    let last = fixture.getState()[key];
    fixture.subscribe(() => {
      const value = fixture.getState()[key];
      if (value !== last) changes.push(value);
      last = value;
    });
    return changes;
  }, key);
}

/** The box of the first match that shows, without waiting for one. */
async function boxOf(locator: Locator): Promise<Box | undefined> {
  return (
    (await locator.filter({ visible: true }).evaluateAll((all) => all[0]?.getBoundingClientRect().toJSON())) ??
    undefined
  );
}

/** The most that any edge differs. It is NaN if a box is missing, which meets no limit. */
function distance(one?: Box, other?: Box) {
  if (!one || !other) return Number.NaN;
  const [across, down] = [one.x - other.x, one.y - other.y];
  return Math.max(...[across, down, across + one.width - other.width, down + one.height - other.height].map(Math.abs));
}

async function gapBetween(first: Locator, second: Locator) {
  const [one, other] = [await boxOf(first), await boxOf(second)];
  if (!one || !other) return 0;
  const across = Math.max(one.x - other.x - other.width, other.x - one.x - one.width);
  return Math.max(0, across, one.y - other.y - other.height, other.y - one.y - one.height);
}

/** How far an element is from the nearest edge of the window. */
function marginOf(locator: Locator) {
  return locator.evaluate((element) => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    return Math.min(left, top, innerWidth - right, innerHeight - bottom);
  });
}

/** How many matches a user can reach. Opacity does not count. */
function usableCount(locator: Locator) {
  return locator.evaluateAll(
    (all) =>
      all.filter(
        (each) =>
          each.checkVisibility({ visibilityProperty: true }) && !each.closest("[inert], [hidden], [aria-hidden=true]"),
      ).length,
  );
}

async function focusIsHidden(page: Page) {
  const focused = page.locator(":focus:not(body)");
  return (await usableCount(focused)) < (await focused.count());
}

/** Collects what has focus while it is hidden. The browser takes such focus away at the end of the next frame. */
function watchHiddenFocus(page: Page) {
  return page.evaluateHandle(() => {
    const found: string[] = [];
    const withinFrame = new ResizeObserver(() => {
      withinFrame.disconnect();
      const focused = document.querySelector(":focus:not(body)");
      const shows = focused?.checkVisibility({ visibilityProperty: true });
      if (focused && (!shows || focused.closest("[inert], [hidden], [aria-hidden=true]")))
        found.push(focused.localName);
    });
    const changes = new MutationObserver(() => withinFrame.observe(document.documentElement));
    changes.observe(document, { subtree: true, attributes: true });
    return found;
  });
}

/** For each id in an attribute of the matches, how many elements have it. */
function idCounts(locator: Locator, attribute: string) {
  return locator.evaluateAll(
    (all, attribute) =>
      all.flatMap((element) =>
        (element.getAttribute(attribute)?.match(/\S+/g) ?? []).map(
          (id) => (element.getRootNode() as Document).querySelectorAll(`#${CSS.escape(id)}`).length,
        ),
      ),
    attribute,
  );
}

/** Whether what a control names in aria-controls can be seen. */
function controlledShows(control: Locator) {
  return control.evaluate((element) =>
    (element.getAttribute("aria-controls")?.match(/\S+/g) ?? []).some((id) => {
      const controlled = (element.getRootNode() as Document).getElementById(id);
      const shows = controlled?.checkVisibility({ visibilityProperty: true, opacityProperty: true });
      return shows && Number(controlled?.getBoundingClientRect().height) > 1;
    }),
  );
}

function pointerIsCaptured(page: Page) {
  // Pointers are numbered from 1, and each touch takes the next number.
  return page
    .locator("*")
    .evaluateAll((all) => all.some((each) => [...Array(64).keys()].some((id) => each.hasPointerCapture(id))));
}

/** The share of the page's controls that lie under a lock. */
function lockedShare(page: Page, lock: "pointer" | "inert" | "aria-hidden") {
  const controls = page.locator("a[href], button, input, select, textarea, summary, [tabindex]");
  return controls.filter({ visible: true }).evaluateAll((all, lock) => {
    const isLocked = (each: Element) =>
      lock === "pointer"
        ? getComputedStyle(each).pointerEvents === "none"
        : each.closest(lock === "inert" ? "[inert]" : "[aria-hidden=true]");
    return all.filter(isLocked).length / all.length;
  }, lock);
}

function scrollIsLocked(page: Page) {
  return page.evaluate(() => {
    const [root, body] = [getComputedStyle(document.documentElement), getComputedStyle(document.body)];
    return (
      /hidden|clip/.test(root.overflowY === "visible" ? body.overflowY : root.overflowY) || body.position === "fixed"
    );
  });
}

/** Whether something empty lies over the whole window. */
function isVeiled(page: Page) {
  return page.evaluate(() => {
    const top = document.elementFromPoint(innerWidth / 2, innerHeight / 2);
    if (!(top instanceof HTMLElement) || !/fixed|absolute/.test(getComputedStyle(top).position)) return false;
    return !top.innerText.trim() && top.offsetWidth * top.offsetHeight >= 0.9 * innerWidth * innerHeight;
  });
}

/** Whether a click at this place would land on something that has faded out. */
function isGhostAt(page: Page, x: number, y: number) {
  return page.evaluate(
    ({ x, y }) => {
      let opacity = 1;
      for (let each = document.elementFromPoint(x, y); each; each = each.parentElement) {
        opacity *= Number(getComputedStyle(each).opacity);
      }
      return opacity < 0.05;
    },
    { x, y },
  );
}

/** The text and the state of each match that shows, and is not clipped away. */
function looksOf(locator: Locator) {
  return locator.evaluateAll((all) =>
    all.flatMap((element) => {
      const isFaded = !element.checkVisibility({ opacityProperty: true });
      const isInactive =
        getComputedStyle(element).pointerEvents === "none" || element.closest("[inert], [aria-hidden=true]");
      if (!element.checkVisibility({ visibilityProperty: true }) || (isFaded && isInactive)) return [];
      for (let outer: Element | null = element; outer; outer = outer.parentElement) {
        const clips = getComputedStyle(outer).overflow !== "visible" && !outer.matches("html, body");
        if (clips && outer.getBoundingClientRect().height <= 1) return [];
      }
      const names = [
        "label",
        "expanded",
        "selected",
        "checked",
        "pressed",
        "current",
        "disabled",
        "invalid",
        "busy",
        "valuenow",
      ];
      const aria = names.filter((name) => element.hasAttribute(`aria-${name}`));
      return {
        text: element.textContent?.trim(),
        isFaded,
        aria: aria.map((name) => `${name}=${element.getAttribute(`aria-${name}`)}`),
        states: [":checked", ":disabled"].filter((state) => element.matches(state)),
      };
    }),
  );
}

function boxesOf(locator: Locator): Promise<Box[]> {
  return locator
    .filter({ visible: true })
    .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
}

/** The boxes of what was grabbed, and of the thumbs that would move in its place. */
function partsOf(grabbed: JSHandle<Element | null>): Promise<Box[]> {
  return grabbed.evaluate((element) =>
    [element, ...(element?.children ?? []), ...(element?.parentElement?.querySelectorAll("[role=slider]") ?? [])].map(
      (part) => part?.getBoundingClientRect().toJSON(),
    ),
  );
}

function liveResources(page: Page) {
  return page.evaluate(() => (window as unknown as Counting).liveResources());
}

/** Counts the listeners for one event, on objects of one class. */
async function countListeners(page: Page, owner: string, type: string) {
  await page.addInitScript(
    ({ owner, type }) => {
      type Options = boolean | AddEventListenerOptions | undefined;
      type Entry = { target: EventTarget; listener: unknown; capture: boolean; signal?: AbortSignal };
      let live: Entry[] = [];
      const note = (target: EventTarget, listener: unknown, given: Options, isAdded: boolean) => {
        const {
          capture = false,
          once,
          signal,
        } = typeof given === "object" ? { ...given } : ({ capture: given } as AddEventListenerOptions);
        live = live.filter((each) => each.target !== target || each.listener !== listener || each.capture !== capture);
        if (isAdded && !once && target instanceof Reflect.get(window, owner))
          live.push({ target, listener, capture, signal });
      };
      for (const name of ["addEventListener", "removeEventListener"] as const) {
        const original = EventTarget.prototype[name];
        EventTarget.prototype[name] = function (event, listener, options) {
          if (event === type) note(this ?? window, listener, options, name === "addEventListener");
          original.call(this ?? window, event, listener, options);
        };
      }
      MediaQueryList.prototype.addListener = function (listener) {
        if (listener) this.addEventListener("change", listener);
      };
      MediaQueryList.prototype.removeListener = function (listener) {
        if (listener) this.removeEventListener("change", listener);
      };
      const isAlive = ({ target, signal }: Entry) => !signal?.aborted && (target as Node).isConnected !== false;
      Object.assign(window, { liveResources: () => live.filter(isAlive).length });
    },
    { owner, type },
  );
}

/** Counts the observers of one class that are watching something. */
async function countObservers(page: Page, kind: string) {
  await page.addInitScript((kind) => {
    const watched = new Map<object, Set<Element>>();
    const { prototype } = Reflect.get(window, kind);
    for (const name of ["observe", "unobserve", "disconnect"].filter((name) => name in prototype)) {
      const original = prototype[name];
      prototype[name] = function (element: Element, ...rest: unknown[]) {
        if (name === "observe") watched.set(this, (watched.get(this) ?? new Set<Element>()).add(element));
        else if (name === "unobserve") watched.get(this)?.delete(element);
        else watched.delete(this);
        original.call(this, element, ...rest);
      };
    }
    Object.assign(window, { liveResources: () => [...watched.values()].filter(({ size }) => size).length });
  }, kind);
}

/** Counts the timers of one kind that have yet to end. */
async function countTimers(page: Page, set: string, clear: string) {
  await page.addInitScript(
    ({ set, clear }) => {
      const live = new Set<number>();
      const [start, stop] = [Reflect.get(window, set), Reflect.get(window, clear)];
      Reflect.set(window, set, (callback: (...given: unknown[]) => void, ...rest: unknown[]) => {
        const fire = (...given: unknown[]) => {
          if (set !== "setInterval") live.delete(id);
          callback(...given);
        };
        const id = start(fire, ...rest);
        live.add(id);
        return id;
      });
      Reflect.set(window, clear, (id: number) => {
        live.delete(id);
        stop(id);
      });
      Object.assign(window, { liveResources: () => live.size });
    },
    { set, clear },
  );
}
