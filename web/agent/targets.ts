// Finds the elements that a target means.
import { Ivya } from "ivya";
import { isElementVisible } from "ivya/utils";
import { ariaRoleOf, describe, isHidden, isRendered, nameOf, whileStill } from "./elements";
import type { Target } from "./model.generated";
import { catchUp, everyElement, isDocument, openRoots } from "./roots";
import { page, Refusal } from "./run";

/** The elements that can have a common role without stating it. Asking each of a large page for its role is slow. */
const TAGS_OF_ROLE = new Map([
  ["button", ["button", "input"]],
  ["link", ["a", "area"]],
  ["textbox", ["input", "textarea"]],
  ["combobox", ["input", "select"]],
  ["checkbox", ["input"]],
  ["dialog", ["dialog"]],
]);

const known = new Map<string, Element[]>();
let knownVersion = -1;

/** Remembers a search until the DOM changes. */
function remembered(key: string, search: () => Element[]): Element[] {
  catchUp();
  if (knownVersion !== page.version) known.clear();
  knownVersion = page.version;
  if (!known.has(key)) known.set(key, search());
  return known.get(key) as Element[];
}

function select(selector: string): Element[] {
  try {
    return openRoots().flatMap((root) => [...root.querySelectorAll(selector)]);
  } catch {
    throw new Refusal(`"${selector}" is not a CSS selector`);
  }
}

function withRole(role: string): Element[] {
  const elements = remembered("*", () => everyElement());
  const tags = TAGS_OF_ROLE.get(role);
  const could = (element: Element) => !tags || tags.includes(element.localName) || element.hasAttribute("role");
  return remembered(`role ${role}`, () => elements.filter((element) => could(element) && ariaRoleOf(element) === role));
}

/** Working out a name takes styles. Most elements can be ruled out by their markup alone. */
function couldBeNamed(element: Element, name: string): boolean {
  if (element.hasAttribute("aria-labelledby") || element.hasAttribute("title") || element.shadowRoot) return true;
  const label = element.getAttribute("aria-label")?.trim();
  if (label) return label.replace(/\s+/g, " ") === name;
  if (element.childElementCount || !element.matches("a, button, li, td, option, h1, h2, h3, h4, div, span"))
    return true;
  if (element.id && (element as HTMLButtonElement).labels?.length) return true;
  return name.includes((element.textContent ?? "").replace(/\s+/g, " ").trim()) || !!element.closest("label");
}

function search({ role, name, text, label, testId, css, traceId }: Target): Element[] {
  if (css) return select(css);
  if (role) {
    const wanted = name?.replace(/\s+/g, " ").trim();
    const elements = withRole(role);
    if (!wanted) return elements;
    return whileStill(() => elements.filter((element) => couldBeNamed(element, wanted) && nameOf(element) === wanted));
  }
  if (!text && !label)
    return select(`[data-${testId ? "testid" : "trace-id"}="${CSS.escape(testId ?? traceId ?? "")}"]`);
  const ivya = Ivya.create({ browser: "chromium" });
  return openRoots()
    .filter(isDocument)
    .flatMap((root) =>
      text
        ? ivya.queryAllByText(text, { exact: true }, root)
        : ivya.queryAllByLabelText(label as string, { exact: true }, root),
    );
}

/** Every match, hidden ones too. `nth` counts those that a user can reach, if there are any. */
export function matches(target: Target): Element[] {
  // A selector can depend on more than the DOM, as `:focus` and `:checked` do.
  const all = target.css ? search(target) : remembered(JSON.stringify(target), () => search(target));
  if (target.nth == null) return all;
  const live = all.filter((element) => !isHidden(element));
  return (live.length ? live : all.filter(isRendered)).slice(target.nth, target.nth + 1);
}

/** Actions find a target as a user does. Observation goes by its trace id, which outlasts a change of name. */
export function observedMatches(target: Target): Element[] {
  return matches(target.traceId ? { traceId: target.traceId, nth: target.nth } : target);
}

function list(elements: Element[]): string {
  return elements.slice(0, 5).map(describe).join(", ") + (elements.length > 5 ? ", …" : "");
}

/** The one element that an action is aimed at. */
export function locate(target: Target, called: string): Element {
  const all = matches(target);
  const live = all.filter((element) => !isHidden(element));
  const usable = (live.length || target.role ? live : all).filter(isElementVisible);
  if (usable.length === 1) return usable[0] as Element;
  if (usable.length) throw new Refusal(`${called} matches ${usable.length} elements (${list(usable)}); add nth`);
  if (all.length) throw new Refusal(`${called} is on the page but hidden`);
  const others = target.role ? withRole(target.role).filter((element) => !isHidden(element)) : [];
  throw new Refusal(`${called} is not on the page${others.length ? `, which has ${list(others)}` : ""}`);
}
