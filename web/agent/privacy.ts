// Keeps typed text, input values and page text out of recordings.
import { openRoots } from "./roots";
import { page, settings } from "./run";

const FIELDS = `input:not([type=button], [type=submit], [type=reset], [type=checkbox], [type=radio], [type=hidden]),
  textarea, [contenteditable]`;

/** A page may have got a token since the replay began, which Python then knows nothing of. */
const TOKEN = /(?=[\w.~+/%-]*\d)[\w.~+/%-]{16,}/g;

let secrets: string[] = [];
let secretsEpoch = -1;

/** FNV-1a. Texts are compared by this and never kept. */
export function hash(text: string): string {
  let value = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) value = Math.imul(value ^ text.charCodeAt(index), 0x01000193);
  return (value >>> 0).toString(36);
}

function readSecrets(tokens: string[] = []): string[] {
  const fields = openRoots().flatMap((root) => [...root.querySelectorAll<HTMLInputElement>(FIELDS)]);
  const texts = new Set([...settings.typed, ...tokens, ...fields.map((field) => field.value ?? field.textContent)]);
  return [...texts].filter((text) => text.length > 2).sort((one, other) => other.length - one.length);
}

export function masked(text: string): string {
  if (secretsEpoch !== page.epoch) secrets = readSecrets();
  secretsEpoch = page.epoch;
  return secrets.reduce((result, secret) => result.replaceAll(secret, "…"), text);
}

/** An error's message may quote what was typed or a token, and names the port, which differs between the builds. */
export function errorMessage(error: unknown): string {
  const kept = [
    document.cookie.replace(/(^|; )[^=]*=/g, " "),
    ...Object.values(localStorage),
    ...Object.values(sessionStorage),
  ];
  secrets = readSecrets(kept.join(" ").match(TOKEN) ?? []);
  secretsEpoch = page.epoch;
  return masked(String(error).replaceAll(location.origin, "")).slice(0, 300);
}
