// Where the reader is in a timeline, and every way to move.
import { useMemo, useState } from "preact/hooks";
import type { AssertionRow, Stretch, Waterfall } from "../model.generated";
import { clamp, readLink, useLink } from "../shared/hooks";
import { type Events, firstFrom } from "./events";
import { extent, holds, lengthOf, padded, shareOf, valueAt } from "./scale";

const MIN_VIEW_MS = 0.005;
const NEIGHBOURS_IN_VIEW = 12;

interface Position {
  time: number;
  /** The event at or nearest to the cursor. Several may share one time. */
  place: number;
  view: Stretch;
  assertion: number | null;
  span: number | null;
}

export type Navigator = ReturnType<typeof usePosition>;

const isBroken = ({ status }: AssertionRow) => status === "fail" || status === "error";

export function usePosition({ spans, assertions, stoppedEarly }: Waterfall, events: Events) {
  const [recorded, whole] = useMemo(() => {
    const ends = spans.flatMap(({ stretch }) => (stretch ? [stretch.start, stretch.end] : []));
    const range = extent([
      ...ends,
      ...(events.count || !ends.length ? [events.time(0), events.time(events.count)] : []),
    ]);
    return [range, padded(range, 0.03, 1)];
  }, [spans, events]);

  function within(start: number, wanted: number): Stretch {
    if (wanted >= lengthOf(whole)) return whole;
    const length = Math.max(wanted, MIN_VIEW_MS);
    const first = clamp(start, whole.start, whole.end - length);
    return { start: first, end: first + length };
  }

  const centred = (view: Stretch, time: number) => within(time - lengthOf(view) / 2, lengthOf(view));

  /** Shows all these times, and enough events around the cursor to make sense of them. */
  function framing(times: number[], place: number): Stretch {
    const around = [events.time(place - NEIGHBOURS_IN_VIEW), events.time(place + NEIGHBOURS_IN_VIEW)];
    const range = padded(extent([...times, ...around]), 0.1, 1);
    return within(range.start, lengthOf(range));
  }

  function atTime(from: Position, wanted: number, place = events.nearest(wanted)): Position {
    const time = clamp(wanted, recorded.start, recorded.end);
    return { ...from, time, place, view: holds(from.view, time) ? from.view : centred(from.view, time) };
  }

  function atEvent(from: Position, wanted: number): Position {
    const place = clamp(wanted, 0, events.count - 1);
    return events.count ? atTime(from, events.time(place), place) : from;
  }

  function atAssertion(from: Position, assertion: number): Position {
    const { places, stretches } = (assertions[assertion] as AssertionRow).evidence;
    const chosen = { ...from, assertion, span: null };
    if (places[0] === undefined) return { ...chosen, view: whole };
    const times = [...places.map((place) => events.time(place)), ...stretches.map(({ end }) => end)];
    return { ...atEvent(chosen, places[0]), view: framing(times, places[0]) };
  }

  function atSpan(from: Position, span: number): Position {
    const stretch = spans[span]?.stretch;
    const chosen = stretch ? atTime(from, stretch.start) : from;
    return {
      ...chosen,
      span,
      assertion: null,
      view: stretch ? framing([stretch.start, stretch.end], chosen.place) : from.view,
    };
  }

  const failures = [
    ...(stoppedEarly && !assertions.some(({ status }) => status === "error")
      ? [(from: Position) => atEvent({ ...from, assertion: null, span: null, view: whole }, events.count)]
      : []),
    ...assertions.flatMap((row, at) => (isBroken(row) ? [(from: Position) => atAssertion(from, at)] : [])),
    ...spans.flatMap((bar, at) => (bar.isRegression ? [(from: Position) => atSpan(from, at)] : [])),
  ];

  function linked(link: URLSearchParams): Position {
    const number = (name: string) => Number.parseFloat(link.get(name) ?? "");
    const start = { time: recorded.start, place: 0, view: whole, assertion: null, span: null };
    const [assertion, span] = [number("assertion") - 1, number("span") - 1];
    let next: Position = failures[0]?.(start) ?? start;
    if (link.has("t")) next = start;
    if (assertions[assertion]) next = atAssertion(next, assertion);
    else if (spans[span]) next = atSpan(next, span);
    const length = number("to") - number("from");
    if (length > 0 && Number.isFinite(length)) next = { ...next, view: within(number("from"), length) };
    if (Number.isFinite(number("t"))) next = atTime(next, number("t"));
    const place = number("event") - 1;
    return events.times[place] !== undefined && (!link.has("t") || events.time(place) === events.time(next.place))
      ? atTime(next, link.has("t") ? next.time : events.time(place), place)
      : next;
  }

  const [position, move] = useState(() => linked(readLink()));
  const ordinal = (place: number | null) => (place === null ? "" : String(place + 1));
  const members = {
    t: String(position.time),
    event: ordinal(position.place),
    from: position.view.start.toFixed(4),
    to: position.view.end.toFixed(4),
    assertion: ordinal(position.assertion),
    span: ordinal(position.span),
  };
  const link = useLink(members, (changed) => move(linked(changed)));

  return {
    ...position,
    recorded,
    whole,
    link,
    hasFailure: failures.length > 0,
    isZoomed: position.view !== whole,
    toTime: (time: number) => move((from) => atTime(from, Number(time.toFixed(4)))),
    toEvent: (place: number) => move((from) => atEvent(from, place)),
    toAssertion: (assertion: number) => move((from) => atAssertion(from, assertion)),
    toSpan: (span: number) => move((from) => atSpan(from, span)),
    /** From a failure, it goes on to the next. */
    toFailure: () =>
      move((from) => {
        const stops = failures.map((go) => go(from));
        const isHere = (stop: Position) =>
          stop.assertion === from.assertion && stop.span === from.span && stop.time === from.time;
        return stops[(stops.findIndex(isHere) + 1) % stops.length] ?? from;
      }),
    stepEvent: (step: 1 | -1) =>
      move((from) => {
        if (events.time(from.place) === from.time) return atEvent(from, from.place + step);
        return atEvent(from, firstFrom(events.times, from.time) - (step < 0 ? 1 : 0));
      }),
    stepSpan: (step: 1 | -1) =>
      move((from) => {
        const next = from.span === null ? (step > 0 ? 0 : spans.length - 1) : from.span + step;
        return spans[next] ? atSpan(from, next) : from;
      }),
    /** About a share of the view, or else about the cursor if that is in view. */
    zoom: (factor: number, about?: number) =>
      move((from) => {
        const share = about ?? (holds(from.view, from.time) ? shareOf(from.view, from.time) : 0.5);
        const length = Math.max(lengthOf(from.view) / factor, MIN_VIEW_MS);
        return { ...from, view: within(valueAt(from.view, share) - share * length, length) };
      }),
    pan: (share: number) => move((from) => ({ ...from, view: within(valueAt(from.view, share), lengthOf(from.view)) })),
    centre: (time: number) => move((from) => ({ ...from, view: centred(from.view, time) })),
    fit: () => move((from) => ({ ...from, view: whole })),
  };
}
