"""A run as a GIF."""

from twintrace.model.errors import InvalidError
from twintrace.report.animation import render_gif
from twintrace.scenarios.folders import view_of
from twintrace.store.run_folder import RunFolder


def export_gif(folder: RunFolder) -> bytes:
    """Of the reduced scenario, if there is one."""
    view = view_of(folder)
    case = view.cases[-1]
    if all(shot.picture is None for reel in case.reels for shot in reel.shots):
        raise InvalidError(f"{folder.path} has no pictures to make a GIF of; run it again without --no-screenshots")
    return render_gif(case, lambda number: folder.picture(view.pictures[number]))
