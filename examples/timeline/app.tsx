// A slider with pointer capture. A release snaps to the nearest step, and a cancel reverts.
import { type KeyboardEvent, type PointerEvent, useEffect, useRef, useState } from "react";
import { build, start, usePublished } from "../shared/fixture";
import "./app.css";

const step = build === "legit-fine-steps" ? 2 : 5;
const snapMs = 120;
const clamp = (value: number) => Math.min(100, Math.max(0, value));

function Timeline() {
  const [value, setValue] = useState(30);
  const [dragging, setDragging] = useState(false);
  const [settling, setSettling] = useState(false);
  const track = useRef<HTMLDivElement>(null);
  const committed = useRef(value);
  const frame = useRef(0);
  const stopListening = useRef(() => {});

  usePublished({ value, dragging, settling });
  useEffect(
    () => () => {
      if (build !== "raf-leak") cancelAnimationFrame(frame.current);
      if (build !== "window-listener-leak") stopListening.current();
    },
    [],
  );

  function stopSnapping() {
    cancelAnimationFrame(frame.current);
    setSettling(false);
  }

  function press(event: PointerEvent<HTMLElement>) {
    stopSnapping();
    const handle = event.currentTarget;
    const { pointerId } = event;
    handle.setPointerCapture(pointerId);
    function follow({ clientX }: globalThis.PointerEvent) {
      const box = track.current?.getBoundingClientRect();
      const held = build === "drag-stuck-on-cancel" || handle.hasPointerCapture(pointerId);
      if (box && held) setValue(clamp(Math.round(((clientX - box.left) / box.width) * 100)));
    }
    window.addEventListener("pointermove", follow);
    stopListening.current = () => window.removeEventListener("pointermove", follow);
    setDragging(true);
  }

  function release() {
    if (!dragging) return;
    stopListening.current();
    setDragging(false);
    setSettling(true);
    const goal = Math.round(value / step) * step;
    const began = performance.now();
    let arrived = false;
    committed.current = goal;
    frame.current = requestAnimationFrame(function snap(now) {
      if (!arrived) {
        const progress = Math.min(1, (now - began) / snapMs);
        arrived = progress === 1;
        setValue(value + (goal - value) * progress);
        setSettling(!arrived);
      }
      if (!arrived || build === "raf-leak") frame.current = requestAnimationFrame(snap);
    });
  }

  function cancel() {
    if (build === "drag-stuck-on-cancel") return;
    if (build !== "window-listener-leak") stopListening.current();
    if (build === "cancel-keeps-preview") committed.current = value;
    setValue(committed.current);
    setDragging(false);
  }

  function nudge({ key }: KeyboardEvent) {
    const direction = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 }[key];
    if (!direction || dragging || build === "keyboard-ignored") return;
    stopSnapping();
    committed.current = clamp(committed.current + direction * step);
    setValue(committed.current);
  }

  return (
    <div className="card">
      <p>Second {Math.round(value)} of 100</p>
      <div ref={track} className="track" data-trace-id="track">
        <div
          className="handle"
          style={{ left: `${value}%` }}
          role="slider"
          tabIndex={0}
          aria-label="Playhead"
          aria-valuemin={0}
          aria-valuemax={100}
          aria-valuenow={Math.round(value)}
          data-trace-id="handle"
          onPointerDown={press}
          onPointerUp={release}
          onPointerCancel={cancel}
          onKeyDown={nudge}
        />
      </div>
    </div>
  );
}

start("timeline", "Video trimmer", { value: 30, dragging: false, settling: false }, Timeline);
