// Carries out what Python asks for.
import * as acting from "./actions";
import { beginLanding, endLanding } from "./actionTarget";
import { connectAdapter, requestState, unmet } from "./adapter";
import { checkAvoided } from "./avoid";
import { identify, lookAround } from "./controls";
import { whileStill } from "./elements";
import { recordFailedLoads } from "./errors";
import { noteEscapesAtStart } from "./escapes";
import { pose } from "./film";
import { realFrame } from "./frames";
import { historyEntry } from "./history";
import type { Begin, End, Mark, Protocol, Reply, Resized } from "./model.generated";
import { inFlightMs, isMoving, isSettled } from "./motion";
import { clearRealTimeout, listen, nextTask, realNow, realOrigin, realTimeout, sleep } from "./natives";
import { markFloating } from "./outline";
import { checkpoint, progress, recordExpressions, sample } from "./recorder";
import { countResources, markLongLived } from "./resources";
import { everyElement } from "./roots";
import { nextQuestion, stopListening } from "./rpc";
import { emit, isFlooded, now, page, Refusal, run, settings } from "./run";
import { recordEntrance } from "./signIn";
import { advance, idle, proveClock, rest, settle, settleAfterInput } from "./stepper";
import { hadEffect, recordSurvey } from "./survey";

type Command = Protocol["commands"][number];

const SIGN_OF_LIFE_MS = 1000;
const LOAD_PATIENCE_MS = 30_000;
const RESIZE_PATIENCE_MS = 5000;
/** A page that said it was leaving and is still here met a download, or a response with no content. */
const LEAVING_PATIENCE_MS = 3000;
const PRESS_TOLERANCE_PX = 3;
const SCROLL_FRAMES = 3;
const FILMED: Command["do"][] = ["start", "advance", "rest", "idle", "end"];

let documentReady = false;
let work: Promise<string | null> | undefined;

async function prepareDocument(): Promise<void> {
  if (document.readyState !== "complete") {
    await new Promise<void>((resume, fail) => {
      listen(document, "readystatechange", () => document.readyState === "complete" && resume());
      realTimeout(() => fail(new Refusal("the page did not finish loading in 30 s")), LOAD_PATIENCE_MS);
    });
    await nextTask();
  }
  await drawn(1);
  page.worked = true;
  await settle(true);
  if (document.fonts.status === "loading" && settings.mode === "wall") await document.fonts.ready;
  await recordFailedLoads(true);
  await connectAdapter(() => settle(true));
  if (!run.started && settings.mode === "controlled" && run.time < 0) await proveClock();
  const elements = everyElement();
  markLongLived(elements);
  noteEscapesAtStart(elements);
  if (settings.surveying) markFloating();
  documentReady = true;
  if (run.started) emit("page", "loaded");
  sample();
}

async function drawn(frames: number): Promise<void> {
  page.needsDrawing++;
  for (let frame = 0; frame < frames; frame++) await realFrame();
  page.needsDrawing--;
}

/** A cheap likeness of the page, from which the reducer guesses which actions undid each other. */
const elementCount = () => document.getElementsByTagName("*").length;

function start(): void {
  Object.assign(run, { started: true, tick: 0, wallStart: realOrigin + realNow() });
  Object.assign(run, { resourcesAtStart: countResources(), firstHistoryEntry: historyEntry() });
  emit("run", "start");
  sample();
  checkpoint();
}

function begin({ index, cleanup, type, label, requires }: Begin): void {
  if (run.action >= 0 && isSettled()) recordExpressions("settled");
  // The first render may have come after time 0.
  if (index === 0 && now() > 0) markLongLived(everyElement());
  if (settings.surveying) whileStill(() => recordSurvey("before"));
  const moving = isMoving();
  run.tick++;
  run.action = page.cause = index;
  run.began[index] = now();
  beginLanding();
  run.pressedAt = null;
  emit("action", "start", { index, cleanup, type, label, moving, elements: elementCount() });
  const lacking = unmet(requires);
  if (lacking) throw new Refusal(`it requires ${lacking}`);
}

async function resized({ width, height }: Resized): Promise<void> {
  const deadline = realNow() + RESIZE_PATIENCE_MS;
  while (innerWidth !== width || innerHeight !== height) {
    if (realNow() > deadline) throw new Refusal(`the window is ${innerWidth} x ${innerHeight}`);
    await realFrame();
  }
  emit("viewport", "resized", { width, height });
}

