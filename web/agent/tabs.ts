// Waits for the tabs that the page opens on its own origin, and gathers their errors. tab.ts is the other end.
import type { PageError } from "./errorSources";
import { listen, type Realm, realNow, sleep, wrap } from "./natives";
import { page } from "./run";
import { TAB_CHANNEL, type TabMessage } from "./tabChannel";

/** How long a tab may take to begin, on a busy machine. A download or another site never does. */
const START_TIMEOUT_MS = 5000;
/** A blank tab may be about to get an address, and a file may turn out to be missing. Neither need ever begin. */
const BRIEF_TIMEOUT_MS = 500;
const FINISH_TIMEOUT_MS = 10_000;
const POLL_MS = 5;
const NOT_A_PAGE = /\.(pdf|zip|csv|json|txt|xml|png|jpe?g|gif|svg|webp|mp[34])$/i;
const OWN_TARGETS = ["", "_self", "_parent", "_top"];

const RealBroadcastChannel = BroadcastChannel;
let channel: BroadcastChannel | undefined;
/** Each is a tab that the page may have opened. An event can still be cancelled after we have seen it. */
let openings: { timeoutMs: number; cause: number; event?: Event }[] = [];
let messages: TabMessage[] = [];

function expectTab(realm: Realm, address: string, target: string, event?: Event): void {
  const isFrame = !!realm.document.querySelector(`iframe[name="${CSS.escape(target)}"]`);
  if (OWN_TARGETS.includes(target.toLowerCase()) || isFrame || !URL.canParse(address, realm.document.baseURI)) return;
  const url = new URL(address, realm.document.baseURI);
  const isBlank = url.href === "about:blank";
  if (!isBlank && (url.protocol !== location.protocol || url.origin !== location.origin)) return;
  if (!channel) {
    channel = new RealBroadcastChannel(TAB_CHANNEL);
    listen<MessageEvent<TabMessage>>(channel, "message", ({ data }) => messages.push(data));
  }
  const timeoutMs = isBlank || NOT_A_PAGE.test(url.pathname) ? BRIEF_TIMEOUT_MS : START_TIMEOUT_MS;
  openings.push({ timeoutMs, cause: page.cause, event });
}

export function watchTabs(realm: Realm): void {
  const defaultTarget = () => realm.document.querySelector<HTMLBaseElement>("base[target]")?.target ?? "";
  const followLink = (link: HTMLAnchorElement | undefined, event?: Event) => {
    if (link && !link.hasAttribute("download")) expectTab(realm, link.href, link.target || defaultTarget(), event);
  };
  const submit = (form: HTMLFormElement, button?: HTMLElement | null, event?: Event) => {
    // A field named "action" or "target" hides the form's property of that name.
    const attribute = (name: string) => button?.getAttribute(`form${name}`) ?? form.getAttribute(name);
    expectTab(realm, attribute("action") ?? "", attribute("target") ?? defaultTarget(), event);
  };
  wrap(realm, "open", (call, _, args) => {
    expectTab(realm, String(args[0] || "about:blank"), String(args[1] || "_blank"));
    return call(...args);
  });
  listen(realm, "click", (event) => {
    followLink(
      event.composedPath().find((node): node is HTMLAnchorElement => node instanceof realm.HTMLAnchorElement),
      event,
    );
  });
  // The click of a link that is in no document reaches no listener.
  wrap(realm.HTMLElement.prototype, "click", (call, element) => {
    if (element instanceof realm.HTMLAnchorElement && !element.isConnected) followLink(element);
    return call();
  });
  listen<SubmitEvent>(realm, "submit", (event) => submit(event.target as HTMLFormElement, event.submitter, event));
  wrap(realm.HTMLFormElement.prototype, "submit", (call, form) => {
    submit(form);
    return call();
  });
}

export const hasNewTabs = () => openings.length > 0;

/** The clock stands still until each new tab has loaded and come to rest. */
export async function awaitTabs(): Promise<{ error: PageError; path: string; cause: number }[]> {
  const expected = openings.filter(({ event }) => !event?.defaultPrevented);
  openings = [];
  const began = realNow();
  const count = (about: TabMessage["about"]) => messages.filter((message) => message.about === about).length;
  const timeoutMs = () =>
    count("started") > count("finished") ? FINISH_TIMEOUT_MS : Math.max(...expected.map((each) => each.timeoutMs));
  while (count("finished") < expected.length && realNow() - began < timeoutMs()) await sleep(POLL_MS);
  const cause = expected[0]?.cause ?? page.cause;
  const errors = messages.flatMap((message) => (message.about === "error" ? { ...message, cause } : []));
  messages = [];
  return errors;
}
