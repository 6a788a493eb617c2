"""From the paired results of several measures to one verdict and one sentence."""

from collections.abc import Sequence

from twintrace.core.paired import PairedResult, Rules, exit_code, verdict_in_words
from twintrace.core.words import counted
from twintrace.model.workload import TimingResult
from twintrace.workload.measures import CPU, MEMORY


def _urgency(result: PairedResult) -> tuple[int, bool]:
    """The order in which measures deserve the headline. Processor time and memory get it only when they are worse."""
    is_resource = result.id in (CPU, MEMORY)
    if result.verdict == "slower" or result.suspected:
        return int(result.suspected), is_resource
    rank = 3 if result.pairs_needed else {"inconclusive": 2, "faster": 3}.get(result.verdict, 4)
    return 5 if is_resource else rank, is_resource


def _sentence(lead: PairedResult, rules: Rules) -> str:
    worse = verdict_in_words("slower", lead.unit)
    words = {"within margin": f"no more than {rules.threshold_percent:g}% {worse}", "inconclusive": "not settled"}
    opening = f"The candidate's {lead.id} is {words.get(lead.verdict, verdict_in_words(lead.verdict, lead.unit))}"
    if lead.tail:
        return f"{opening}: {lead.remark}."
    ratio = "" if lead.median_ratio is None else f", at {lead.median_ratio:.3g} times the baseline"
    remark = f"; {lead.remark}" if lead.remark else ""
    return f"{opening}{ratio} over {counted(lead.pairs, 'pair')}{remark}."


def conclude_timing(
    command: str, names: Sequence[str], judged: list[PairedResult], shown: list[PairedResult], rules: Rules
) -> TimingResult:
    """`judged` decides the verdict and the exit code, and `shown` is what the result lists."""
    lead = min(judged, key=_urgency)
    return TimingResult(
        command=command,
        verdict=lead.verdict,
        sentence=_sentence(lead, rules),
        exit_code=exit_code(judged),
        baseline=names[0],
        candidate=names[1],
        judged=[each.id for each in judged],
        measures=shown,
        lead=lead.id,
    )
