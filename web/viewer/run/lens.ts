// Which part of the page a pane shows.
import { useEffect, useRef, useState } from "preact/hooks";
import type { Box, Exhibit, Glimpse } from "../model.generated";
import { clamp } from "../shared/hooks";

const MAX_ZOOM = 3;
const MARGIN_PX = 56;
const GLIDE_MS = 220;

function around(boxes: Box[], margin: number): Box {
  const x = Math.min(...boxes.map((box) => box.x)) - margin;
  const y = Math.min(...boxes.map((box) => box.y)) - margin;
  const right = Math.max(...boxes.map((box) => box.x + box.w)) + margin;
  const bottom = Math.max(...boxes.map((box) => box.y + box.h)) + margin;
  return { x, y, w: right - x, h: bottom - y };
}

export function windowOf(glimpses: Glimpse[]): Box {
  const most = (side: "width" | "height") => glimpses.reduce((size, glimpse) => Math.max(size, glimpse[side]), 0);
  return { x: 0, y: 0, w: most("width"), h: most("height") };
}

export const markedBoxes = ({ marks = [], calmMarks }: Exhibit) =>
  [...marks, ...(calmMarks ?? [])].map(({ box }) => box);

/** A part with the shape of `whole` that holds the drawing. It leaves the window only as far as the drawing does. */
export function closeUp(exhibit: Exhibit, page: Box, whole: Box): Box {
  const boxes = markedBoxes(exhibit);
  if (!boxes.length) return whole;
  const wanted = around(boxes, MARGIN_PX);
  const share = Math.max(wanted.w / whole.w, wanted.h / whole.h, 1 / MAX_ZOOM);
  const [w, h, limits] = [whole.w * share, whole.h * share, around([page, around(boxes, MARGIN_PX / 2)], 0)];
  const place = (middle: number, size: number, start: number, room: number) =>
    size > room ? start + (room - size) / 2 : clamp(middle - size / 2, start, start + room - size);
  const x = place(wanted.x + wanted.w / 2, w, limits.x, limits.w);
  return { x, y: place(wanted.y + wanted.h / 2, h, limits.y, limits.h), w, h };
}

/** Follows `goal` smoothly, so that the reader sees where a close-up was taken from. */
export function useGlide({ x, y, w, h }: Box): Box {
  const [lens, setLens] = useState({ x, y, w, h });
  const current = useRef(lens);
  current.current = lens;
  useEffect(() => {
    const [from, began] = [current.current, performance.now()];
    const isInstant = matchMedia("(prefers-reduced-motion: reduce)").matches;
    let frame = 0;
    (function move() {
      const left = isInstant ? 0 : (1 - Math.min(1, (performance.now() - began) / GLIDE_MS)) ** 3;
      const toward = (goal: number, start: number) => goal + (start - goal) * left;
      setLens({ x: toward(x, from.x), y: toward(y, from.y), w: toward(w, from.w), h: toward(h, from.h) });
      if (left) frame = requestAnimationFrame(move);
    })();
    return () => cancelAnimationFrame(frame);
  }, [x, y, w, h]);
  return lens;
}

/** As CSS, for an element inside a pane that shows `lens`. */
export function placed({ x, y, w, h }: Box, lens: Box) {
  const [across, down] = [(size: number) => `${(size / lens.w) * 100}%`, (size: number) => `${(size / lens.h) * 100}%`];
  return { left: across(x - lens.x), top: down(y - lens.y), width: across(w), height: down(h) };
}
