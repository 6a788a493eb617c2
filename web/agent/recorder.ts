// Writes down what happens. It reads no text and no input value into the timeline, and judges nothing.
import { checkAdapter, recordState } from "./adapter";
import { noteAnimationStarts } from "./ambient";
import { boxOf, focusedElement, frameOffset, isHidden, isRendered, nodeNumber, plainBox } from "./elements";
import type { Expression, Relation, Target } from "./model.generated";
import { listen, type Realm } from "./natives";
import { errorMessage } from "./privacy";
import { resourcesSinceStart } from "./resources";
import { isDocument, isWithin, type Root } from "./roots";
import { changed, emit, page, Refusal, run, settings } from "./run";
import { matches, observedMatches } from "./targets";

const SAFE_ID = /^[\w:.-]{1,64}$/;
const KEPT_KEY = /^(Escape|Enter|Tab|Backspace|Delete|Home|End|Page(Up|Down)|Arrow\w+|Shift|Control|Alt|Meta)$/;
const RECORDED_EVENTS = `pointerdown pointerup pointercancel gotpointercapture lostpointercapture keydown click
  focusin focusout`.split(/\s+/);

const observed = () => Object.entries(settings.observed);

function traceIdOf(element: Element | null | undefined): string | null {
  const id = element?.getAttribute("data-trace-id");
  return id && SAFE_ID.test(id) ? id : null;
}

function recordChange(source: string, event: string, data: object, key = `${source} ${event}`): void {
  if (changed(key, data)) emit(source, event, data);
}

function focusReference(element: Element): object {
  // Focus inside a shadow root is also focus on its host.
  const hosts: Element[] = [];
  for (let node = element; node; node = (node.getRootNode() as ShadowRoot).host) hosts.push(node);
  const role = element.getAttribute("role");
  return {
    node: nodeNumber(element),
    tag: element.localName,
    role: role && /^[a-z]{1,24}$/.test(role) ? role : null,
    traceId: traceIdOf(element),
    hidden: isHidden(element),
    targets: observed().flatMap(([name, target]) =>
      observedMatches(target).some((m) => hosts.includes(m)) ? name : [],
    ),
  };
}

function recordFocus(element: Element | null): void {
  recordChange("focus", "moved", { ref: element && focusReference(element) });
}

/** The copy of a target that is measured: the first that a user can reach, or else the first that shows. */
function measured(copies: Element[]): Element | undefined {
  return copies.find((element) => !isHidden(element)) ?? copies.find(isRendered);
}

function recordGeometry(name: string, target: Target): void {
  const copies = observedMatches(target);
  const live = copies.filter((element) => !isHidden(element));
  const element = live[0] ?? copies.find(isRendered);
  recordChange("geometry", name, {
    rect: element ? plainBox(boxOf(element)) : null,
    node: element ? nodeNumber(element) : null,
    count: copies.length,
    interactive: live.length,
  });
}

function recordRelation({ origin, attribute }: Relation): void {
  const element = measured(observedMatches(settings.observed[origin] as Target));
  const ids = element?.getAttribute(attribute)?.match(/\S+/g) ?? [];
  const root = element?.getRootNode() as Root;
  const found = ids.map((id) => [...root.querySelectorAll(`[id="${CSS.escape(id)}"]`)]);
  const reaches = (target: Target) => observedMatches(target).some((to) => found.flat().some((by) => isWithin(by, to)));
  const data = {
    attribute,
    present: !!element,
    ids: ids.map((id) => (SAFE_ID.test(id) ? id : "?")),
    matches: found.map((elements) => elements.length),
    resolved: observed().flatMap(([name, target]) => (reaches(target) ? name : [])),
  };
  recordChange("relation", origin, data, `relation ${attribute} ${origin}`);
}

function evaluate(index: string, { js }: Expression): boolean {
  const place = `the expression in requirements[${index}]`;
  let value: unknown;
  try {
    const compiled = window.__traceExpressions?.[index];
    // biome-ignore lint/security/noGlobalEval: the scenario's own script, which may be several statements
    value = compiled ? compiled() : window.eval(`{${js}\n}`);
  } catch (error) {
    throw new Refusal(`${place} threw ${errorMessage(error)}`);
  }
  // Either would always be truthy, which would make a requirement that cannot fail.
  if (typeof value === "function") throw new Refusal(`${place} gives a function; call it`);
  if (typeof (value as PromiseLike<unknown> | null)?.then === "function")
    throw new Refusal(`${place} gives a promise; it must answer at once`);
  return !!value;
}

export function recordExpressions(...moments: Expression["when"][]): void {
  for (const [index, expression] of Object.entries(settings.expressions)) {
    if (!moments.includes(expression.when ?? "end")) continue;
    recordChange("expression", index, { holds: evaluate(index, expression) });
  }
}

/** Goes up with each step of the clock and each command, which tells Python that the replay is not stuck. */
export const progress = { count: 0 };

export function sample(): void {
  progress.count++;
  if (run.started && !settings.timingOnly) noteAnimationStarts();
  if (!run.started || run.ended || page.leaving || settings.timingOnly) return;
  recordState();
  recordFocus(focusedElement());
  for (const [name, target] of observed()) recordGeometry(name, target);
  for (const relation of settings.relations) recordRelation(relation);
  recordExpressions("always");
  checkAdapter();
}

/** What is counted between actions, and not at every step. */
export function checkpoint(): void {
  for (const name of settings.counted) {
    const live = matches(settings.observed[name] as Target).filter((element) => !isHidden(element));
    recordChange("a11y", name, { matches: live.length });
  }
  emit("resources", "counted", { counts: resourcesSinceStart() });
}

function recordEvent(event: Event): void {
  page.worked = true;
  if (!run.started) return;
  const { pointerId, key, clientX, clientY } = event as PointerEvent & KeyboardEvent;
  const element = event.composedPath()[0] as Element;
  if (event.type === "pointerdown" && event.isTrusted) {
    const { x, y } = frameOffset(element.ownerDocument ?? document);
    run.pressedAt = { x: clientX + x, y: clientY + y };
  }
  emit("dom", event.type, {
    target: traceIdOf(element.closest?.("[data-trace-id]")),
    // The browser numbers touches for as long as it runs, so its own ids would differ between replays.
    pointer: pointerId > 0 ? (event as PointerEvent).pointerType : undefined,
    key: KEPT_KEY.test(key) ? key : undefined,
  });
}

export function recordRealm(realm: Realm): void {
  for (const type of RECORDED_EVENTS) listen(realm, type, recordEvent);
}

/** Focus events between two elements of one shadow root never leave it, so every root is listened to. */
export function recordRoot(root: Root): void {
  const owner = isDocument(root) ? (root.defaultView ?? root) : root;
  listen(owner, "focusin", () => run.started && recordFocus(focusedElement()));
  listen<FocusEvent>(owner, "focusout", (event) => {
    if (!run.started || event.relatedTarget) return;
    // The browser drops focus from an element that was hidden under it. That it was hidden is worth knowing.
    const element = event.composedPath()[0] as Element;
    if (element.isConnected && isHidden(element)) recordFocus(element);
    recordFocus(null);
  });
}
