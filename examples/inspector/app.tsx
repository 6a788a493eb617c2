// A panel that grows out of its button, and docks to the bottom of a narrow window.
import { type RefObject, useEffect, useLayoutEffect, useRef, useState, useSyncExternalStore } from "react";
import { build, start, usePublished } from "../shared/fixture";
import "./app.css";

type Phase = "closed" | "opening" | "open" | "closing";

const timing = { duration: build === "legit-slow" ? 360 : 240, easing: "ease-in-out", fill: "both" } as const;
const breakpoint = matchMedia("(max-width: 639px)");

function watchBreakpoint(changed: () => void): () => void {
  breakpoint.addEventListener("change", changed);
  return () => breakpoint.removeEventListener("change", changed);
}

/** The look of the panel while it is folded into `origin`. */
function folded(panel: HTMLElement, origin: DOMRect): Keyframe {
  if (build === "legit-fade") return { opacity: 0, transform: "none" };
  const move = `translate(${origin.x - panel.offsetLeft}px, ${origin.y - panel.offsetTop}px)`;
  const scale = `scale(${origin.width / panel.offsetWidth}, ${origin.height / panel.offsetHeight})`;
  return { opacity: 1, transform: `${move} ${scale}` };
}

function useGrowth(
  phase: Phase,
  setPhase: (phase: Phase) => void,
  panel: RefObject<HTMLElement | null>,
  trigger: RefObject<HTMLElement | null>,
): void {
  const running = useRef<Animation>(null);
  const firstOrigin = useRef<DOMRect>(null);

  useLayoutEffect(() => {
    if (!panel.current || !trigger.current || phase === "open") return;
    const measured = trigger.current.getBoundingClientRect();
    firstOrigin.current ??= measured;
    const closed = folded(panel.current, build === "stale-origin" ? firstOrigin.current : measured);

    const interrupted = running.current?.playState === "running";
    const { opacity, transform } = getComputedStyle(panel.current);
    const from = phase === "opening" && !interrupted ? closed : { opacity, transform };
    if (!(build === "stale-completion" && phase === "opening")) running.current?.cancel();

    const to = phase === "opening" ? { opacity: 1, transform: "none" } : closed;
    const animation = panel.current.animate([from, to], timing);
    animation.onfinish = () => setPhase(phase === "opening" ? "open" : "closed");
    running.current = animation;
  }, [phase, setPhase, panel, trigger]);

  useEffect(() => {
    if (phase === "closed") running.current?.cancel();
  }, [phase]);
}

function useMeasuredWidth(shown: boolean, panel: RefObject<HTMLElement | null>): void {
  useLayoutEffect(() => {
    const element = panel.current;
    if (!shown || !element) return;
    if (build === "stale-resize") element.style.width = `${element.offsetWidth}px`;
    const observer = new ResizeObserver(() => element.classList.toggle("compact", element.offsetWidth < 360));
    observer.observe(element);
    return () => {
      if (build !== "leak-observer") observer.disconnect();
    };
  }, [shown, panel]);
}

function Inspector() {
  const [phase, setPhase] = useState<Phase>("closed");
  const [title, setTitle] = useState("Hero banner");
  const narrow = useSyncExternalStore(watchBreakpoint, () => breakpoint.matches);
  const trigger = useRef<HTMLButtonElement>(null);
  const panel = useRef<HTMLElement>(null);
  const field = useRef<HTMLInputElement>(null);
  const showing = phase === "opening" || phase === "open";

  usePublished({ panel: phase, narrow, titleLength: title.length });
  useMeasuredWidth(phase !== "closed", panel);
  useGrowth(phase, setPhase, panel, trigger);
  useLayoutEffect(() => {
    if (phase === "opening") field.current?.focus({ preventScroll: true });
  }, [phase]);

  function close() {
    trigger.current?.focus();
    setPhase("closing");
  }

  const Fields = build === "remount-on-breakpoint" && narrow ? "section" : "div";
  return (
    <>
      <p>Selected layer: {title}</p>
      <button
        type="button"
        ref={trigger}
        className="trigger"
        data-trace-id="trigger"
        aria-expanded={showing}
        onClick={() => showing || setPhase("opening")}
      >
        Inspect
      </button>
      {phase !== "closed" && (
        <aside
          ref={panel}
          className="card panel"
          data-trace-id="panel"
          aria-label="Layer"
          inert={!showing}
          onKeyDown={(event) => event.key === "Escape" && build !== "escape-ignored" && close()}
        >
          <h2>Layer</h2>
          <Fields>
            <label>
              Name
              <input
                ref={field}
                data-trace-id="name-input"
                value={title}
                onChange={(event) => setTitle(event.target.value)}
              />
            </label>
          </Fields>
          <button type="button" data-trace-id="close" onClick={close}>
            Done
          </button>
        </aside>
      )}
    </>
  );
}

start("inspector", "Poster editor", { panel: "closed", narrow: false, titleLength: 0 }, Inspector);
