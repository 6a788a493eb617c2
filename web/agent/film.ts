// Holds the page still for a picture whenever it may look different, and says where things are in it.

import { pointer, usedControls } from "./actionTarget";
import { runningAnimations } from "./animations";
import { boxOf, focusedElement, isHidden, isRendered, plainBox } from "./elements";
import { layerSights } from "./layers";
import type { Glimpse, Shape } from "./model.generated";
import { called } from "./naming";
import { ask } from "./rpc";
import { now, page, run, settings } from "./run";
import { observedMatches } from "./targets";

let posedAs = "";
let layers: Element[] = [];
let layersOf = -1;
let pace = { gapMs: 0, vital: [] as [number, number][] };
let steadyCaret: CSSStyleSheet | undefined;

function glimpse(inPassing: boolean): Glimpse {
  const shapes = (kind: Shape["kind"], elements: Element[], name?: string): Shape[] =>
    elements.filter(isRendered).map((each) => ({ kind, called: name ?? called(each), box: plainBox(boxOf(each)) }));
  const copies = Object.entries(settings.observed).flatMap(([name, target]) => {
    const live = observedMatches(target).filter((element) => !isHidden(element));
    return live.length > 1 ? shapes("copy", live, name) : [];
  });
  // Finding the layers takes a look at every element, so one movement's frames share a look.
  if (!inPassing || layersOf !== page.version) layers = layerSights().map(({ element }) => element);
  layersOf = page.version;
  const [focused, targets] = [focusedElement(), Object.values(settings.observed).flatMap(observedMatches)];
  return {
    width: innerWidth,
    height: innerHeight,
    shapes: [
      shapes("control", Object.keys(settings.observed).length ? [] : usedControls()),
      shapes(
        "layer",
        layers.filter((layer) => !targets.includes(layer)),
      ),
      copies,
      shapes("focus", focused ? [focused] : []),
    ].flat(),
    pointer: pointer.position,
    pressed: pointer.pressed,
  };
}

/** A caret blinks in real time, and would make two equal pages differ. */
function holdCaret(): void {
  if (!steadyCaret) {
    steadyCaret = new CSSStyleSheet();
    steadyCaret.replaceSync(":root { caret-animation: manual }");
  }
  if (!document.adoptedStyleSheets.includes(steadyCaret)) document.adoptedStyleSheets.push(steadyCaret);
}

/** Whether the page as it is now would still be showing when the film is next due a picture. */
export function isDue(nextStep: number): boolean {
  const [{ gapMs, vital }, time] = [pace, now()];
  if (!gapMs || vital.some(([start, end]) => start < nextStep && time <= end)) return true;
  return Math.ceil(nextStep / gapMs) > Math.ceil(time / gapMs);
}

export async function pose(when: "in passing" | "at rest"): Promise<void> {
  const look = `${page.version} ${page.epoch}`;
  const changed =
    look !== posedAs || (settings.mode === "wall" && (when === "at rest" || !!runningAnimations().length));
  if (!run.started || page.leaving || (!changed && when === "in passing")) return;
  posedAs = look;
  holdCaret();
  const inPassing = when === "in passing";
  pace = await ask({ about: "pose", actionsDone: run.action + 1, changed, inPassing, glimpse: glimpse(inPassing) });
}
