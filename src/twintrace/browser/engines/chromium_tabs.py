"""Tabs that the page opens."""

from twintrace.browser.engines.devtools import DevTools, Parameters


def prepare_opened_tab(devtools: DevTools, session: str, script: str) -> None:
    """Has a tab that is still waiting to start report its dialogs and responses, and run the script."""
    commands: dict[str, Parameters] = {
        "Page.enable": {},
        "Network.enable": {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0},
        "Page.addScriptToEvaluateOnNewDocument": {"source": script},
    }
    for method, parameters in commands.items():
        devtools.send(method, parameters, session, answer=False)
