// Hashes of how the page looks, by which a check knows that it has come back to an earlier state.

import { usedControls } from "./actionTarget";
import { selfChangingElements } from "./ambient";
import { lineOf, type Sight, sights, stateOf } from "./outline";
import { hash } from "./privacy";
import { isWithin } from "./roots";

type Parts = [Sight, string][];

/** Each holds on to a whole outline. A round trip that a scenario makes once, it mostly makes early. */
const MAX_KEPT = 64;

const kept = new Map<string, Parts>();

export const keyOf = ({ element, role, text }: Sight) =>
  `${role ?? element.localName} ${text} ${hash(element.getAttribute("aria-label") ?? "")}`;

const hashOf = (parts: Parts) => hash(parts.map(([, words]) => words).join());

function currentParts(): Parts {
  const parts: Parts = [];
  for (const sight of sights().values()) if (sight.matters) parts.push([sight, `${keyOf(sight)},${stateOf(sight)}`]);
  return parts;
}

export const currentView = () => hashOf(currentParts());

/** The current view, which `steadyViews` will then cover. */
export function keepView(): string {
  const parts = currentParts();
  const view = hashOf(parts);
  if (kept.size < MAX_KEPT) kept.set(view, parts);
  return view;
}

/** Each kept view without the clocks and carousels, with which a page would never look the same twice. */
export function steadyViews(): Record<string, string> {
  const used = usedControls();
  const isAside = (element: Element) => element !== document.body && !used.some((each) => isWithin(each, element));
  const ignored = new Set(selfChangingElements().filter(isAside));
  if (!ignored.size) return {};
  const isSteady = ([sight]: Parts[number]) => ![...lineOf(sight)].some(({ element }) => ignored.has(element));
  return Object.fromEntries([...kept].map(([view, parts]) => [view, hashOf(parts.filter(isSteady))]));
}
