// What the page sees when it asks for the time, or for a random number.
import { listen, type Realm, wrap, wrapConstructor, wrapProperty } from "./natives";
import { escaped, PROBE_MS, run, settings } from "./run";

const PATIENT_READS = 200_000;
const eventTimes = new WeakMap<Event, number>();
const stampedEvents = `pointerdown pointermove pointerup pointercancel mousedown mousemove mouseup click dblclick
  touchstart touchmove touchend touchcancel keydown keyup wheel scroll input focusin focusout`.split(/\s+/);

let documentStart = 0;
let readAt = 0;
let reads = 0;
let skew = 0;

/** `performance.now()`, without the skew. Frames fall on its multiples of 16. */
export const documentTime = () => run.time - documentStart;

/** A loop that waits for a held clock would never end, so the clock gives way to a page that keeps asking. */
function pageTime(): number {
  reads = readAt === run.time ? reads + 1 : 0;
  readAt = run.time;
  if (reads > PATIENT_READS && reads % 100 === 0) {
    skew++;
    escaped("busy-wait");
  }
  return documentTime() + skew;
}

export const frameTime = () => documentTime() + skew;
const timeOrigin = () => settings.startMs + PROBE_MS + documentStart;
const pageDate = () => timeOrigin() + pageTime();

function eventTime(event: Event): number {
  if (!eventTimes.has(event)) eventTimes.set(event, frameTime());
  return eventTimes.get(event) as number;
}

function holdDates(realm: Realm): void {
  wrap(realm.Date, "now", pageDate);
  wrap(realm, "Date", () => new realm.Date().toString());
  wrapConstructor(realm, "Date", (construct, args) => (args.length ? construct(...args) : construct(pageDate())));

  const formats = realm.Intl.DateTimeFormat.prototype;
  wrap(formats, "formatToParts", (call, _, [date = pageDate()]) => call(date));
  wrapProperty<Intl.DateTimeFormat, (date?: number) => string>(formats, "format", {
    get: (_, get) => (date) => get()(date === undefined ? pageDate() : date),
  });

  if (!realm.Temporal) return;
  const { Now, Instant } = realm.Temporal;
  const instant = () => Instant.fromEpochMilliseconds(pageDate());
  const zoned = (zone = Now.timeZoneId()) => instant().toZonedDateTimeISO(zone);
  wrap(Now, "instant", instant);
  wrap(Now, "zonedDateTimeISO", (_, __, [zone]) => zoned(zone));
  wrap(Now, "plainDateTimeISO", (_, __, [zone]) => zoned(zone).toPlainDateTime());
  wrap(Now, "plainDateISO", (_, __, [zone]) => zoned(zone).toPlainDate());
  wrap(Now, "plainTimeISO", (_, __, [zone]) => zoned(zone).toPlainTime());
}

export function holdTime(realm: Realm): void {
  if (realm === window) documentStart = run.time;
  holdDates(realm);
  wrap(realm.Performance.prototype, "now", pageTime);
  wrapProperty(realm.Performance.prototype, "timeOrigin", { get: timeOrigin });
  wrapProperty(realm.Event.prototype, "timeStamp", { get: eventTime });
  // A page may keep an event and read its time later, as it does to measure the speed of a drag.
  for (const type of stampedEvents) listen(realm, type, eventTime);
  wrapProperty<AnimationTimeline, unknown>(realm.AnimationTimeline.prototype, "currentTime", {
    get: (timeline, get) => (timeline instanceof realm.DocumentTimeline ? frameTime() : get()),
  });
}

/** `Math.random` becomes mulberry32, which Trace's scenarios rely on. */
export function seedRandomness(realm: Realm): void {
  wrap(realm.Math, "random", () => {
    run.random = (run.random + 0x6d2b79f5) | 0;
    let mixed = Math.imul(run.random ^ (run.random >>> 15), run.random | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  });
}
