// The two replays, with their slit scans between them.
import { useEffect, useMemo, useRef } from "preact/hooks";
import type { Box, Exhibit, Reel } from "../model.generated";
import { clamp, dragging, sliding } from "../shared/hooks";
import { ms, Status } from "../shared/parts";
import { Evidence, Marks, Recorded } from "./drawing";
import { closeUp, markedBoxes, useGlide, windowOf } from "./lens";
import { momentAt, percent, placeOf, shotAt, targetsAt } from "./moments";
import { load } from "./pictures";
import type { Player } from "./player";
import { Scan } from "./scan";
import { Screen, useArrived } from "./screen";

const NO_PICTURES: string[] = [];
const MOMENTS_AHEAD = 12;
const CUT_STEP_PX = 4;

const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

export function reelsOnStage({ shown: { reels }, exhibit, besideCalm }: Player): Reel[] {
  const tracks = exhibit?.calmMarks && besideCalm ? ["calm", exhibit.side] : ["baseline", "candidate"];
  return tracks.flatMap((track) => reels.filter((reel) => reel.track === track));
}

/** Through the failure, or else through the largest thing that is not a backdrop. */
function naturalCut(reel: Reel, exhibit: Exhibit | undefined, whole: Box): number {
  const seen = [...reel.shots.flatMap(({ glimpse }) => glimpse.shapes), ...reel.targets.flatMap(({ boxes }) => boxes)];
  const parts = seen.flatMap(({ box }) => (box && box.h < whole.h * 0.9 ? box : []));
  const largest = parts.reduce((one, other) => (other.w * other.h > one.w * one.h ? other : one), parts[0] ?? whole);
  const [box = largest] = exhibit ? markedBoxes(exhibit) : [];
  return Math.round((clamp(box.y, 0, whole.h) + clamp(box.y + box.h, 0, whole.h)) / 2);
}

interface CutProps {
  cut: number;
  lens: Box;
  limit: number;
  frame: { current: HTMLDivElement | null };
  move: (cut: number) => void;
}

function Cut({ cut, lens, limit, frame, move }: CutProps) {
  const moveTo = (y: number) => move(Math.round(clamp(y, 0, limit - 1)));
  return (
    <div
      class="cut"
      role="slider"
      tabIndex={0}
      aria-label="Height of the slit scan's cut"
      aria-orientation="vertical"
      aria-valuemin={0}
      aria-valuemax={limit - 1}
      aria-valuenow={cut}
      style={{ top: percent(clamp((cut - lens.y) / lens.h, 0, 1)) }}
      onKeyDown={sliding((steps) => moveTo(cut + steps * CUT_STEP_PX), "ArrowDown")}
      {...dragging((_, down) => moveTo(lens.y + down * lens.h), frame)}
    />
  );
}

export function scrubbing(player: Player, forward: "ArrowUp" | "ArrowDown") {
  const { shown, moment } = player;
  const done = shown.actionsDone[moment] as number;
  return {
    "aria-valuemin": 0,
    "aria-valuemax": shown.positions.length - 1,
    "aria-valuetext": `${ms(reelsOnStage(player).at(-1)?.times[moment] ?? 0)}, ${done ? `after action ${done}` : "at the start"}`,
    onKeyDown: sliding(player.step, forward),
    ...dragging((across, down) => {
      if (forward === "ArrowUp") player.seek(across * player.length);
      // The scans follow the close-up, which therefore stays while they are being read.
      else player.set({ position: down * player.length, playing: false });
    }),
  };
}

