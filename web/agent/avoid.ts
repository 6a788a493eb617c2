// While exploring, some controls are never to be touched. Leaving them out of the choice is not enough: a key,
// a drag or a shrunken scenario can land on one too, so their events are stopped here.
import { describe, nameOf } from "./elements";
import { controlAround, flattened } from "./naming";
import { listen, type Realm } from "./natives";
import { Refusal, settings } from "./run";

const ACTIVATING = "pointerdown pointerup mousedown mouseup touchstart touchend click dblclick keydown keyup".split(
  " ",
);
const HARMLESS_KEY = /^(Tab|Shift|Escape)$/;

let touched: Refusal | undefined;

export function isAvoided(element: Element): boolean {
  const link = element.closest("a[href]") as HTMLAnchorElement | null;
  const leaves = link && (link.origin !== location.origin || link.target === "_blank" || link.hasAttribute("download"));
  if (leaves && link.protocol !== "javascript:") return true;
  const words = [nameOf(element) || flattened(element.textContent).slice(0, 80), link?.pathname].join("\n");
  return (settings.avoid ?? []).some((pattern) => new RegExp(pattern, "i").test(words));
}

export function guardAvoided(realm: Realm): void {
  const stop = (event: KeyboardEvent) => {
    const element = event.composedPath()[0] as Element;
    if (!element.matches || HARMLESS_KEY.test(event.key)) return;
    const root = element.getRootNode() as Document;
    const highlighted =
      event.key === "Enter" && root.getElementById?.(element.getAttribute("aria-activedescendant") ?? "");
    const control = highlighted || controlAround(element) || (element.childElementCount ? null : element);
    if (!control || control.matches("html, body") || !isAvoided(control)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    touched ??= new Refusal(`${describe(control)} is to be avoided`);
  };
  for (const type of ACTIVATING) listen(realm, type, stop, false);
  if (realm !== window) return;
  const stay = (event: NavigateEvent) => {
    if (new URL(event.destination.url).origin !== location.origin) event.preventDefault();
  };
  listen(navigation, "navigate", stay, false);
}

export function checkAvoided(): void {
  if (touched) throw touched;
}
