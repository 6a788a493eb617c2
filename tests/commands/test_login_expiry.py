"""A saved login that has expired gives no verdict, and what is no part of the login stops nothing."""

import base64
import json

import pytest

from twintrace.browser.login import read_login
from twintrace.model.errors import InvalidError

PAST, FUTURE, OPAQUE = 1_700_000_000, 9_000_000_000, "abc123def456ghi789"


def jwt(**claims):
    return f"eyJhbGciOiJIUzI1NiJ9.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def cookie(name, expires=-1, value=OPAQUE, **more):
    return {"name": name, "value": value, "domain": "localhost", "expires": expires} | more


def saved(twintrace, cookies, storage):
    items = [
        {"name": name, "value": each if isinstance(each, str) else json.dumps(each)} for name, each in storage.items()
    ]
    state = {"cookies": cookies, "origins": [{"origin": "http://localhost:5173", "localStorage": items}]}
    return twintrace.folder / twintrace.write("login.json", state)


@pytest.mark.parametrize(
    ("cookies", "storage", "culprit"),
    [
        ([cookie("sid", PAST)], {"theme": "dark"}, "cookie sid"),
        ([cookie("shop", PAST)], {"sidebar": "open"}, "cookie shop"),
        ([cookie("sessionid", PAST), cookie("csrftoken", FUTURE), cookie("_ga", FUTURE)], {}, "cookie sessionid"),
        ([cookie("_app_session", PAST), cookie("cart"), cookie("logged_in", value="yes")], {}, "cookie _app_session"),
        ([cookie("a", FUTURE, f"Bearer%20{jwt(exp=PAST)}")], {}, "cookie a"),
        ([cookie("_hjSession_1")], {"t": jwt(exp=PAST), "tokenExpiresAt": "2023-11-14T22:13:20Z"}, "token in t"),
        ([], {"persist:root": {"auth": json.dumps({"token": jwt(exp=PAST), "id": OPAQUE})}}, "token in persist:root"),
    ],
)
def test_an_expired_login_is_refused(twintrace, cookies, storage, culprit):
    with pytest.raises(InvalidError, match=f"has expired: its {culprit} ended on 2023-11-14 .*log in again"):
        read_login(saved(twintrace, cookies, storage), ())


@pytest.mark.parametrize(
    ("cookies", "storage"),
    [
        ([cookie("_gid", PAST), cookie("sid")], {}),
        ([cookie("_gat", PAST), cookie("ai_session", PAST)], {"user": "ada"}),
        ([cookie("promo", PAST), cookie("shop", FUTURE)], {}),
        ([cookie("stats_session", PAST), cookie("shop", httpOnly=True)], {}),
        ([cookie("oauth_state", PAST), cookie("shop")], {}),
        ([cookie("access_token", PAST), cookie("refresh_token", FUTURE)], {}),
        ([cookie("sid", PAST, domain="example.com")], {"user": "ada"}),
        ([], {"sb-auth-token": {"access_token": jwt(exp=PAST), "refresh_token": "r3fresh"}}),
        ([cookie("banner", PAST, "closed")], {"token": jwt(exp=FUTURE)}),
        ([], {"token": jwt(name="never expires"), "other": "eyJhbGciOi.payload123.signature"}),
    ],
)
def test_a_live_login_is_used_whatever_has_expired_beside_it(twintrace, cookies, storage):
    login = read_login(saved(twintrace, cookies, storage), ())
    assert {each.name for each in login.cookies} == {each["name"] for each in cookies if each["expires"] != PAST}
    assert login.local_storage.keys() == storage.keys()


def test_the_command_gives_no_verdict_and_does_not_show_the_token(twintrace):
    login = saved(twintrace, [cookie("sid", PAST)], {"theme": "dark"})
    result = twintrace(
        "explore", "--candidate", twintrace.page("app", "<button>Sign in</button>"), "--storage-state", login
    )
    assert (result.returncode, "has expired" in result.err, OPAQUE in result.err) == (2, True, False)
