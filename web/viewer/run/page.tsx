// The report of one run.
import "./run.css";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { CaseShown, Fact, RunView } from "../model.generated";
import { Choice, Command, counted, Facts, Page, Section } from "../shared/parts";
import { Actions, Findings, History, Requirements } from "./details";
import { usePlayer } from "./player";
import { Reduction } from "./reduction";
import { Stage } from "./stage";
import { shortcuts, Transport } from "./transport";

export function Commands({ commands }: { commands: Fact[] }) {
  if (!commands.length) return null;
  return (
    <Section title="Reproduce">
      {commands.map(({ name, value }) => (
        <div key={name}>
          <h3>{name}</h3>
          <Command line={value} />
        </div>
      ))}
    </Section>
  );
}

function Background({ view, shown: { spans, escaped, notes } }: { view: RunView; shown: CaseShown }) {
  return (
    <>
      {view.reduction && <Reduction reduction={view.reduction} />}
      {spans.length > 0 && (
        <Section title="Spans" wide>
          <Facts facts={spans} />
        </Section>
      )}
      <Section title="Environment">
        <Facts facts={view.environment} />
        <h3>What escaped the clock</h3>
        {escaped?.length ? (
          <Facts facts={escaped} />
        ) : (
          <p>{escaped ? "Nothing." : "Everything: this ran in real time."}</p>
        )}
        {notes.map((note) => (
          <p key={note}>{note}</p>
        ))}
      </Section>
      <Commands commands={view.commands} />
    </>
  );
}

export function RunPage({ view, back }: { view: RunView; back?: ComponentChildren }) {
  const player = usePlayer(view);
  const { cases } = view;
  const { shown } = player;
  const background = useMemo(() => <Background view={view} shown={shown} />, [view, shown]);
  const choice = cases.length > 1 && (
    <Choice
      label="Scenario"
      options={cases.map(({ name, steps }, place): [number, string] => [
        place,
        `${name === "reduced" ? "Reduced" : "Original"}, ${counted(steps.length, "action")}`,
      ])}
      value={cases.indexOf(shown)}
      choose={(place) => player.open(cases[place] as CaseShown)}
    />
  );
  return (
    <Page headline={shown.headline} shortcuts={shortcuts(player, cases)} tools={[back, choice]}>
      <div class="run">
        <Stage player={player} pictures={view.pictures} key={shown.name} />
        <Transport player={player} hasPictures={view.pictures.length > 0} />
        <div class="cards">
          <Findings player={player} />
          <Actions player={player} />
          <Requirements player={player} />
          <History player={player} />
          {background}
        </div>
      </div>
    </Page>
  );
}
