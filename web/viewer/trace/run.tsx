// One run: its chart, its assertions and the events at the cursor, all on one position.
import { useMemo, useRef } from "preact/hooks";
import type { AssertionRow, Waterfall } from "../model.generated";
import type { Shortcut } from "../shared/hooks";
import { CopyButton, counted, Section, Status } from "../shared/parts";
import type { Events } from "./events";
import { Nearby } from "./nearby";
import type { Navigator } from "./position";
import { Chart } from "./waterfall";

const ZOOM = 2;
const PAN = 0.2;

export function shortcutsOf(at: Navigator): Shortcut[] {
  return [
    { key: "[", does: "Previous event", act: () => at.stepEvent(-1) },
    { key: "]", does: "Next event", act: () => at.stepEvent(1) },
    { key: "{", does: "Previous span", act: () => at.stepSpan(-1) },
    { key: "}", does: "Next span", act: () => at.stepSpan(1) },
    ...(at.hasFailure ? [{ key: "f", does: "Go to the failure, and then to the next", act: at.toFailure }] : []),
    { key: "+", does: "Zoom in; or pinch, or Ctrl and the wheel", act: () => at.zoom(ZOOM) },
    { key: "=", does: "Zoom in", act: () => at.zoom(ZOOM) },
    { key: "-", does: "Zoom out", act: () => at.zoom(1 / ZOOM) },
    { key: "0", does: "Show the whole run", act: at.fit },
    { key: "ArrowLeft", does: "Pan to earlier; or drag the tracks", act: () => at.pan(-PAN) },
    { key: "ArrowRight", does: "Pan to later", act: () => at.pan(PAN) },
  ];
}

function Controls({ at }: { at: Navigator }) {
  const button = (label: string, face: string, act: () => void) => (
    <button type="button" aria-label={label} title={label} onClick={act}>
      {face}
    </button>
  );
  return (
    <div class="controls">
      {at.hasFailure && (
        <button type="button" onClick={at.toFailure} aria-keyshortcuts="F">
          Failure <kbd>F</kbd>
        </button>
      )}
      <span class="choice">
        {button("Previous event", "‹", () => at.stepEvent(-1))}
        {button("Next event", "›", () => at.stepEvent(1))}
      </span>
      <span class="choice">
        {button("Zoom out", "−", () => at.zoom(1 / ZOOM))}
        {button("Zoom in", "+", () => at.zoom(ZOOM))}
        {button("Show all", "All", at.fit)}
      </span>
      <CopyButton text={at.link}>Copy link</CopyButton>
    </div>
  );
}

function Assertion({ row, isChosen, choose }: { row: AssertionRow; isChosen: boolean; choose: () => void }) {
  const { places, caption } = row.evidence;
  return (
    <li>
      <button type="button" class={row.tone} aria-current={isChosen} onClick={choose}>
        <span class="heading">
          <b>{row.id}</b> <Status tone={row.tone}>{row.status}</Status>
        </span>
        <span>{row.message}</span>
        <small class="quiet">{places.length ? `Points at ${counted(places.length, "event")}` : caption}</small>
      </button>
    </li>
  );
}

export function Run({ waterfall, events, at }: { waterfall: Waterfall; events: Events; at: Navigator }) {
  const { title, assertions, spans } = waterfall;
  const chart = useRef<HTMLElement>(null);
  const row = at.assertion === null ? undefined : assertions[at.assertion];
  const bar = at.span === null ? undefined : spans[at.span];
  const list = useMemo(() => {
    function choose(number: number) {
      at.toAssertion(number);
      chart.current?.scrollIntoView({ block: "nearest" });
      // Under very many spans, the lanes may still be out of sight.
      requestAnimationFrame(() => chart.current?.querySelector(".mark")?.scrollIntoView({ block: "nearest" }));
    }
    return assertions.map((each, number) => (
      <Assertion key={number} row={each} isChosen={number === at.assertion} choose={() => choose(number)} />
    ));
  }, [assertions, at.assertion]);
  const isEmpty = !events.count && !spans.length;
  return (
    <div class={assertions.length ? "timeline judged" : "timeline"}>
      <section class="card" aria-label={title} ref={chart}>
        <div class="heading">
          <h2>{title}</h2>
          {!isEmpty && <Controls at={at} />}
        </div>
        {isEmpty ? <p>The run recorded no event.</p> : <Chart waterfall={waterfall} events={events} at={at} />}
        <p class="caption" aria-live="polite">
          {row && <Status tone={row.tone}>{row.id}</Status>}
          {bar && <b>{bar.id}</b>} {row?.evidence.caption ?? bar?.note}
          {!row && !bar && !isEmpty && (
            <span class="quiet">Each tick is an event. Drag along the ruler to move the cursor.</span>
          )}
        </p>
      </section>
      {events.count > 0 && <Nearby events={events} at={at} row={row} />}
      {assertions.length > 0 && (
        <Section title="Assertions">
          <ul class="assertions">{list}</ul>
        </Section>
      )}
    </div>
  );
}
