// The controls under the stage, and the keys that do the same.
import type { CaseShown } from "../model.generated";
import type { Shortcut } from "../shared/hooks";
import { Choice, CopyButton } from "../shared/parts";
import { percent, placeOf } from "./moments";
import type { Mode, Player } from "./player";
import { reelsOnStage, scrubbing } from "./stage";

const MAX_NUMBERED = 40;
const MAX_TICKS = 400;

export function shortcuts(player: Player, cases: CaseShown[]): Shortcut[] {
  const other = cases.find((each) => each !== player.shown);
  return [
    { key: " ", does: "Play or pause", act: player.toggle },
    { key: "[", does: "Previous action", act: player.previousAction },
    { key: "]", does: "Next action", act: player.nextAction },
    { key: "ArrowLeft", does: "Previous frame", act: () => player.step(-1) },
    { key: "ArrowRight", does: "Next frame", act: () => player.step(1) },
    { key: "f", does: "Go to the failure", act: () => player.show(player.chosen) },
    { key: "z", does: "Zoom in on the failure, or out", act: () => player.set({ zoomed: !player.zoomed }) },
    { key: "r", does: "Reduced or original", act: () => other && player.open(other) },
  ];
}

function Scrubber({ player }: { player: Player }) {
  const { shown, moment } = player;
  const every = Math.ceil(shown.steps.length / MAX_TICKS);
  return (
    <div
      class="scrubber"
      role="slider"
      tabIndex={0}
      aria-label="Time"
      aria-valuenow={moment}
      {...scrubbing(player, "ArrowUp")}
    >
      <div class="elapsed" style={{ width: percent(player.position / player.length) }} />
      {shown.steps.map(
        (step, place) =>
          step.moment !== null &&
          place % every === 0 && (
            <span class="tick" key={place} style={{ left: placeOf(shown, step.moment) }}>
              {shown.steps.length <= MAX_NUMBERED && place + 1}
            </span>
          ),
      )}
      {shown.exhibits.map((exhibit, place) => (
        <span class="flag" key={place} style={{ left: placeOf(shown, exhibit.moment) }} />
      ))}
    </div>
  );
}

export function Transport({ player, hasPictures }: { player: Player; hasPictures: boolean }) {
  const { shown, exhibit, moment } = player;
  const done = shown.actionsDone[moment] as number;
  const modes: [Mode, string][] = [
    ["side", reelsOnStage(player).length > 1 ? "Side by side" : "Picture"],
    ...(reelsOnStage(player).length > 1 ? [["difference", "Difference"] as [Mode, string]] : []),
    ["rectangles", "Rectangles"],
  ];
  return (
    <section class="transport" aria-label="Transport">
      <Scrubber player={player} />
      <div class="controls">
        <button type="button" class="play" onClick={player.toggle} aria-keyshortcuts="Space">
          {player.playing ? "Pause" : "Play"}
        </button>
        <button type="button" onClick={player.previousAction} aria-label="Previous action" aria-keyshortcuts="[">
          ‹
        </button>
        <button type="button" onClick={player.nextAction} aria-label="Next action" aria-keyshortcuts="]">
          ›
        </button>
        <output class="doing" aria-live={player.playing ? "off" : "polite"}>
          {done ? `${done} of ${shown.steps.length}: ${shown.steps[done - 1]?.label}` : "Before the first action"}
        </output>
        {exhibit && (
          <button type="button" onClick={() => player.show(player.chosen)} aria-keyshortcuts="F">
            {exhibit.standing === "stopped" ? "Where it stopped" : "Failure"} <kbd>F</kbd>
          </button>
        )}
        {!!exhibit?.marks?.length && (
          <button type="button" aria-pressed={player.zoomed} onClick={() => player.set({ zoomed: !player.zoomed })}>
            Zoom
          </button>
        )}
        <button
          type="button"
          aria-pressed={player.speed < 1}
          onClick={() => player.set({ speed: player.speed < 1 ? 1 : 0.2 })}
        >
          Slow
        </button>
        {exhibit?.calmMarks && shown.reels.length > 2 && (
          <Choice
            label="Compare with"
            options={[
              ["calm", "Beside calm"],
              ["build", "Both builds"],
            ]}
            value={player.besideCalm ? "calm" : "build"}
            choose={(value) => player.set({ besideCalm: value === "calm" })}
          />
        )}
        {hasPictures && (
          <Choice label="View" options={modes} value={player.mode} choose={(mode) => player.set({ mode })} />
        )}
        <CopyButton text={player.link}>Copy link</CopyButton>
      </div>
    </section>
  );
}
