// Spans over a lane of events for each source, on one axis of time.
import { useMemo } from "preact/hooks";
import type { AssertionRow, SpanBar, Stretch, Waterfall } from "../model.generated";
import { dragging, sliding } from "../shared/hooks";
import { ms } from "../shared/parts";
import { Axis } from "./axis";
import type { Events } from "./events";
import { useGestures } from "./gestures";
import { LaneCanvas } from "./lane";
import type { Navigator } from "./position";
import { boxOf, holds, instant, lengthOf, percent, shareOf, valueAt } from "./scale";

const STEPS_IN_VIEW = 100;

function SpanTrack({ bar: { stretch, note, isRegression }, view }: { bar: SpanBar; view: Stretch }) {
  if (!stretch) return <div class="track skipped quiet">{note}</div>;
  const box = boxOf(view, stretch);
  const [before, after] = [shareOf(view, stretch.start), 1 - shareOf(view, stretch.end)];
  const side = after > 0.35 ? "after" : before > 0.35 ? "before" : "inside";
  return (
    <div class="track">
      {box && (
        <div class={isRegression ? "bar worse" : "bar"} style={box}>
          <span class={side}>{ms(lengthOf(stretch))}</span>
        </div>
      )}
    </div>
  );
}

function Marks({ row, lane, events, view }: { row: AssertionRow; lane: number; events: Events; view: Stretch }) {
  const places = row.evidence.places.filter(
    (place) => events.key(place).lane === lane && holds(view, events.time(place)),
  );
  return places.map((place) => (
    <i key={place} class={`mark ${row.tone}`} style={{ left: percent(shareOf(view, events.time(place))) }} />
  ));
}

interface ChartProps {
  waterfall: Waterfall;
  events: Events;
  at: Navigator;
}

export function Chart({ waterfall: { spans, assertions }, events, at }: ChartProps) {
  const { view, time, whole } = at;
  const row = at.assertion === null ? undefined : assertions[at.assertion];
  const gestures = useGestures(at);
  // Scrubbing moves only the cursor, so the rows are not made again for it.
  const names = useMemo(
    () => (
      <div class="names">
        {spans.map((bar, number) => (
          <button
            type="button"
            key={number}
            title={bar.id}
            aria-pressed={number === at.span}
            onClick={() => at.toSpan(number)}
          >
            {bar.id}
          </button>
        ))}
        {events.lanes.map(({ name, times }) => (
          <div key={name} title={name}>
            <span>{name}</span> <small class="quiet">{times.length.toLocaleString("en")}</small>
          </div>
        ))}
      </div>
    ),
    [events, at.span],
  );
  const tracks = useMemo(
    () => (
      <>
        {row?.evidence.stretches.map((stretch, number) => {
          const box = boxOf(view, stretch);
          return box && <div key={number} class={`stretch ${row.tone}`} style={box} />;
        })}
        {spans.map((bar, number) => (
          <SpanTrack key={number} bar={bar} view={view} />
        ))}
        {events.lanes.map(({ name, times, places }, lane) => (
          <div class="track lane" key={name}>
            <LaneCanvas times={times} view={view} label={(number) => events.key(places[number] as number).event} />
            {row && <Marks row={row} lane={lane} events={events} view={view} />}
          </div>
        ))}
      </>
    ),
    [events, view, row],
  );
  const cursor = holds(view, time) && <div class="cursor" style={{ left: percent(shareOf(view, time)) }} />;
  return (
    <div class="chart">
      <div class="scales">
        {" "}
        <span class="quiet">Whole run</span>
        <div class="overview" {...dragging((across) => at.centre(valueAt(whole, across)))}>
          <LaneCanvas times={events.times} view={whole} />
          <div class="window" style={boxOf(whole, view) ?? {}} />
        </div>
        <b class="now">{instant(time)}</b>
        <div
          class="ruler"
          role="slider"
          tabIndex={0}
          aria-label="Cursor"
          aria-valuemin={at.recorded.start}
          aria-valuemax={at.recorded.end}
          aria-valuenow={time}
          aria-valuetext={instant(time)}
          onKeyDown={sliding((steps) => at.toTime(time + (steps * lengthOf(view)) / STEPS_IN_VIEW))}
          {...dragging((across) => at.toTime(valueAt(view, across)))}
        >
          <Axis range={view} unit=" ms" />
          {cursor}
        </div>
      </div>{" "}
      <div class="rows">
        {names}
        <div class={at.isZoomed ? "tracks zoomed" : "tracks"} {...gestures}>
          {tracks}
          {cursor}
        </div>
      </div>
    </div>
  );
}
