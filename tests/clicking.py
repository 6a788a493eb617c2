"""A page whose one button runs a script, for the tests of what happens on the clock."""

from support import act

GO = act(100, "activate", "button")
_HELPERS = """<button>Go</button><script>
const t0 = performance.now() + 16, note = (what) => log.push([performance.now() - t0, what]);
const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
</script>"""


def on_click(js, at_load=""):
    """`note` logs its argument with the scenario's time, at which the button is clicked at 100."""
    return f'{_HELPERS}<script>{at_load}\n;$("button").onclick = async () => {{ {js} }}</script>'


def errors(played):
    return [(event.t_ms, event.data["message"]) for event in played.events("page.error")]
