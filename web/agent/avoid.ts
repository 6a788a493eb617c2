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

/** Where a control leads, and by what method: a link's address, a form's, or what Rails, Turbo or htmx will send. */
function destinationOf(element: Element): string {
  const link = element.closest<HTMLAnchorElement>("a[href]");
  const { form, type } = element as HTMLButtonElement;
  const action = /submit|image/.test(type) && (element.getAttribute("formaction") ?? form?.getAttribute("action"));
  const scripted = ["data-method", "data-turbo-method", "hx-get"].map((name) => (link ?? element).getAttribute(name));
  return [link?.pathname, link?.search, action || "", ...scripted].join("\n");
}

/** The first of the patterns to avoid that the control's name or destination matches. */
export function avoidedBy(element: Element): string | undefined {
  const name = nameOf(element) || flattened(element.textContent).slice(0, 80);
  const words = [name, element.getAttribute("title"), destinationOf(element)].join("\n");
  const withCamelCaseSplit = `${words}\n${words.replace(/([a-z])([A-Z])/g, "$1 $2")}`;
  return settings.avoid?.find((pattern) => new RegExp(pattern, "i").test(withCamelCaseSplit));
}

export function isAvoided(element: Element): boolean {
  const link = element.closest<HTMLAnchorElement>("a[href]");
  const leaves = link && (link.origin !== location.origin || link.hasAttribute("download"));
  return (!!leaves && link.protocol !== "javascript:") || avoidedBy(element) !== undefined;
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
