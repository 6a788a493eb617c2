// What to call an element that no scenario has named, and how a scenario could find it again.
import { ariaRoleOf, isHidden, nameOf } from "./elements";
import type { Target } from "./model.generated";
import { hash, masked } from "./privacy";
import { parentOf } from "./roots";
import { matches } from "./targets";

export const CONTROL_ROLES = new Set(
  `button link tab menuitem menuitemcheckbox menuitemradio option checkbox radio switch textbox searchbox combobox
  slider spinbutton treeitem`.split(/\s+/),
);
/** Names are page text, so only those of controls and of what they open are ever written down. */
const NAMED_ROLES = new Set([...CONTROL_ROLES, "dialog", "alertdialog", "menu", "listbox", "separator"]);
const FOCUSABLE =
  "a[href], button, input, select, textarea, summary, [contenteditable], [tabindex]:not([tabindex^='-'])";

export const isFocusable = (element: Element) => element.matches(FOCUSABLE);
export const isControl = (element: Element) => CONTROL_ROLES.has(roleOf(element) ?? "") || isFocusable(element);
export const flattened = (text: string | null) => (text ?? "").replace(/\s+/g, " ").trim();

export function roleOf(element: Element): string | null {
  const role = ariaRoleOf(element);
  return role === "generic" || role === "presentation" || role === "none" ? null : role;
}

export function controlAround(element: Element | null): Element | null {
  for (let node = element; node; node = parentOf(node)) if (isControl(node)) return node;
  return null;
}

/** A few words for a sentence. */
export function called(element: Element): string {
  const role = roleOf(element);
  const name = role && NAMED_ROLES.has(role) && masked(nameOf(element));
  if (name) return `${role} "${name.length > 60 ? `${name.slice(0, 60)}…` : name}"`;
  return role ? `the ${role}` : `a <${element.localName}>`;
}

/** A key, but for what tells twins apart. Ids and classes are left out, since builds generate them. */
export function sharedKey(element: Element): string {
  const words = called(element);
  if (words.endsWith('"')) return words;
  const text = element.getAttribute("aria-label") ?? flattened(element.textContent).replace(/\d+/g, "");
  return `${roleOf(element) ?? element.localName} ${hash(text)}`;
}

/** Twins that have a name are told apart by their order. */
export const keyOfTwin = (shared: string, order: number) =>
  order > 0 && shared.endsWith('"') ? `${shared} ${order}` : shared;

export const tokenOf = (key: string) => `${key.split(" ")[0]} ${hash(key)}`;

export function named(element: Element): { key: string; called: string; token: string } {
  const [role, shared] = [roleOf(element), sharedKey(element)];
  const order = role && shared.endsWith('"') ? matches({ role, name: nameOf(element) }).indexOf(element) : 0;
  const key = keyOfTwin(shared, order);
  return { key, called: called(element), token: tokenOf(key) };
}

function selectorFor(element: Element): string {
  const { parentElement, localName } = element;
  if (!parentElement || localName === "body") return localName;
  const place = [...parentElement.children].filter((sibling) => sibling.localName === localName).indexOf(element);
  return `${selectorFor(parentElement)} > ${localName}:nth-of-type(${place + 1})`;
}

/** The plainest target that means this element and no other. */
export function targetFor(element: Element): Target {
  const role = roleOf(element);
  const name = role && nameOf(element);
  const text = element.childElementCount ? "" : flattened(element.textContent);
  const label = flattened((element as HTMLInputElement).labels?.[0]?.textContent ?? element.getAttribute("aria-label"));
  const testId = element.getAttribute("data-testid");
  const ways: (Target | "" | null | false)[] = [
    role && name && name.length <= 80 && { role, name },
    label && { label },
    testId && { testId },
    role && { role },
    text && text.length <= 80 && !isFocusable(element) && { text },
    { css: selectorFor(element) },
  ];
  for (const way of ways) {
    const live = way ? matches(way).filter((match) => !isHidden(match)) : [];
    if (way && live.includes(element)) return live.length > 1 ? { ...way, nth: live.indexOf(element) } : way;
  }
  return { css: selectorFor(element) };
}
