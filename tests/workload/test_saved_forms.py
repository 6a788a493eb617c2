"""Files as editors and PowerShell save them mean the same as clean ones."""

import json

import pytest

FORMS = {
    "mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "unended": lambda text: text.rstrip("\n").encode(),
}
SCRIPT = """cp "$(dirname "$0")/../résultats 1.json" "$HOMEBOY_TRACE_RESULTS_FILE"
if true; then
  echo "s.$(sed -n 2p menu)$NAME$HOMEBOY_SETTINGS_SIZE" >> "$TWINTRACE_EVENTS"
fi
cat lines >> log
"""
ENVELOPE = """{"component_id": "shop", "scenario_id": "it", "status": "pass", "timeline": [
{"t_ms": 0.0, "source": "s", "event": "a"}, {"t_ms": 4e2, "source": "s", "event": "b", "data": {"code": 200.0}}]}
"""


@pytest.mark.parametrize("saved", FORMS.values(), ids=FORMS)
def test_every_file_of_a_run(shop, saved):
    shop.write("menu", "one\ncafé\n")
    shop.commit()
    patch = shop.patch("thé 1.patch", "menu", "one\nthé\n")
    (shop.folder / "traces").mkdir()
    for name, text in {
        patch: patch.read_text(),
        "homeboy.json": '{"id": "shop",\n"env": {"NAME": "é"}}\n',
        "settings.json": '{"size": 400.0}\n',
        "traces/dé but.trace.sh": SCRIPT,
        "résultats 1.json": ENVELOPE,
        "lines": "prêt\ndone\n",
    }.items():
        (shop.folder / name).write_bytes(saved(text))
    options = ["--overlay", patch, "--settings-json-file", "settings.json", "--tail-log", "log"]
    code, data = shop.trace(".", "dé but", *options, "--span", "it:s.a:s.b[data.code=200]", LC_ALL="C", LANG="C")
    assert code == 0, data
    timeline = data["results"]["timeline"]
    assert data["results"]["span_results"][0]["duration_ms"] == 400
    assert [each["event"] for each in timeline if each["source"] == "s"] == ["a", "b", "théé400"]
    assert [each["data"]["line"] for each in timeline if each["event"] == "log.line"] == ["prêt", "done"]
    assert (shop.folder / "menu").read_text() == "one\ncafé\n"


def test_a_patch_with_crlf_still_fits_a_file_with_crlf(shop):
    (shop.folder / "menu").write_bytes(b"one\r\n")
    shop.workload('emit "s.$(tr "\\r" R < menu)"')
    shop.commit()
    (shop.folder / "a.patch").write_bytes(b"--- a/menu\r\n+++ b/menu\r\n@@ -1 +1 @@\r\n-one\r\n+two\r\n")
    code, data = shop.trace(".", "boot", "--overlay", "a.patch")
    assert (code, data["results"]["timeline"][0]["event"]) == (0, "twoR")


def test_a_log_in_utf16_is_followed_from_its_middle(shop):
    (shop.folder / "log").write_bytes("old\r\n".encode("utf-16"))
    (shop.folder / "more").write_bytes("prêt\r\n".encode("utf-16")[2:])
    shop.workload("cat more >> log; emit s.a")
    timeline = shop.trace(".", "boot", "--tail-log", "log")[1]["results"]["timeline"]
    assert [each["data"]["line"] for each in timeline if each["event"] == "log.line"] == ["prêt"]


def test_a_run_with_nothing_but_a_faulty_line_names_it(shop):
    shop.workload("""emit 's.a {"n": 1, "n": 2}'""")
    assert 'the key "n" appears twice' in shop.trace(".", "boot")[1]["results"]["failure"]


@pytest.mark.parametrize(
    ("members", "message"),
    [({"scripts": {"trace": ["echo\0"]}}, "scripts.trace[0] has a NUL"), ({"env": {"A=B": "c"}}, "env")],
)
def test_what_no_process_could_be_given_is_named(shop, members, message):
    shop.workload("emit s.a")
    shop.write("homeboy.json", json.dumps(members))
    code, said = shop.trace(".", "boot")
    assert (code, message in said) == (2, True), said
