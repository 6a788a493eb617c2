"""Tabs that the page opens."""

from twintrace.browser.engines.devtools import DevTools, Parameters


def prepare_opened_tab(devtools: DevTools, session: str, script: str) -> None:
    """Has a tab that is still waiting to start report its dialogs and responses, and run the script."""
    commands: dict[str, Parameters] = {
        "Page.enable": {},
        # Without this, a document that has no script of its own gets no context, and ours never runs there.
        "Runtime.enable": {},
        "Network.enable": {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0},
        "Page.addScriptToEvaluateOnNewDocument": {"source": script},
    }
    for method, parameters in commands.items():
        devtools.send(method, parameters, session, answer=False)
