// What a tab that the page opened says to the agent in the page.
import type { PageError } from "./errorSources";

export const TAB_CHANNEL = "__trace";

export type TabMessage = { about: "started" | "finished" } | { about: "error"; error: PageError; path: string };
