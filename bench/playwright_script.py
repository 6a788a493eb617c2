"""The plain Playwright script that a user would write for a scenario. It records and judges nothing.

playwright_script.py real|clock SCENARIO BROWSER PICTURES URL...
"""

import json
import sys
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright


def play(browser: Browser, scenario: dict[str, Any], url: str, clock: bool, pictures: Path | None = None) -> None:
    with browser.new_context(viewport=scenario["viewport"]) as context:
        page = context.new_page()
        if clock:
            page.clock.install()
        page.goto(url)
        wait = page.clock.run_for if clock else page.wait_for_timeout
        now = 0
        for number, action in enumerate(scenario["actions"]):
            wait(action["at"] - now)
            now = action["at"]
            target = scenario["targets"].get(action.get("target"))
            element = target and page.get_by_role(target["role"], name=target["name"], exact=True)
            match action["type"]:
                case "activate":
                    element.click()
                case "focus":
                    element.focus()
                case "type":
                    element.press_sequentially(action["text"])
                case "press":
                    (element or page.keyboard).press(action["key"])
                case "resize":
                    page.set_viewport_size({"width": action["width"], "height": action["height"]})
            if pictures:
                page.screenshot(path=pictures / f"{number}.png")
        wait(500)


if __name__ == "__main__":
    timing, scenario_path, executable, pictures_path, *urls = sys.argv[1:]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as launched:
        for each in urls:
            play(launched, json.loads(Path(scenario_path).read_text()), each, timing == "clock", Path(pictures_path))
