// The events around the cursor, with their data.
import { useEffect, useState } from "preact/hooks";
import type { AssertionRow } from "../model.generated";
import { clamp } from "../shared/hooks";
import { Section, Status } from "../shared/parts";
import type { Events } from "./events";
import type { Navigator } from "./position";
import { instant } from "./scale";

const ROWS = 9;
const MAX_PREVIEW_LENGTH = 300;

export function Nearby({ events, at, row }: { events: Events; at: Navigator; row?: AssertionRow }) {
  const first = clamp(at.place - (ROWS >> 1), 0, Math.max(0, events.count - ROWS));
  const places = Array.from({ length: Math.min(ROWS, events.count) }, (_, offset) => first + offset);
  const [, setLoaded] = useState(-1);
  useEffect(() => void events.load(places).then(() => setLoaded(first)), [events, first]);
  const data = (place: number) => events.data(place)?.replace(/^\{\}$/, "");
  return (
    <Section title="Events near the cursor">
      <ol class="nearby">
        {places.map((place, offset) => (
          // The key is the row, so that the focus and the elements stay while the events go by.
          <li key={offset} aria-current={place === at.place}>
            <button type="button" onClick={() => at.toEvent(place)}>
              <span class="quiet">{instant(events.time(place))}</span>
              <span class="name">
                {row?.evidence.places.includes(place) ? (
                  <Status tone={row.tone}>{events.name(place)}</Status>
                ) : (
                  events.name(place)
                )}
              </span>
              <code class="quiet">{data(place)?.slice(0, MAX_PREVIEW_LENGTH)}</code>
            </button>
          </li>
        ))}
      </ol>
      <h3>
        Event {(at.place + 1).toLocaleString("en")} of {events.count.toLocaleString("en")}: {events.name(at.place)}
      </h3>
      <pre class="data">{data(at.place) === "" ? "It has no data." : data(at.place)}</pre>
    </Section>
  );
}
