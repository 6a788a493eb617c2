// What is under the replay: findings, actions, requirements, and the history of focus and state.
import { useMemo } from "preact/hooks";
import type { CaseShown, Lane } from "../model.generated";
import { dragging } from "../shared/hooks";
import { ms, Section, Status } from "../shared/parts";
import { latest, lengthOf, percent, placeOf, positionOf } from "./moments";
import type { Player } from "./player";

const TONES = { held: "good", broken: "bad", "not-exercised": "quiet", "not-judged": "unsure" } as const;
const ACTIONS_AROUND = 50;
const NARROWEST_SHARE = 1 / 600;

const toTop = () => scrollTo({ top: 0 });

function showing(player: Player, exhibit: number) {
  return () => {
    player.show(exhibit);
    toTop();
  };
}

export function Findings({ player }: { player: Player }) {
  const { exhibits, opensOnExhibit } = player.shown;
  if (exhibits.length <= Number(opensOnExhibit)) return null;
  return (
    <Section title="Findings" wide>
      <ul class="rows">
        {exhibits.map(({ standing, sentence }, place) => (
          <li key={place}>
            <button type="button" aria-current={place === player.chosen} onClick={showing(player, place)}>
              <Status
                tone={
                  standing === "fixed"
                    ? "good"
                    : ["already present", "control gone", "stopped"].includes(standing)
                      ? "unsure"
                      : "bad"
                }
              >
                {standing}
              </Status>
              <span class="grow">{sentence}</span>
            </button>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Actions({ player: { shown, moment, exhibit, goTo } }: { player: Player }) {
  const done = shown.actionsDone[moment] as number;
  const first = Math.max(0, Math.min(done - ACTIONS_AROUND, shown.steps.length - 2 * ACTIONS_AROUND));
  const steps = shown.steps.slice(first, first + 2 * ACTIONS_AROUND);
  return (
    <Section title="Actions">
      <ol class="rows actions">
        {steps.map(({ label, at, cleanup, moment: start }, place) => {
          const number = first + place + 1;
          return (
            <li key={number}>
              <button
                type="button"
                aria-current={number === done}
                disabled={start === null}
                onClick={() => goTo(start as number)}
              >
                <span class="quiet number">{number}</span>
                <span class="grow">{label}</span>
                {exhibit && shown.actionsDone[exhibit.moment] === number && (
                  <Status tone="bad">{exhibit.standing === "stopped" ? "stopped" : "fails"}</Status>
                )}
                <span class="quiet">{start === null ? "not reached" : `${cleanup ? "cleanup, " : ""}${ms(at)}`}</span>
              </button>
            </li>
          );
        })}
      </ol>
      {steps.length < shown.steps.length && <p class="quiet">Those around this moment, of {shown.steps.length}.</p>}
    </Section>
  );
}

export function Requirements({ player }: { player: Player }) {
  const { requirements, reels } = player.shown;
  return (
    <Section title="Requirements">
      <table class="requirements">
        <thead>
          <tr>
            <th scope="col">Requirement</th>
            {reels.map(
              ({ track }) =>
                track !== "calm" && (
                  <th scope="col" key={track}>
                    {track}
                  </th>
                ),
            )}
          </tr>
        </thead>
        <tbody>
          {requirements.map(({ kind, detail, statuses, exhibit }, row) => (
            <tr key={row}>
              <th scope="row">
                {exhibit === null ? (
                  kind
                ) : (
                  <button type="button" class="link" onClick={showing(player, exhibit)}>
                    {kind}
                  </button>
                )}{" "}
                <small class="quiet">{detail}</small>
              </th>
              {statuses.map((status, column) => (
                <td key={column}>
                  <Status tone={TONES[status]}>{status.replace("-", " ")}</Status>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}

/** Values that last too briefly to be seen are passed over. A value has the same hue in both builds. */
function stretches(shown: CaseShown, { changes }: Lane, values: string[]) {
  const shares = changes.map(({ moment }) => positionOf(shown, moment) / lengthOf(shown));
  let drawnTo = 0;
  return changes.map(({ value, tMs }, place) => {
    const [left, end] = [drawnTo, shares[place + 1] ?? 1];
    if (end - left < NARROWEST_SHARE) return null;
    drawnTo = end;
    const style = {
      left: percent(left),
      width: percent(end - left),
      "--hue": String(values.indexOf(value) * 137 + 220),
    };
    return (
      <span key={place} style={style} title={`${value} at ${ms(tMs)}`}>
        {value}
      </span>
    );
  });
}

export function History({ player }: { player: Player }) {
  const { shown, moment, exhibit } = player;
  const drawn = useMemo(() => {
    const valuesOf = (name: string) => [
      ...new Set(shown.lanes.flatMap((lane) => (lane.name === name ? lane.changes.map(({ value }) => value) : []))),
    ];
    return shown.lanes.map((lane) => stretches(shown, lane, valuesOf(lane.name)));
  }, [shown]);
  if (!shown.lanes.length) return null;
  return (
    <Section title="Focus and state" wide>
      {shown.lanes.map(({ name, side, changes }, place) => {
        const isFirst = name !== shown.lanes[place - 1]?.name;
        return (
          <div class={isFirst ? "lane first" : "lane"} key={place}>
            <strong>{isFirst && name}</strong>
            <span class={`side ${side}`}>{side}</span>
            <code>{latest(changes, moment)?.value}</code>
            <div class="stretches" aria-hidden="true" {...dragging((across) => player.seek(across * player.length))}>
              {drawn[place]}
              {exhibit && <i class="failure-line" style={{ left: placeOf(shown, exhibit.moment) }} />}
              <i class="now-line" style={{ left: percent(player.position / player.length) }} />
            </div>
          </div>
        );
      })}
    </Section>
  );
}
