// Describes the page on which the first action is done, so that Python can tell whether the login was refused.
import { isRendered, nameOf } from "./elements";
import { masked } from "./privacy";
import { openRoots } from "./roots";
import { emit } from "./run";

const SIGN_IN = /\b(log|sign)[ -]?(in|on)\b/i;

function shown(selector: string): Element[] {
  return openRoots().flatMap((root) => [...root.querySelectorAll(selector)].filter(isRendered));
}

export function recordEntrance(): void {
  // A form that changes a password has several such fields, and one that sets a password says so.
  const asksPassword = shown("input[type=password]:not([autocomplete~=new-password])").length === 1;
  const hasSignInForm = asksPassword && shown("button, input[type=submit]").some((each) => SIGN_IN.test(nameOf(each)));
  const route = location.pathname + location.hash.replace(/\?.*/, "");
  emit("page", "entered", { route: masked(route), hasSignInForm });
}
