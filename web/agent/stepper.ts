// Moves time, and lets the page catch up after each step in an order that is the same on every replay.
import { findAnimations, moveAnimations, runningAnimations, startAnimationsAt } from "./animations";
import { findLocalImages } from "./codecs";
import { expireCookies } from "./cookies";
import { hasFeeds, tendFeeds } from "./feeds";
import { isDue, pose } from "./film";
import { layoutChanged, realFrame } from "./frames";
import { deliverMessages, hasMessages } from "./messages";
import { isSettled, MAX_FLIGHT_MS, noteScriptedChange } from "./motion";
import { microtasksDone, nextTask, realNow, sleep } from "./natives";
import { holdRefreshes } from "./navigations";
import { awaitJobs, awaitLateJob, hasJobs, hasJobsLeftOver, hasLateJobs } from "./pendingWork";
import { sample } from "./recorder";
import { hasRequests, tendRequests } from "./requests";
import { escaped, now, PROBE_MS, page, Refusal, run, settings } from "./run";
import { heldDate } from "./time";
import { afterTimer, FRAME_MS, fire, nextTimer } from "./timers";
import { loadsArrived } from "./waiting";
import { hasBusyWorkers, hasWorkersLeftOver, tendWorkers } from "./workers";

const MAX_ROUNDS = 12;
const MAX_TURNS = 1000;
const MAX_TASK_MS = 50;
const IDLE_STEP_MS = 250;

let yieldedAt = 0;
let justActed = false;

/** Runs what the page has queued, and takes frames, until it has nothing more to do at this time. */
async function catchUp(): Promise<boolean> {
  for (let round = 0; !page.leaving; round++) {
    if (round === MAX_ROUNDS) {
      escaped("render-loop");
      break;
    }
    await deliverMessages();
    const { worked } = page;
    page.worked = false;
    if (worked || page.needsFrame) {
      page.epoch++;
      findAnimations();
    }
    if (page.needsFrame || ((worked || round === 0) && layoutChanged())) await realFrame();
    else if (worked) await nextTask();
    else return round > 0;
    // The handlers of a frame's events need not change the DOM to start something.
    findAnimations();
    if (!page.worked && !page.needsFrame && !hasMessages()) break;
  }
  return true;
}

/** Gives the page the next thing that it is waiting for from outside. False if there is none. */
async function tendOutside(asksForLoads: boolean): Promise<boolean> {
  holdRefreshes();
  findLocalImages();
  if (hasJobs()) await awaitJobs();
  else if (hasRequests()) await tendRequests();
  else if (asksForLoads && (await loadsArrived())) return true;
  else if (hasLateJobs()) await awaitLateJob();
  else if (hasBusyWorkers()) await tendWorkers();
  else if (hasFeeds()) await tendFeeds();
  else return false;
  return true;
}

/**
 * The page has done all that it can before it gets each next thing from outside, and those come in a fixed order.
 * So it sees every loading state, however quick its server.
 */
export async function settle(awaitsLoads = settings.awaitsLoads): Promise<void> {
  if (settings.mode === "wall") return hasRequests() ? tendRequests() : nextTask();
  for (let turn = 0, worked = false; !page.leaving; turn++) {
    worked = (await catchUp()) || worked;
    if (turn === MAX_TURNS) return escaped("render-loop");
    if (page.leaving || !(await tendOutside(awaitsLoads && worked))) return;
  }
}

/** After input, a browser renders before it runs queued messages. Doing the same leaves nothing to race. */
export async function settleAfterInput(): Promise<void> {
  justActed = page.worked = true;
  page.late = false;
  if (settings.mode === "controlled" && page.needsFrame && !page.leaving) {
    findAnimations();
    await realFrame();
  }
  await settle();
  sample();
}

async function setTime(time: number): Promise<void> {
  run.time = time;
  expireCookies(heldDate());
  if (moveAnimations()) await microtasksDone();
}

async function step(to: number): Promise<void> {
  run.tick++;
  justActed = false;
  page.isStepping = true;
  startAnimationsAt(to);
  for (let timer = nextTimer(); timer && timer.due <= to; timer = nextTimer()) {
    if (timer.due > run.time) {
      await setTime(timer.due);
      continue;
    }
    const { version } = page;
    fire(timer);
    await microtasksDone();
    const sameFrame = timer.kind === "frame" && nextTimer()?.kind === "frame" && nextTimer()?.due === run.time;
    if (hasMessages() && !sameFrame) await deliverMessages();
    if (hasJobs() && !sameFrame) await awaitJobs();
    afterTimer();
    if (page.version !== version) noteScriptedChange(timer);
    if (page.leaving) break;
  }
  if (!page.leaving) await setTime(to);
  page.needsFrame ||= page.needsDrawing > 0;
  await settle();
  sample();
  page.late = page.isStepping = false;
  if (realNow() - yieldedAt < MAX_TASK_MS) return;
  await sleep(0);
  yieldedAt = realNow();
}

/** With nothing in motion, time jumps to the next timer. */
function nextStop(limit: number, stepMs = settings.stepMs): number {
  const hasBacklog = hasMessages() || hasJobsLeftOver() || hasWorkersLeftOver();
  const moving = justActed || hasBacklog || page.needsFrame || page.needsDrawing || runningAnimations().length;
  return Math.min(limit, Math.max(run.time + stepMs, moving ? run.time : (nextTimer()?.due ?? limit)));
}

/** A frame costs the page several times what a sample does, so a page at rest is sampled without one. */
async function stepInRealTime(to: number, isWatched: boolean): Promise<void> {
  const left = to - now();
  // Whatever ran here would add to the work that is being timed.
  if (settings.timingOnly) await sleep(isWatched || settings.routing ? Math.min(FRAME_MS, left) : left);
  else if (left > FRAME_MS && (page.needsFrame || runningAnimations().length)) await realFrame();
  else await sleep(Math.min(FRAME_MS, left));
  if (hasRequests()) await tendRequests();
  sample();
}

/** Goes on to the time `to`. It stops early once `done`. */
export async function advance(to: number, done?: () => boolean): Promise<void> {
  while (now() < to && !done?.() && !page.leaving) {
    await (settings.mode === "wall" ? stepInRealTime(to, !!done) : step(nextStop(to)));
    if (settings.filming && isDue(settings.mode === "wall" ? now() + FRAME_MS : nextStop(to))) await pose("in passing");
  }
}

export async function rest(): Promise<void> {
  await advance(now() + MAX_FLIGHT_MS, isSettled);
}

export async function idle(to: number): Promise<void> {
  while (now() < to && !page.leaving) await step(nextStop(to, IDLE_STEP_MS));
}

/** Takes the step from loading to time 0, and checks through the page's own globals that each channel followed. */
export async function proveClock(): Promise<void> {
  const fired = new Set<string>();
  const [date, elapsed] = [Date.now(), performance.now()];
  setTimeout(() => fired.add("timers"), PROBE_MS);
  requestAnimationFrame(() => fired.add("frames"));
  const animation = new Animation(new KeyframeEffect(null, null, 1000));
  animation.play();
  await step(0);
  if (Date.now() - date >= PROBE_MS) fired.add("date");
  if (performance.now() - elapsed >= PROBE_MS) fired.add("performance");
  if (Math.round(Number(animation.currentTime)) === PROBE_MS) fired.add("animations");
  animation.finish();
  const loose = ["timers", "frames", "date", "performance", "animations"].filter((channel) => !fired.has(channel));
  if (loose.length && !page.leaving) throw new Refusal(`the page has its own ${loose.join(" and ")}; try --mode wall`);
}
