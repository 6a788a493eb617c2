// Cookies that scripts set expire by the held date. The browser goes by the real one, so it is told to keep each
// cookie, and the agent deletes it when its time has come.
import { type Realm, realDate, wrap, wrapProperty } from "./natives";
import { run } from "./run";

/** Longer than any replay. */
const KEPT_SECONDS = 86_400;
const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const realCookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie") as Required<PropertyDescriptor>;
const { UTC } = Date;

const nameOf = (pair: string) => pair.slice(0, pair.indexOf("=") + 1);

/** As in RFC 6265, section 5.1.1. Unlike `Date.parse`, it ignores a time zone, and needs the month's name. */
function parseCookieDate(text: string): number | undefined {
  const tokens = text.toLowerCase().split(/[^a-z\d:]+/);
  const take = (pattern: RegExp) => {
    const place = tokens.findIndex((token) => pattern.test(token));
    return place < 0 ? "" : (tokens.splice(place, 1)[0] as string);
  };
  const [hours, minutes, seconds] = take(/^\d\d?:\d\d?:\d\d?$/)
    .split(":")
    .map(Number);
  const day = Number.parseInt(take(/^\d\d?(\D|$)/), 10);
  const month = MONTHS.indexOf(take(new RegExp(`^(${MONTHS.join("|")})`)).slice(0, 3));
  const year = Number.parseInt(take(/^\d{2,4}(\D|$)/), 10);
  const date = UTC(year < 70 ? year + 2000 : year, month, day, hours, minutes, seconds);
  return month < 0 || Number.isNaN(date) ? undefined : date;
}

/** The last attribute of a name is the one that counts. */
function attributeOf(attributes: string[], name: string): string | undefined {
  const found = attributes.findLast((each) => each.split("=")[0]?.trim().toLowerCase() === name);
  return found?.slice(found.indexOf("=") + 1).trim();
}

function expiryOf(attributes: string[], date: number): number | undefined {
  const maxAge = attributeOf(attributes, "max-age") ?? "";
  if (/^-?\d+$/.test(maxAge)) return date + Number(maxAge) * 1000;
  return parseCookieDate(attributeOf(attributes, "expires") ?? "");
}

function remember(pair: string, attributes: string[], path: string, expires: number | undefined): void {
  const key = [nameOf(pair), attributeOf(attributes, "domain"), path].join(";");
  const scope = [...attributes.filter((each) => !/^\s*(expires|max-age|path)\b/i.test(each)), `path=${path}`].join(";");
  if (expires === undefined) delete run.cookies[key];
  else run.cookies[key] = { pair, scope, expires };
}

function setCookie(owner: Document, text: string, date: number, set: (text: string) => void): void {
  const [pair = "", ...attributes] = text.split(";");
  const given = attributeOf(attributes, "path");
  const path = given?.startsWith("/") ? given : new URL(owner.URL).pathname.replace(/\/?[^/]*$/, "") || "/";
  const expires = expiryOf(attributes, date);
  const isLive = expires !== undefined && expires > date;
  remember(pair.trim().replace(/\s*=\s*/, "="), attributes, path, isLive ? expires : undefined);
  set(expires === undefined ? text : `${text}; max-age=${isLive ? KEPT_SECONDS : 0}`);
}

function holdCookieStore({ CookieStore }: Realm, date: () => number): void {
  wrap(CookieStore?.prototype, "set", (call, _, args) => {
    const options = typeof args[0] === "object" ? { ...args[0] } : { name: args[0], value: args[1] };
    const { name, value, domain, path = "/", partitioned, maxAge } = options;
    const given = maxAge === undefined || maxAge === null ? options.expires : date() + maxAge * 1000;
    const expires = given === undefined || given === null ? undefined : Number(given);
    const isLive = expires !== undefined && expires > date();
    const attributes = ["secure", ...(domain ? [`domain=${domain}`] : []), ...(partitioned ? ["partitioned"] : [])];
    remember(`${name}=${value}`, attributes, path, isLive ? expires : undefined);
    if (expires === undefined) return call(...args);
    return call({ ...options, maxAge: undefined, expires: isLive ? realDate() + KEPT_SECONDS * 1000 : 1 });
  });
  const showHeldExpiry = (cookie: (CookieListItem & { expires?: number | null }) | null) => {
    const held = Object.values(run.cookies).find(({ pair }) => pair === `${cookie?.name}=${cookie?.value}`);
    if (held && cookie?.expires) cookie.expires = held.expires;
    return cookie;
  };
  wrap(CookieStore?.prototype, "get", (call, _, args) => call(...args).then(showHeldExpiry));
  wrap(CookieStore?.prototype, "getAll", async (call, _, args) => (await call(...args)).map(showHeldExpiry));
}

export function holdCookies(realm: Realm, date: () => number): void {
  wrapProperty<Document, string>(realm.Document.prototype, "cookie", {
    set: (owner, text, set) => setCookie(owner, `${text}`, date(), set),
  });
  holdCookieStore(realm, date);
}

export function expireCookies(date: number): void {
  for (const [key, { pair, scope, expires }] of Object.entries(run.cookies)) {
    if (expires > date) continue;
    delete run.cookies[key];
    const pairs: string[] = realCookie.get.call(document).split("; ");
    const isReplacedByServer = !pairs.includes(pair) && pairs.some((each) => nameOf(each) === nameOf(pair));
    if (!isReplacedByServer) realCookie.set.call(document, `${pair};${scope}; max-age=0`);
  }
}
