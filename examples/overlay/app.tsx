// A modal dialog with an inert background, a Tab trap and a CSS exit transition.
import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { build, start, usePublished } from "../shared/fixture";
import "./app.css";

type Phase = "closed" | "open" | "closing";

function useDialogKeys(open: boolean, dialog: RefObject<HTMLElement | null>, close: () => void): void {
  const latestClose = useRef(close);
  latestClose.current = close;

  useEffect(() => {
    if (!open) return;
    function handle(event: KeyboardEvent) {
      if (!dialog.current) return;
      if (event.key === "Escape" && build !== "escape-ignored") latestClose.current();
      if (event.key !== "Tab") return;
      const stops = [...dialog.current.querySelectorAll<HTMLElement>("input:not([tabindex]), button")];
      const position = stops.indexOf(document.activeElement as HTMLElement);
      stops.at((position + (event.shiftKey ? -1 : 1)) % stops.length)?.focus();
      event.preventDefault();
    }
    document.addEventListener("keydown", handle);
    return () => {
      if (build !== "listener-leak") document.removeEventListener("keydown", handle);
    };
  }, [open, dialog]);
}

function leaveCopyBehind(dialog: HTMLElement): void {
  const copy = dialog.cloneNode(true) as HTMLElement;
  document.body.append(copy);
  copy.animate({ opacity: 0 }, 160).onfinish = () => copy.remove();
}

function Overlay() {
  const [phase, setPhase] = useState<Phase>("closed");
  const [openings, setOpenings] = useState(0);
  const [password, setPassword] = useState("");
  const dialog = useRef<HTMLDivElement>(null);
  const opener = useRef<HTMLElement>(null);
  const open = phase === "open";

  function show(button: HTMLElement) {
    opener.current = button;
    setOpenings(openings + 1);
    setPassword("");
    setPhase("open");
  }

  function close() {
    if (!open || !dialog.current) return;
    if (build === "live-exit-clone") leaveCopyBehind(dialog.current);
    setPhase(build === "legit-instant" || build === "live-exit-clone" ? "closed" : "closing");
  }

  usePublished({ dialog: phase, passwordLength: password.length });
  useDialogKeys(open, dialog, close);
  useLayoutEffect(() => {
    if (!open) return;
    const root = document.getElementById("root") as HTMLElement;
    root.inert = true;
    dialog.current?.querySelector<HTMLElement>(build === "hidden-clone-focus" ? "input" : "label input")?.focus();
    return () => {
      root.inert = false;
    };
  }, [open]);
  useLayoutEffect(() => {
    if (!open && build !== "no-restore") opener.current?.focus();
  }, [open]);

  return (
    <>
      <h2 id={build === "duplicate-id" ? "dialog-title" : undefined}>Danger zone</h2>
      <button
        type="button"
        key={build === "stale-restore" ? openings : 0}
        data-trace-id="trigger"
        onClick={(event) => show(event.currentTarget)}
      >
        Archive project
      </button>
      {phase !== "closed" &&
        createPortal(
          <div
            className={`backdrop ${phase}`}
            inert={!open}
            onTransitionEnd={() => phase === "closing" && setPhase("closed")}
          >
            <div
              ref={dialog}
              className="card dialog"
              role="dialog"
              aria-modal="true"
              aria-labelledby="dialog-title"
              data-trace-id="dialog"
            >
              <h2 id="dialog-title" data-trace-id="title">
                Archive project
              </h2>
              <div className="ruler" aria-hidden="true">
                <input tabIndex={-1} readOnly />
              </div>
              <label>
                Password
                <input
                  type="password"
                  data-trace-id="dialog-input"
                  value={password}
                  onChange={(event) => setPassword(event.target.value)}
                />
              </label>
              <button type="button" data-trace-id="cancel" onClick={close}>
                Cancel
              </button>
            </div>
          </div>,
          document.body,
        )}
    </>
  );
}

start("overlay", "Project settings", { dialog: "closed", passwordLength: 0 }, Overlay);
