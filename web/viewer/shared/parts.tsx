// The pieces that all pages are made of.
import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Fact, Headline } from "../model.generated";
import { type Shortcut, useShortcuts } from "./hooks";

const KEY_NAMES: Record<string, string> = { " ": "Space", ArrowLeft: "←", ArrowRight: "→" };

export const counted = (count: number, noun: string) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const ms = (time: number) => `${Number(time.toFixed(Math.abs(time) < 10 ? 3 : 1))} ms`;

interface PageProps {
  headline: Headline;
  shortcuts?: Shortcut[];
  /** Goes between the name of the subject and the help button. */
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ headline, shortcuts = [], tools, children }: PageProps) {
  const help = useRef<HTMLDialogElement>(null);
  const showHelp = { key: "?", does: "Show or hide this help", act: () => help.current?.showModal() };
  const every = shortcuts.length ? [...shortcuts, showHelp] : [];
  useShortcuts(every);
  return (
    <>
      <header class="masthead">
        <span class="wordmark">twintrace</span>
        <span class="subject">{headline.subject}</span>
        {tools}
        {every.length > 0 && (
          <button type="button" onClick={showHelp.act} aria-keyshortcuts="?">
            Keys <kbd>?</kbd>
          </button>
        )}
      </header>
      <main>
        <h1>
          <span class={`verdict ${headline.tone}`}>{headline.verdict.replace("-", " ")}</span> {headline.sentence}
        </h1>
        {children}
      </main>
      <dialog ref={help} aria-label="Keys" onKeyDown={({ key }) => key === "?" && help.current?.close()}>
        <h2>Keys</h2>
        <dl class="facts">
          {every.map(({ key, does }) => (
            <div key={key}>
              <dt>
                <kbd>{KEY_NAMES[key] ?? (key.length > 1 ? key : key.toUpperCase())}</kbd>
              </dt>
              <dd>{does}</dd>
            </div>
          ))}
        </dl>
        <button type="button" onClick={() => help.current?.close()}>
          Close
        </button>
      </dialog>
    </>
  );
}

export function Section({ title, wide, children }: { title: string; wide?: boolean; children: ComponentChildren }) {
  return (
    <section class={wide ? "card wide" : "card"} aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl class="facts">
      {facts.map(({ name, value }) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The symbol says what the colour does, for those who cannot tell the colours apart. */
export function Status({ tone, children }: { tone: Headline["tone"] | "quiet"; children: ComponentChildren }) {
  return (
    <span class={`status ${tone}`}>
      <span aria-hidden="true">{{ good: "✓", bad: "✕", unsure: "!", quiet: "–" }[tone]}</span> {children}
    </span>
  );
}

export function CopyButton({ text, children }: { text: () => string; children: ComponentChildren }) {
  const [outcome, setOutcome] = useState("");
  useEffect(() => {
    const timer = outcome ? setTimeout(() => setOutcome(""), 2000) : undefined;
    return () => clearTimeout(timer);
  }, [outcome]);
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      setOutcome("Copied");
    } catch {
      // A page from a plain http server, as a CI job's often is, has no clipboard.
      prompt("Copy this:", text());
    }
  }
  return (
    <button type="button" onClick={copy}>
      <span aria-live="polite">{outcome || children}</span>
    </button>
  );
}

export function Command({ line }: { line: string }) {
  return (
    <div class="command">
      <code>{line}</code>
      <CopyButton text={() => line}>Copy</CopyButton>
    </div>
  );
}

interface ChoiceProps<Value> {
  label: string;
  options: [Value, ComponentChildren][];
  value: Value;
  choose: (value: Value) => void;
}

export function Choice<Value extends string | number>({ label, options, value, choose }: ChoiceProps<Value>) {
  return (
    <fieldset class="choice" aria-label={label}>
      {options.map(([option, words]) => (
        <button type="button" key={option} aria-pressed={option === value} onClick={() => choose(option)}>
          {words}
        </button>
      ))}
    </fieldset>
  );
}