async function end({ pressed }: End): Promise<void> {
  checkAvoided();
  const landed = run.pressedAt;
  if (pressed && !landed) throw new Refusal(`the press at ${pressed.x}, ${pressed.y} did not reach the page`);
  if (
    pressed &&
    landed &&
    Math.max(Math.abs(landed.x - pressed.x), Math.abs(landed.y - pressed.y)) > PRESS_TOLERANCE_PX
  ) {
    throw new Refusal(`the press was aimed at ${pressed.x}, ${pressed.y} but landed at ${landed.x}, ${landed.y}`);
  }
  page.needsFrame = true;
  await settleAfterInput();
  await recordFailedLoads();
  if (page.leaving) return;
  emit("action", "end", {
    index: run.action,
    ...(settings.surveying && { landed: endLanding(), effect: whileStill(hadEffect) }),
  });
  checkpoint();
}

function mark({ phase }: Mark): void {
  if (phase === "end") {
    recordExpressions("settled", "end");
    checkpoint();
  }
  emit("run", phase, { elements: elementCount() });
  run.ended = phase === "end";
  run.tick++;
}

/** Commands that take time are cut short when the page leaves, and run again in the next document. */
async function take(command: Command): Promise<boolean> {
  switch (command.do) {
    case "advance":
      await advance(command.to);
      await recordFailedLoads();
      break;
    case "rest":
      await rest();
      await recordFailedLoads();
      break;
    case "idle":
      await idle(command.to);
      await recordFailedLoads();
      break;
    case "awaittarget":
      await advance(command.until, () => acting.isReady(command));
      await recordFailedLoads();
      break;
    case "wait":
      await advance(command.until, () => !unmet(command.state));
      if (unmet(command.state) && !page.leaving) emit("wait", "timeout", { index: run.action });
      break;
    case "settle":
      if (command.scrolling) await drawn(SCROLL_FRAMES);
      await settleAfterInput();
      break;
    case "resized":
      await resized(command);
      break;
    case "end":
      await end(command);
      break;
    default:
      return false;
  }
  return true;
}

const answer = (part: Partial<Reply>) => Object.assign(run.answer, part);

function act(command: Command): unknown {
  switch (command.do) {
    case "start":
      return start();
    case "begin":
      return begin(command);
    case "mark":
      return mark(command);
    case "aim":
      return answer({ aim: acting.aim(command) });
    case "sense":
      return answer({ inFlightMs: inFlightMs() });
    case "lookaround":
      return answer({ look: whileStill(lookAround) });
    case "identify":
      return answer({ target: whileStill(() => identify(command.node)) });
    case "observe":
      return whileStill(() => recordSurvey(command.moment, command.outline));
    case "findpicker":
      return answer({ hasOpenPicker: acting.hasOpenPicker() });
    case "describeentrance":
      return recordEntrance();
    case "focus":
      return acting.focus(command);
    case "reveal":
      return acting.reveal(command);
    case "scroll":
      return acting.scroll(command);
    case "select":
      return acting.select(command);
    case "request":
      return requestState(command.state);
    case "back":
      return acting.back();
  }
}

async function workThrough(commands: Command[]): Promise<string | null> {
  try {
    while (run.position < commands.length) {
      if (page.leaving) await sleep(LEAVING_PATIENCE_MS);
      page.leaving = false;
      if (!documentReady) await prepareDocument();
      if (page.leaving) continue;
      const command = commands[run.position] as Command;
      progress.count++;
      if (await take(command)) {
        if (!page.leaving) run.position++;
      } else {
        run.position++;
        await act(command);
      }
      if (settings.filming && FILMED.includes(command.do)) await pose("at rest");
    }
    return null;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (settings.filming) await pose("at rest");
    return error.message;
  }
}

/**
 * Asking again with the same `serial` never repeats a command, so Python can simply retry after a sign of life
 * or a navigation. `given` answers the question of the last reply.
 */
export async function perform(serial: number, commands: Command[], given?: unknown): Promise<string> {
  if (serial !== run.serial) Object.assign(run, { serial, position: 0, answer: {} });
  work ??= workThrough(commands);
  let timer = 0;
  const signOfLife = new Promise<undefined>((resume) => {
    timer = realTimeout(resume, SIGN_OF_LIFE_MS);
  });
  const first = await Promise.race([work.then((refused) => ({ refused })), nextQuestion(given), signOfLife]);
  clearRealTimeout(timer);
  stopListening();
  const outcome = isFlooded()
    ? { refused: `the page made more events than the limit of ${settings.mostEvents}` }
    : first;
  if (isFlooded()) run.events.length = 0;
  const busy = !outcome || "question" in outcome;
  if (!busy) work = undefined;
  const reply: Reply = {
    busy,
    now: now(),
    progress: progress.count,
    ...{ refused: null, question: null, aim: null, hasOpenPicker: false, inFlightMs: 0, look: null, target: null },
    ...run.answer,
    ...outcome,
    events: busy ? [] : run.events.splice(0),
  };
  // A text that was cut to length may end in half a character.
  return JSON.stringify(reply, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}
