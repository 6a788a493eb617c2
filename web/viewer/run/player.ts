// Where the transport is, and everything that moves it.
import { useEffect, useState } from "preact/hooks";
import type { CaseShown, Exhibit, RunView } from "../model.generated";
import { clamp, readLink, useLink } from "../shared/hooks";
import { lengthOf, momentAt, positionOf } from "./moments";

const MODES = ["side", "difference", "rectangles"] as const;
export type Mode = (typeof MODES)[number];

interface State {
  shown: CaseShown;
  position: number;
  /** Its place among the case's exhibits. */
  chosen: number;
  zoomed: boolean;
  mode: Mode;
  /** A pace failure is compared with the calm replay, unless the reader asks for the other build. */
  besideCalm: boolean;
  /** Undefined until the reader has moved it. */
  cut: number | undefined;
  playing: boolean;
  speed: number;
}

function opening(shown: CaseShown, chosen?: number) {
  const exhibit = chosen !== undefined || shown.opensOnExhibit ? shown.exhibits[chosen ?? 0] : undefined;
  // With nothing wrong, what the first action led to says more than the page before it.
  const moment = exhibit?.moment ?? Math.max(shown.actionsDone.lastIndexOf(1), 0);
  const position = positionOf(shown, moment);
  return { shown, position, chosen: chosen ?? 0, zoomed: !!exhibit, besideCalm: true, cut: undefined, playing: false };
}

function linked({ cases }: RunView, link: URLSearchParams): State {
  const shown = cases.find(({ name }) => name === link.get("case")) ?? (cases.at(-1) as CaseShown);
  const number = (name: string) =>
    Number.isFinite(Number.parseFloat(link.get(name) ?? "")) ? Number(link.get(name)) : undefined;
  const [action, since, finding] = [number("action"), number("after") ?? 0, (number("finding") ?? 0) - 1];
  const mode = MODES.find((each) => each === link.get("view")) ?? "side";
  const state = { ...opening(shown, shown.exhibits[finding] && finding), mode, speed: 1, cut: number("cut") };
  const [first, last] = [shown.actionsDone.indexOf(action ?? -1), shown.actionsDone.lastIndexOf(action ?? -1)];
  if (first < 0) return state;
  const position = clamp(positionOf(shown, first) + since + 0.0001, positionOf(shown, first), positionOf(shown, last));
  return { ...state, position, zoomed: state.zoomed && momentAt(shown, position) === momentAt(shown, state.position) };
}

function linkTo({ shown, position, chosen, mode, cut }: State): Record<string, string> {
  const moment = momentAt(shown, position);
  const action = shown.actionsDone[moment] as number;
  const since = positionOf(shown, moment) - positionOf(shown, shown.actionsDone.indexOf(action));
  const finding = shown.exhibits[chosen]?.moment === moment ? chosen + 1 : "";
  const members = { case: shown.name, action, after: Number(since.toFixed(3)), finding, view: mode, cut: cut ?? "" };
  return Object.fromEntries(Object.entries(members).map(([name, value]) => [name, String(value)]));
}

export function usePlayer(view: RunView) {
  const [state, setState] = useState(() => linked(view, readLink()));
  const set = (change: Partial<State>) => setState((last) => ({ ...last, ...change }));
  const { shown, playing, speed } = state;
  const [moment, length] = [momentAt(shown, state.position), lengthOf(shown)];
  const link = useLink(playing ? null : linkTo(state), (address) => setState(linked(view, address)));

  useEffect(() => {
    if (!playing) return;
    let last = performance.now();
    let frame = requestAnimationFrame(function advance() {
      const elapsed = performance.now() - last;
      last += elapsed;
      setState((now) => {
        const position = Math.min(length, now.position + Math.min(elapsed, 100) * speed);
        return now.playing ? { ...now, position, playing: position < length } : now;
      });
      frame = requestAnimationFrame(advance);
    });
    return () => cancelAnimationFrame(frame);
  }, [playing, speed, length]);

  const seek = (position: number) => set({ position: clamp(position, 0, length), playing: false, zoomed: false });
  const goTo = (to: number) => seek(positionOf(shown, clamp(to, 0, shown.positions.length - 1)));
  const starts = shown.steps.flatMap((step) => step.moment ?? []);
  const exhibit: Exhibit | undefined = shown.exhibits[state.chosen];
  return {
    ...state,
    ...{ set, seek, goTo, link, moment, length, exhibit },
    /** Frame by frame, the close-up stays. */
    step: (count: number) =>
      set({ position: positionOf(shown, clamp(moment + count, 0, shown.positions.length - 1)), playing: false }),
    previousAction: () => goTo(starts.findLast((start) => start < moment) ?? 0),
    nextAction: () => goTo(starts.find((start) => start > moment) ?? Number.POSITIVE_INFINITY),
    toggle: () =>
      set(
        playing
          ? { playing: false }
          : { playing: true, zoomed: false, ...(moment === shown.positions.length - 1 && { position: 0 }) },
      ),
    show: (chosen: number) => shown.exhibits[chosen] && set(opening(shown, chosen)),
    open: (other: CaseShown) => set(opening(other)),
  };
}

export type Player = ReturnType<typeof usePlayer>;
