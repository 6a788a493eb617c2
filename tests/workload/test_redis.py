"""The example in docs/comparing.md."""

import shutil

import pytest
from support import EXAMPLES, free_port


@pytest.mark.skipif(not shutil.which("redis-server"), reason="the example needs redis-server")
def test_a_real_server_is_traced_and_a_planted_slowdown_is_caught(shop):
    example = shutil.copytree(EXAMPLES / "redis", shop.folder / "redis")
    shop.commit()
    options = [example, "boot", "--span", "boot:redis.start:redis.answered", "--setting", f"port={free_port()}"]
    code, data = shop.trace(*options)
    assert (code, data["results"]["span_results"][0]["status"]) == (0, "ok")
    planted = ["--overlay", "many-databases.patch", "--output-dir", "../out"]
    code, data = shop.trace("compare-variant", *options, *planted)
    assert (code, data["reasons"][0]) == (1, "`boot` is slower")
