// Short jobs that the browser does for the page in real time. The clock stands still until they are done, and the
// page gets their outcomes in the order in which it began them.

import { holdCodecs } from "./codecs";
import { watchFeeds } from "./feeds";
import { realFrame } from "./frames";
import { type EndJob, holdJobs, holdPromise, type JobHost } from "./jobs";
import { deliverMessages, twinsOf } from "./messages";
import { listen, type Realm, wrap, wrapConstructor } from "./natives";
import { watchNavigations } from "./navigations";
import { escaped, page, run } from "./run";
import { Deadline, noteProgress, Quota, waitWhile, waitWhileLoading } from "./waiting";
import { holdWorkers } from "./workers";

interface PendingJob {
  channel: string;
  cause: number;
  /** Present once it is done. */
  deliver?: () => void;
}

const MAY_NEED_THE_PAGE = ["indexed-db", "service-worker"];
/** Far longer than either takes by itself, so that the order stays the same on a busy machine. */
const OVERTAKEN_AFTER_MS = 500;

const jobs = new Set<PendingJob>();
/** Those that may need an image, a font or a frame's document, and so are awaited only after the loads. */
const lateJobs = new Set<PendingJob>();
/** Hashing a file in pieces takes hundreds of jobs in a row. A loop that takes thousands is meant to go on. */
const quota = new Quota(2000, 4);

export const partialBodies: JobHost["partial"] = new WeakMap();
export const hasJobs = () => jobs.size > 0 && !quota.isSpent;
export const hasJobsLeftOver = () => jobs.size + lateJobs.size > 0;

export function beginJob(channel: string, queue = jobs): EndJob {
  const job: PendingJob = { channel, cause: page.cause };
  queue.add(job);
  noteProgress();
  return (deliver) => {
    // Once the page is leaving or the replay is over, no step may come to deliver it.
    const hasTurn = queue.has(job) && !page.leaving && (page.isStepping || !run.ended);
    if (deliver && hasTurn) job.deliver = deliver;
    else {
      queue.delete(job);
      page.worked = true;
      deliver?.();
    }
    noteProgress();
  };
}

export const beginLateJob = (channel: string) => beginJob(channel, lateJobs);

/**
 * The job whose turn it is. A transaction may be kept open until a later job is done, as Dexie's `waitFor` does,
 * and a service worker may ask the page something before it answers. So these can be overtaken.
 */
async function chooseNext(queue: Set<PendingJob>): Promise<PendingJob | undefined> {
  const [first] = queue;
  if (!first || first.deliver || queue.size === 1 || !MAY_NEED_THE_PAGE.includes(first.channel)) return first;
  if (await waitWhile(() => queue.has(first) && !first.deliver, OVERTAKEN_AFTER_MS)) return first;
  return [...queue].find(({ deliver }) => deliver) ?? first;
}

/** Delivers the next job once it is done. One that takes too long is left to end in real time. */
async function finishNext(queue: Set<PendingJob>): Promise<void> {
  const job = await chooseNext(queue);
  if (!job) return;
  const deadline = new Deadline("job", job.channel);
  const isBusy = () => queue.has(job) && !job.deliver;
  // Chromium decodes an image only for a frame that it draws.
  while (queue === lateJobs && page.needsDrawing && isBusy() && deadline.leftMs()) await realFrame();
  const isInTime = await (queue === jobs ? waitWhile(isBusy, deadline.leftMs()) : waitWhileLoading(isBusy, deadline));
  if (!isInTime) {
    deadline.noteTimeout();
    escaped(job.channel);
  }
  queue.delete(job);
  quota.take();
  if (quota.isSpent) escaped("message-loop");
  if (!job.deliver) return;
  page.worked = true;
  page.cause = job.cause;
  job.deliver();
  await deliverMessages();
}

export async function awaitJobs(): Promise<void> {
  while (hasJobs() && !page.leaving) await finishNext(jobs);
}

export const hasLateJobs = () => lateJobs.size > 0 && !quota.isSpent;
export const awaitLateJob = () => finishNext(lateJobs);

/** An app that mocks its API in one renders only once the worker is active, and has answered a message. */
function awaitServiceWorkers(realm: Realm): void {
  const { ServiceWorker, ServiceWorkerContainer, ServiceWorkerRegistration, navigator } = realm;
  if (!ServiceWorkerContainer) return;
  // These are not held, since the page must get its registration in time to hear the worker's first events.
  const awaitCalls = (owner: object, names: string[]) => {
    for (const name of names) wrap(owner, name, (call, _, args) => call(...args).finally(beginJob("service-worker")));
  };
  wrap(ServiceWorkerContainer.prototype, "register", async (call, _, args) => {
    const registration: ServiceWorkerRegistration = await call(...args);
    const worker = registration.installing;
    if (!worker) return registration;
    const end = beginJob("service-worker");
    listen(worker, "statechange", () => ["activated", "redundant"].includes(worker.state) && end());
    return registration;
  });
  awaitCalls(ServiceWorkerContainer.prototype, ["register", "getRegistration", "getRegistrations"]);
  awaitCalls(ServiceWorkerRegistration.prototype, ["update", "unregister"]);
  const unanswered: EndJob[] = [];
  wrap(ServiceWorker.prototype, "postMessage", (call, _, args) => {
    call(...args);
    const end = beginJob("service-worker");
    unanswered.push(end);
    // The answer may come on a port that was sent along, as Workbox has it.
    for (const port of twinsOf(args[1])) listen(port, "message", () => end());
  });
  listen(navigator.serviceWorker, "message", () => unanswered.shift()?.());
}

/** An item may be given the promise of its data, which may be waiting for the clock. */
function holdClipboardItems(realm: Realm): void {
  const data = new WeakMap<object, unknown[]>();
  wrapConstructor<ClipboardItem>(realm, "ClipboardItem", (construct, args) => {
    const item = construct(...args);
    data.set(item, Object.values(args[0]));
    return item;
  });
  wrap(realm.Clipboard?.prototype, "write", async (call, _, args) => {
    const writing = call(...args);
    const given = Promise.allSettled([...(args[0] ?? [])].flatMap((item) => data.get(item) ?? []));
    await Promise.race([given, Promise.allSettled([writing])]);
    return holdPromise(realm, writing, beginJob("clipboard"));
  });
}

export function watchPendingWork(realm: Realm): void {
  const readLive: JobHost["readLive"] = (reading) =>
    reading.then((chunk) => {
      page.worked = true;
      escaped("slow-request");
      return chunk;
    });
  holdJobs({ realm, begin: beginJob, listen, partial: partialBodies, readLive });
  holdCodecs(realm);
  holdClipboardItems(realm);
  awaitServiceWorkers(realm);
  watchFeeds(realm);
  holdWorkers(realm);
  watchNavigations(realm);
}
