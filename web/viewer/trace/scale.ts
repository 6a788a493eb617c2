// Ranges of numbers, and where things fall in them.
import type { Stretch } from "../model.generated";
import { clamp } from "../shared/hooks";

export const lengthOf = ({ start, end }: Stretch) => end - start;
export const shareOf = (range: Stretch, value: number) => (value - range.start) / lengthOf(range);
export const valueAt = (range: Stretch, share: number) => range.start + share * lengthOf(range);
export const holds = ({ start, end }: Stretch, value: number) => start <= value && value <= end;
export const percent = (share: number) => `${share * 100}%`;

export function extent(values: number[]): Stretch {
  return { start: values.reduce((a, b) => Math.min(a, b)), end: values.reduce((a, b) => Math.max(a, b)) };
}

/** With a share of its length added at each end, or `empty` if it has no length. */
export function padded(range: Stretch, share: number, empty: number): Stretch {
  const room = lengthOf(range) * share || empty;
  return { start: range.start - room, end: range.end + room };
}

/** The style of a box over the part of `stretch` that is in `range`, or null if none is. */
export function boxOf(range: Stretch, stretch: Stretch) {
  if (stretch.end < range.start || stretch.start > range.end) return null;
  const [left, right] = [clamp(shareOf(range, stretch.start), 0, 1), clamp(shareOf(range, stretch.end), 0, 1)];
  return { left: percent(left), width: percent(right - left) };
}

export const CHARACTER_PX = 7;

/** A time to the microsecond, since events are often closer than a tenth of a millisecond. */
export const instant = (time: number) => `${time.toLocaleString("en", { maximumFractionDigits: 3 })} ms`;

/** Round values that are not negative, as many as have room for their labels. */
export function ticks(range: Stretch, width: number, unit: string): { share: number; label: string }[] {
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(lengthOf(range) / 10)));
  const characters = Math.round(range.end).toLocaleString("en").length + decimals + unit.length;
  const rough = lengthOf(range) / clamp(width / (CHARACTER_PX * (characters + 1)), 2, 12);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((each) => each * power >= rough) ?? 10);
  const digits = clamp(-Math.floor(Math.log10(step) + 1e-9), 0, 20);
  const first = Math.max(0, Math.ceil(range.start / step));
  return Array.from({ length: Math.max(0, Math.floor(range.end / step) - first + 1) }, (_, number) => {
    const value = (first + number) * step;
    const label = value.toLocaleString("en", { maximumFractionDigits: digits }) + unit;
    return { share: shareOf(range, value), label };
  });
}
