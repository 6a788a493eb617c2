// Holds the page still for a picture whenever it may look different, and says where things are in it.
import { runningAnimations } from "./animations";
import { boxOf, focusedElement, isHidden, isRendered, plainBox } from "./elements";
import { pointer, usedControls } from "./landing";
import { layerSights } from "./layers";
import type { Glimpse, Pose, Shape } from "./model.generated";
import { called } from "./naming";
import { page, run, settings } from "./run";
import { observedMatches } from "./targets";

let posedAs = "";
let layers: Element[] = [];
let layersOf = -1;
let waiting: { pose: Pose; resume: () => void; announced: boolean } | undefined;
let announce = () => {};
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
  const focused = focusedElement();
  return {
    width: innerWidth,
    height: innerHeight,
    shapes: [
      shapes("control", Object.keys(settings.observed).length ? [] : usedControls()),
      shapes("layer", layers),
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

export async function pose(when: "in passing" | "at rest"): Promise<void> {
  const look = `${page.version} ${page.epoch}`;
  const changed =
    look !== posedAs || (settings.mode === "wall" && (when === "at rest" || !!runningAnimations().length));
  if (!run.started || page.leaving || (!changed && when === "in passing")) return;
  posedAs = look;
  holdCaret();
  const taken: Pose = {
    actionsDone: run.action + 1,
    changed,
    inPassing: when === "in passing",
    glimpse: glimpse(when === "in passing"),
  };
  await new Promise<void>((resume) => {
    waiting = { pose: taken, resume, announced: false };
    announce();
  });
}

/** Lets the page go on from the pose that Python has seen, and waits for the next. */
export function nextPose(): Promise<{ pose: Pose }> {
  if (waiting?.announced) {
    waiting.resume();
    waiting = undefined;
  }
  return new Promise((give) => {
    announce = () => {
      if (!waiting) return;
      waiting.announced = true;
      give({ pose: waiting.pose });
    };
    announce();
  });
}

/** Nobody is listening between two calls, so a pose that is struck then keeps until the next. */
export function stopListening(): void {
  announce = () => {};
}
