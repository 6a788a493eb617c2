// The pointer on the tracks: press for the cursor, drag to pan, and pinch or Ctrl with the wheel to zoom.
import { useRef } from "preact/hooks";
import { clamp } from "../shared/hooks";
import type { Navigator } from "./position";
import { valueAt } from "./scale";

const SLACK_PX = 4;

export function useGestures({ view, isZoomed, toTime, pan, zoom }: Navigator) {
  const { current: state } = useRef({ pointers: new Map<number, number>(), travel: 0 });
  const box = (event: Event) => (event.currentTarget as Element).getBoundingClientRect();
  const share = (event: Event, x: number) => clamp((x - box(event).left) / box(event).width, 0, 1);
  const scrub = (event: PointerEvent) => toTime(valueAt(view, share(event, event.clientX)));
  return {
    onPointerDown(event: PointerEvent) {
      if (event.button) return;
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      state.travel = state.pointers.size ? Number.POSITIVE_INFINITY : 0;
      state.pointers.set(event.pointerId, event.clientX);
    },
    onPointerMove(event: PointerEvent) {
      const last = state.pointers.get(event.pointerId);
      if (last === undefined) return;
      const other = [...state.pointers].find(([id]) => id !== event.pointerId)?.[1];
      state.pointers.set(event.pointerId, event.clientX);
      state.travel += Math.abs(event.clientX - last);
      if (other !== undefined) {
        const gap = (x: number) => Math.max(Math.abs(x - other), 4 * SLACK_PX);
        zoom(gap(event.clientX) / gap(last), share(event, other));
      } else if (isZoomed) pan((last - event.clientX) / box(event).width);
      // With everything in view there is nowhere to pan to.
      else if (Number.isFinite(state.travel)) scrub(event);
    },
    onPointerUp(event: PointerEvent) {
      if (state.pointers.delete(event.pointerId) && state.travel < SLACK_PX) scrub(event);
    },
    onPointerCancel: (event: PointerEvent) => state.pointers.delete(event.pointerId),
    onWheel(event: WheelEvent) {
      const across = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
      // A trackpad's pinch arrives as a wheel with Ctrl. A plain wheel is left to scroll the page.
      if (event.ctrlKey || event.metaKey) zoom(2 ** (-clamp(event.deltaY, -50, 50) / 70), share(event, event.clientX));
      else if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY)) pan(across / box(event).width);
      else return;
      event.preventDefault();
    },
  };
}
