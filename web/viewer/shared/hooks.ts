// What every page needs from the browser: keys, sizes, dragging and the link to a moment.
import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";

export interface Shortcut {
  /** As `KeyboardEvent.key` gives it, with letters in lower case. */
  key: string;
  does: string;
  act: () => void;
}

/** A focused control keeps the keys that it needs: Space presses a button, and arrows move a slider. */
function belongsToControl({ key, target }: KeyboardEvent): boolean {
  const control = target as Element;
  if (control.closest("dialog, textarea, select, input[type=search]")) return true;
  if (key === " ") return !!control.closest("button, summary");
  return key.length > 1 && !!control.closest("[role=slider], input, [role=region][tabindex]");
}

export function useShortcuts(shortcuts: Shortcut[]): void {
  const latest = useRef(shortcuts);
  latest.current = shortcuts;
  useLayoutEffect(() => {
    function onKey(event: KeyboardEvent) {
      // On many keyboards, a bracket is typed with AltGr or Option.
      const isChord = event.metaKey || (event.ctrlKey && !event.altKey) || (event.altKey && event.key.length > 1);
      const key = event.key.length > 1 ? event.key : event.key.toLowerCase();
      const shortcut = latest.current.find((each) => each.key === key);
      if (!shortcut || isChord || belongsToControl(event)) return;
      event.preventDefault();
      shortcut.act();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

export function useSize(ref: RefObject<Element | null>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current as Element;
    const measure = () => {
      const { width, height } = element.getBoundingClientRect();
      setSize((last) => (last.width === width && last.height === height ? last : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, [ref]);
  return size;
}

export const clamp = (value: number, least: number, most: number) => Math.min(most, Math.max(least, value));

/** Handlers that follow a press and the drag after it, in shares of the box of `within`, or of the element itself. */
export function dragging(follow: (across: number, down: number) => void, within?: RefObject<Element | null>) {
  function onPointerMove(event: PointerEvent) {
    const element = event.currentTarget as Element;
    if (!element.hasPointerCapture(event.pointerId)) return;
    const { left, top, width, height } = (within?.current ?? element).getBoundingClientRect();
    follow(clamp((event.clientX - left) / width, 0, 1), clamp((event.clientY - top) / height, 0, 1));
  }
  function onPointerDown(event: PointerEvent) {
    if (event.button) return;
    (event.currentTarget as Element).setPointerCapture(event.pointerId);
    onPointerMove(event);
  }
  return { onPointerDown, onPointerMove };
}

/** The keys of a slider. `move` gets how many steps to go, which is infinite for Home and End. */
export function sliding(move: (steps: number) => void, forward: "ArrowUp" | "ArrowDown" = "ArrowUp") {
  const up = forward === "ArrowUp" ? 1 : -1;
  const steps: Record<string, number> = {
    ...{ ArrowLeft: -1, ArrowRight: 1, ArrowUp: up, ArrowDown: -up, PageUp: 10 * up, PageDown: -10 * up },
    ...{ Home: Number.NEGATIVE_INFINITY, End: Number.POSITIVE_INFINITY },
  };
  return (event: KeyboardEvent) => {
    const count = steps[event.key];
    if (!count) return;
    event.preventDefault();
    move(count);
  };
}

export const readLink = () => new URLSearchParams(location.hash.slice(1));

/** Keeps these members of the address up to date, and calls `follow` when someone else changes it. */
export function useLink(members: Record<string, string> | null, follow: (link: URLSearchParams) => void): () => string {
  const latest = useRef(follow);
  latest.current = follow;
  const hash = members && `#${new URLSearchParams({ ...Object.fromEntries(readLink()), ...members })}`;
  useEffect(() => {
    // Browsers limit how often the address may change.
    const timer = hash ? setTimeout(() => history.replaceState(null, "", hash), 150) : undefined;
    return () => clearTimeout(timer);
  }, [hash]);
  useLayoutEffect(() => {
    const onChange = () => latest.current(readLink());
    addEventListener("hashchange", onChange);
    return () => removeEventListener("hashchange", onChange);
  }, []);
  return () => new URL(hash ?? location.hash, location.href).href;
}
