"""Many runs on one page."""

from bisect import bisect_right

from msgspec.structs import replace

from twintrace.core.words import counted
from twintrace.model.exploration import Exploration, Finding
from twintrace.model.run_views import Entry, IndexView, Listing, Reel, RunView, Shot, Still
from twintrace.model.suites import SuiteEntry, SuiteResult
from twintrace.model.views import TONES, Fact, Headline


def shot_at(reel: Reel, moment: int) -> Shot:
    return reel.shots[max(0, bisect_right(reel.shots, moment, key=lambda shot: shot.moment) - 1)]


def entry_for(run: RunView, folder: str | None) -> Entry:
    """`folder` leads from the index to the run's report. Without one, the entry holds the run itself."""
    case, still = run.cases[-1], None
    if case.opens_on_exhibit:
        exhibit = case.exhibits[0]
        shot = shot_at(next(reel for reel in case.reels if reel.track == exhibit.side), exhibit.moment)
        picture = None if shot.picture is None else (folder or "") + run.pictures[shot.picture]
        still = Still(picture=picture, glimpse=shot.glimpse, exhibit=exhibit)
    detail = counted(len(case.steps), "action")
    entry = Entry(headline=case.headline, detail=detail, link=folder and f"{folder}index.html", still=still)
    return entry if folder else replace(entry, run=run)


def suite_entry(entry: SuiteEntry, run: RunView | None, folder: str | None) -> Entry:
    """It tells what the suite found, also if the run has since been reduced and replayed."""
    headline = Headline(subject=entry.name, verdict=entry.verdict, tone=TONES[entry.exit_code], sentence=entry.sentence)
    if not entry.report:
        return Entry(headline=headline, detail="not run", link=None)
    detail = counted(entry.actions, "action")
    if not run:
        return Entry(headline=headline, detail=detail, link=f"{folder}index.html")
    original = entry_for(replace(run, cases=run.cases[:1]), folder)
    return replace(original, headline=headline, detail=detail, run=None if folder else run)


def _listings(lines_by_title: dict[str, list[str]]) -> list[Listing]:
    return [Listing(title=title, lines=lines) for title, lines in lines_by_title.items() if lines]


def suite_view(result: SuiteResult, entries: list[Entry]) -> IndexView:
    facts = {side.title(): ref for side, ref in result.builds.items()}
    facts |= {"Engines": ", ".join(result.browsers), "Time": f"{result.seconds:.1f} s"}
    return IndexView(
        headline=Headline(
            subject="suite", verdict=result.verdict, tone=TONES[result.exit_code], sentence=result.sentence
        ),
        entries=entries,
        listings=_listings({"Notes": result.notes, "Not scenarios": result.passed_over}),
        facts=[Fact(name=name, value=value) for name, value in facts.items()],
        commands=[Fact(name="The suite", value=result.command)],
    )


def _with_standing(entry: Entry, finding: Finding) -> Entry:
    """A finding that is saved as it was seen is a run of one build, which cannot say how it stands to the other."""
    if finding.standing == "unconfirmed":
        entry = replace(entry, headline=replace(entry.headline, verdict="unconfirmed", tone=TONES[2]))
    return replace(entry, detail=f"{entry.detail}. {finding.remark}") if finding.remark else entry


def exploration_view(result: Exploration, entries: list[Entry]) -> IndexView:
    listings = {
        "Already present": [each.sentence for each in result.already_present],
        "Where the builds differ": result.divergences,
        "Notes": result.notes,
    }
    entries = [_with_standing(entry, finding) for entry, finding in zip(entries, result.findings, strict=True)]
    search = Fact(name="Search", value=f"{result.effort}, {result.seconds:.0f} s, seed {result.seed}")
    return IndexView(
        headline=Headline(
            subject="exploration", verdict=result.verdict, tone=TONES[result.exit_code], sentence=result.sentence
        ),
        entries=entries,
        listings=_listings(listings),
        facts=[*(Fact(name=side.title(), value=ref) for side, ref in result.builds.items()), search],
        commands=[Fact(name="The exploration", value=result.command)] if result.command else [],
    )
