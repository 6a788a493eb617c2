// What the page sees when it asks for the time, or for a random number.
import { holdCookies } from "./cookies";
import { listen, type Realm, wrap, wrapConstructor, wrapProperty } from "./natives";
import { escaped, PROBE_MS, run, settings } from "./run";

const eventTimes = new WeakMap<Event, number>();
const stampedEvents = `pointerdown pointermove pointerup pointercancel mousedown mousemove mouseup click dblclick
  touchstart touchmove touchend touchcancel keydown keyup wheel scroll input focusin focusout`.split(/\s+/);
const isBusyWaiting = detectBusyWaits();

let documentStart = 0;
let skew = 0;

/**
 * A loop that waits for a held clock would never end, so the clock gives way to code that keeps asking.
 * The function that this gives is told of each reading, and says whether to add a millisecond.
 */
export function detectBusyWaits(): (time: number) => boolean {
  const PATIENT_READS = 200_000;
  const READS_PER_MS = 100;
  let [readAt, reads] = [0, 0];
  return (time) => {
    reads = readAt === time ? reads + 1 : 0;
    readAt = time;
    return reads > PATIENT_READS && reads % READS_PER_MS === 0;
  };
}

/** `performance.now()`, without the skew. Frames fall on its multiples of 16. */
export const documentTime = () => run.time - documentStart;
export const frameTime = () => documentTime() + skew;

function pageTime(): number {
  if (isBusyWaiting(run.time)) {
    skew++;
    escaped("busy-wait");
  }
  return frameTime();
}

const timeOrigin = () => settings.startMs + PROBE_MS + documentStart;
/** `Date.now()`, for the agent's own use. */
export const heldDate = () => timeOrigin() + frameTime();

function eventTime(event: Event): number {
  if (!eventTimes.has(event)) eventTimes.set(event, pageTime());
  return eventTimes.get(event) as number;
}

export function holdDates(realm: Realm, date: () => number): void {
  wrap(realm.Date, "now", date);
  wrap(realm, "Date", () => new realm.Date().toString());
  wrapConstructor(realm, "Date", (construct, args) => (args.length ? construct(...args) : construct(date())));
  wrapConstructor(realm, "File", (construct, args) => {
    const [parts, name, options] = args;
    const isUndated = args.length >= 2 && options?.lastModified === undefined;
    if (!isUndated) return construct(...args);
    return construct(parts, name, { type: options?.type, endings: options?.endings, lastModified: date() });
  });

  const formats = realm.Intl.DateTimeFormat.prototype;
  wrap(formats, "formatToParts", (call, _, [given = date()]) => call(given));
  wrapProperty<Intl.DateTimeFormat, (given?: number) => string>(formats, "format", {
    get: (_, get) => (given) => get()(given === undefined ? date() : given),
  });

  if (!realm.Temporal) return;
  const { Now, Instant } = realm.Temporal;
  const instant = () => Instant.fromEpochMilliseconds(date());
  const zoned = (zone = Now.timeZoneId()) => instant().toZonedDateTimeISO(zone);
  wrap(Now, "instant", instant);
  wrap(Now, "zonedDateTimeISO", (_, __, [zone]) => zoned(zone));
  wrap(Now, "plainDateTimeISO", (_, __, [zone]) => zoned(zone).toPlainDateTime());
  wrap(Now, "plainDateISO", (_, __, [zone]) => zoned(zone).toPlainDate());
  wrap(Now, "plainTimeISO", (_, __, [zone]) => zoned(zone).toPlainTime());
}

export function holdPerformance(realm: Realm, origin: () => number, elapsed: () => number): void {
  const { prototype } = realm.Performance;
  wrap(prototype, "now", elapsed);
  wrapProperty(prototype, "timeOrigin", { get: origin });
  wrap(prototype, "toJSON", (call) => ({ ...call(), timeOrigin: origin() }));

  // Arguments that are not valid are passed on as they are, for the browser to refuse.
  const mark = <Mark>(make: (...args: unknown[]) => Mark, args: unknown[]) => {
    const options = (args[1] ?? {}) as PerformanceMarkOptions;
    if (!args.length || typeof options !== "object" || options.startTime !== undefined) return make(...args);
    return make(args[0], { detail: options.detail, startTime: elapsed() });
  };
  wrap(prototype, "mark", (call, _, args) => mark(call, args));
  wrapConstructor(realm, "PerformanceMark", mark);
  wrap(prototype, "measure", (call, _, args) => {
    const [name, from, endMark] = args;
    const isOptions = from === undefined || typeof from === "object";
    const { start, end, duration, detail }: PerformanceMeasureOptions = isOptions ? { ...from } : { start: `${from}` };
    const isOpenEnded = endMark === undefined && end === undefined && duration === undefined;
    if (!args.length || !isOpenEnded || (start === undefined && detail !== undefined)) return call(...args);
    return call(name, { start, end: elapsed(), detail });
  });
}

/** The page loads with the clock stopped, so each stage of the loading that has been reached is at its origin. */
function holdNavigationTiming({ PerformanceTiming }: Realm): void {
  for (const stage of Object.keys(PerformanceTiming.prototype)) {
    wrapProperty<PerformanceTiming, number>(PerformanceTiming.prototype, stage, {
      get: (_, get) => get() && timeOrigin(),
    });
  }
  wrap(PerformanceTiming.prototype, "toJSON", (call, timing) =>
    Object.fromEntries(Object.keys(call()).map((stage) => [stage, timing[stage as "fetchStart"]])),
  );
}

function holdTimelines(realm: Realm): void {
  const origins = new WeakMap<object, number>();
  wrapConstructor<DocumentTimeline>(realm, "DocumentTimeline", (construct, args) => {
    const timeline = construct(...args);
    origins.set(timeline, args[0]?.originTime ?? 0);
    return timeline;
  });
  wrapProperty<AnimationTimeline, unknown>(realm.AnimationTimeline.prototype, "currentTime", {
    get: (timeline, get) =>
      timeline instanceof realm.DocumentTimeline ? frameTime() - (origins.get(timeline) ?? 0) : get(),
  });
}

export function holdTime(realm: Realm): void {
  if (realm === window) documentStart = run.time;
  holdDates(realm, () => timeOrigin() + pageTime());
  holdPerformance(realm, timeOrigin, pageTime);
  holdNavigationTiming(realm);
  holdTimelines(realm);
  holdCookies(realm, heldDate);
  wrapProperty(realm.Event.prototype, "timeStamp", { get: eventTime });
  // A page may keep an event and read its time later, as it does to measure the speed of a drag.
  for (const type of stampedEvents) listen(realm, type, eventTime);
}

/** `Math.random` becomes mulberry32, which Trace's scenarios rely on. */
export function seedMath(realm: Realm, state: { random: number }): void {
  wrap(realm.Math, "random", () => {
    state.random = (state.random + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state.random ^ (state.random >>> 15), state.random | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  });
}

export function seedRandomness(realm: Realm): void {
  seedMath(realm, run);
}
