"""Results as Markdown."""

from twintrace.report.markdown import render


def markdown(result: object) -> str:
    """For the result of any trace, comparison or timing."""
    return render(result)
