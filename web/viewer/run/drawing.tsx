// What is drawn over a picture: the recorded rectangles, focus, the pointer, and the evidence of a failure.
import type { Box, Exhibit, Glimpse, Mark, Measure } from "../model.generated";
import { clamp } from "../shared/hooks";
import { ms } from "../shared/parts";
import { placed } from "./lens";
import { percent } from "./moments";

interface RectangleProps {
  kind: string;
  name?: string;
  label: string;
  box: Box;
  lens: Box;
  below?: boolean;
}

function Rectangle({ kind, name, label, box, lens, below }: RectangleProps) {
  const across = clamp((box.x - lens.x) / lens.w, 0, 1);
  const end = clamp((box.x + box.w - lens.x) / lens.w, 0, 1);
  const down = (box.y + (below ? box.h : 0) - lens.y) / lens.h;
  // A label stays in the pane: it hangs from the side that has more room, and goes inside a box at the pane's edge.
  const side = across < 0.55 ? { left: percent(across) } : { right: percent(1 - end) };
  const rises = below ? down > 0.9 : down > 0.08;
  const isInView = end > across && box.y < lens.y + lens.h && box.y + box.h > lens.y;
  return (
    <>
      <div class={`rectangle ${kind}`} data-name={name ?? label} style={placed(box, lens)} />
      {label && isInView && (
        <span
          class={`label ${kind}`}
          style={{ ...side, top: percent(clamp(down, 0, 1)), translate: rises ? "0 -100%" : "" }}
        >
          {label}
        </span>
      )}
    </>
  );
}

interface RecordedProps {
  glimpse: Glimpse;
  targets: { name: string; box: Box }[];
  lens: Box;
  /** Everything that is known, and not only what a picture cannot tell. */
  full: boolean;
  /** Over a picture, a name for everything would hide it. */
  named: string[];
}

export function Recorded({ glimpse: { shapes, pointer, pressed }, targets, lens, full, named }: RecordedProps) {
  const isTarget = (box: Box) => targets.some((target) => JSON.stringify(target.box) === JSON.stringify(box));
  const drawn = shapes.filter(({ kind, box }) => kind === "focus" || kind === "copy" || (full && !isTarget(box)));
  const label = (name: string) => (full || named.includes(name) ? name : "");
  return (
    <>
      {targets.map(({ name, box }) => (
        <Rectangle key={name} kind="target" name={name} label={label(name)} box={box} lens={lens} />
      ))}
      {drawn.map(({ kind, called, box }, place) => (
        <Rectangle
          key={place}
          kind={kind}
          name={called}
          label={label(kind === "focus" ? kind : called)}
          box={box}
          lens={lens}
          below={kind === "focus"}
        />
      ))}
      {pointer && (
        <div class={pressed ? "pointer pressed" : "pointer"} style={placed({ ...pointer, w: 0, h: 0 }, lens)} />
      )}
    </>
  );
}

export function Marks({ marks, lens }: { marks: Mark[]; lens: Box }) {
  // The highest has its label above it and the rest below, which keeps them apart.
  const highest = marks.findIndex(({ box }) => marks.every((other) => other.box.y >= box.y - 1));
  return (
    <>
      {marks.map(({ role, label, box }, place) => (
        <Rectangle key={place} kind={role} label={label} box={box} lens={lens} below={place !== highest} />
      ))}
    </>
  );
}

function Ruler({ measure: { start, end, label }, lens }: { measure: Measure; lens: Box }) {
  const [w, h] = [Math.abs(end.x - start.x), Math.abs(end.y - start.y)];
  const box = { x: Math.min(start.x, end.x), y: Math.min(start.y, end.y), w, h };
  const middle = clamp((box.x + w / 2 - lens.x) / lens.w, 0.1, 0.9);
  const { top } = placed({ ...box, y: box.y + h / 2 }, lens);
  // The figure would hide a short line, and what that runs between.
  const beside = w > h ? "-50% 75%" : middle < 0.7 ? "12px -50%" : "calc(-100% - 12px) -50%";
  const isShort = w / lens.w < 0.4 && h / lens.h < 0.3;
  return (
    <>
      <div class={w > h ? "ruler across" : "ruler down"} style={placed(box, lens)} />
      <strong class="figure" style={{ left: percent(middle), top, translate: isShort ? beside : "-50% -50%" }}>
        {label}
      </strong>
    </>
  );
}

function Card({ caption, counts = [], values = [] }: Exhibit) {
  const most = Math.max(1, ...counts.map(({ count }) => count));
  return (
    <div class="evidence">
      <strong>{caption}</strong>
      {values.length > 0 && (
        <ol class="values">
          {values.map(({ tMs, value }, place) => (
            <li key={place}>
              <code>{value}</code> <small>{ms(tMs)}</small>
            </li>
          ))}
        </ol>
      )}
      {counts.map(({ label, count }) => (
        <div class="count" key={label}>
          <span>{label}</span>
          <i style={{ width: percent(Math.max(0, count) / most) }} />
          <b>{count}</b>
        </div>
      ))}
    </div>
  );
}

export function Evidence({ exhibit, glimpse, lens }: { exhibit: Exhibit; glimpse: Glimpse; lens: Box }) {
  const { marks = [], measure, wholeWindow, caption } = exhibit;
  return (
    <>
      {wholeWindow && <div class="locked" style={placed({ x: 0, y: 0, w: glimpse.width, h: glimpse.height }, lens)} />}
      <Marks marks={marks} lens={lens} />
      {measure && <Ruler measure={measure} lens={lens} />}
      {caption && <Card {...exhibit} />}
    </>
  );
}
