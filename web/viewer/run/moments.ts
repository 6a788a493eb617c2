// Finding what a replay showed at a moment.
import type { Box, CaseShown, Reel, Shot } from "../model.generated";

/** The place of the last item that is at or before `value`, or -1. */
function lastBy<Item>(items: Item[], value: number, key: (item: Item) => number): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (key(items[middle] as Item) <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export const latest = <Item extends { moment: number }>(items: Item[], moment: number): Item | undefined =>
  items[lastBy(items, moment, (item) => item.moment)];

export const shotAt = ({ shots }: Reel, moment: number) => (latest(shots, moment) ?? shots[0]) as Shot;

export function targetsAt({ targets }: Reel, moment: number): { name: string; box: Box }[] {
  return targets.flatMap(({ name, boxes }) => {
    const box = latest(boxes, moment)?.box;
    return box ? { name, box } : [];
  });
}

/** The last moment gets a little room of its own. */
export const lengthOf = ({ positions }: CaseShown) => (positions.at(-1) as number) * 1.02 + 16;
export const positionOf = ({ positions }: CaseShown, moment: number) => positions[moment] as number;
export const momentAt = ({ positions }: CaseShown, position: number) =>
  Math.max(0, lastBy(positions, position, Number));
export const percent = (share: number) => `${share * 100}%`;
export const placeOf = (shown: CaseShown, moment: number) => percent(positionOf(shown, moment) / lengthOf(shown));