export function Stage({ player, pictures: every }: { player: Player; pictures: string[] }) {
  const { shown, exhibit, mode, playing } = player;
  const pictures = mode === "rectangles" ? NO_PICTURES : every;
  const reels = reelsOnStage(player);
  const main = reels.find(({ track }) => track === exhibit?.side) ?? (reels.at(-1) as Reel);
  const addressAt = (reel: Reel, moment: number) => pictures[shotAt(reel, moment).picture ?? -1];
  const arrived = useArrived(
    { shown, moment: player.moment },
    reels.map((reel) => addressAt(reel, player.moment)),
  );
  const moment = arrived.shown === shown ? arrived.moment : player.moment;
  useEffect(() => {
    for (let ahead = 1; playing && ahead <= MOMENTS_AHEAD; ahead++) {
      for (const address of reels.map((reel) => addressAt(reel, player.moment + ahead))) if (address) load(address);
    }
  });

  const whole = useMemo(
    () => windowOf(shown.reels.flatMap(({ shots }) => shots.map(({ glimpse }) => glimpse))),
    [shown],
  );
  const goal =
    exhibit && player.zoomed ? closeUp(exhibit, windowOf([shotAt(main, exhibit.moment).glimpse]), whole) : whole;
  const lens = useGlide(goal);
  const natural = useMemo(() => naturalCut(main, exhibit, whole), [main, exhibit, whole]);
  const cut = clamp(player.cut ?? natural, 0, whole.h - 1);
  const frames = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const onShow = exhibit?.moment === moment ? exhibit : undefined;
  const namesInDrawing = exhibit?.marks?.slice(0, 1).map(({ label }) => label) ?? [];
  const isPace = reels[0]?.track === "calm";
  const titleOf = ({ track }: Reel) => (isPace ? (track === "calm" ? "Calm" : "Hurried") : capitalised(track));
  const isCompared = mode === "difference" && reels.length > 1;

  function pane(reel: Reel, place: number) {
    const { glimpse, moment: taken } = shotAt(reel, moment);
    const showsDifference = isCompared && reel !== main;
    const layers = (showsDifference ? reels : [reel]).map((each) => ({
      address: addressAt(each, moment),
      glimpse: shotAt(each, moment).glimpse,
    }));
    const title = showsDifference ? "Difference" : titleOf(reel);
    const hasStopped = moment >= (reel.stoppedAt ?? Number.POSITIVE_INFINITY);
    const isBlamed = reel === main || (exhibit?.standing === "in both builds" && !isPace);
    const about = showsDifference
      ? "black where the two agree"
      : isPace
        ? `${main.track}, ${reel === main ? "as written" : "each action waits"}`
        : reel.ref;
    const frame = frames[place] as (typeof frames)[0];
    return (
      <figure class={`pane ${reel.track} ${reel === main ? "main" : "other"} at-${place}`} key={place}>
        <figcaption>
          <strong>{title}</strong>
          <span class="ref" title={about}>
            <bdi>{about}</bdi>
          </span>
          {!showsDifference && hasStopped && <Status tone="unsure">stopped</Status>}
          {!showsDifference && !hasStopped && onShow && isBlamed && onShow.standing !== "stopped" && (
            <Status tone="bad">fails here</Status>
          )}
          <span class="quiet time">{ms(reel.times[moment] ?? 0)}</span>
        </figcaption>
        <Screen layers={layers} lens={lens} frame={frame} description={`${title} at ${ms(reel.times[moment] ?? 0)}`}>
          {!showsDifference && (
            <Recorded
              glimpse={glimpse}
              // A long film skips steps, and a rectangle belongs with the picture that it is drawn over.
              targets={targetsAt(reel, layers[0]?.address ? taken : moment)}
              lens={lens}
              full={!layers[0]?.address}
              named={[...(reel === main ? [] : namesInDrawing), ...(onShow?.measure ? [] : ["focus"])]}
            />
          )}
          <Cut cut={cut} lens={lens} limit={whole.h} frame={frame} move={(to) => player.set({ cut: to })} />
          {onShow && reel === main && <Evidence exhibit={onShow} glimpse={glimpse} lens={lens} />}
          {onShow && reel.track === "calm" && <Marks marks={onShow.calmMarks ?? []} lens={lens} />}
        </Screen>
      </figure>
    );
  }

  return (
    <div class={reels.length > 1 ? "stage" : "stage alone"} style={{ "--shape": String(whole.w / whole.h) }}>
      {reels.map(pane)}
      <figure class="scans">
        <figcaption class="quiet">Slit scan: the dashed line, over time ↓</figcaption>
        <div
          class="strips"
          role="slider"
          tabIndex={0}
          aria-label="Time, on the slit scans"
          aria-orientation="vertical"
          aria-valuenow={momentAt(shown, player.position)}
          {...scrubbing(player, "ArrowDown")}
        >
          {reels.map((reel) => (
            <div class={`strip ${reel.track}`} key={reel.track}>
              <Scan
                shown={shown}
                reel={reel}
                pictures={pictures}
                cut={cut}
                from={goal.x}
                across={goal.w}
                vital={exhibit?.moment}
                description={`Slit scan, ${titleOf(reel)}`}
              />
            </div>
          ))}
          {exhibit && <div class="failure-line" style={{ top: placeOf(shown, exhibit.moment) }} />}
          <div class="now-line" style={{ top: percent(player.position / player.length) }} />
        </div>
      </figure>
    </div>
  );
}
