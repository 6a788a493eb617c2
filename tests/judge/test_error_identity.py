import random
import string
import uuid

import pytest

from twintrace.judge.checks.error_identity import error_kind, response_kind

SAME = [
    ("TypeError: Xe.go is not a function", "TypeError: Xea.go is not a function"),
    ("ReferenceError: Cannot access 'e' before initialization", "ReferenceError: Cannot access 'tN' before initialization"),
    ("can't access lexical declaration 'e' before initialization", "can't access lexical declaration '$t' before initialization"),
    ("TypeError: can't access property \"id\", e is null", "TypeError: can't access property \"id\", Nee is null"),
    ("undefined is not an object (evaluating 'e.id')", "undefined is not an object (evaluating 'Xea.id')"),
    ("e.go is not a function. (In 'e.go(t)', 'e.go' is undefined)", "n.go is not a function. (In 'n.go(r)', 'n.go' is undefined)"),
    ("Cannot destructure property 'a' of 'e' as it is undefined", "Cannot destructure property 'a' of 'qr' as it is undefined"),
    ("TypeError: (0 , r.useCart) is not a function", "TypeError: (0 , Xea.useCart) is not a function"),
    ("TypeError: e is not iterable", "TypeError: tte is not iterable"),
    ("TypeError: store$1.go is not a function", "TypeError: store.go is not a function"),
    ("Error: no order 17 in /assets/a-1.js", "Error: no order 4096 in /assets/b-2.js"),
]  # fmt: skip
DIFFERENT = [
    ("TypeError: e.map is not a function", "TypeError: e.get is not a function"),
    ("TypeError: cart.add is not a function", "TypeError: user.add is not a function"),
    ("ReferenceError: foo is not defined", "ReferenceError: bar is not defined"),
    ("Cannot read properties of null (reading 'id')", "Cannot read properties of null (reading 'x')"),
    ("Error: getUserProfile failed", "Error: getOrderHistory failed"),
    ("Error: XMLHttpRequest failed", "Error: HTMLInputElement failed"),
    ("Error: no field address1", "Error: no field phone1"),
    ("Minified React error #418; visit https://react.dev/errors/418", "Minified React error #185; visit https://react.dev/errors/185"),
]  # fmt: skip


@pytest.mark.parametrize(("one", "other"), SAME)
def test_what_a_build_or_a_run_changes_is_set_aside(one, other):
    assert error_kind(one) == error_kind(other)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_different_errors_stay_apart(one, other):
    assert error_kind(one) != error_kind(other)


def drawn(alphabet, length, prefix=""):
    return lambda source: prefix + "".join(source.choices(alphabet, k=length))


IDS = {
    "UUID": lambda source: str(uuid.UUID(int=source.getrandbits(128))),
    "ObjectId": drawn("0123456789abcdef", 24),
    "short hash": drawn("0123456789abcdef", 8),
    "nanoid": drawn(string.ascii_letters + string.digits + "_-", 21),
    "ULID": drawn("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 26),
    "prefixed": drawn(string.ascii_letters + string.digits, 14, "req_"),
    "base 36": drawn(string.ascii_lowercase + string.digits, 11),
}


@pytest.mark.parametrize("name", IDS)
def test_nearly_every_random_id_is_set_aside(name):
    source = random.Random(1)
    kinds = [error_kind(f"Error: No item {IDS[name](source)} here") for _ in range(1000)]
    assert kinds.count("Error: No item _ here") >= 980


def test_a_response_is_known_by_its_route_and_status():
    assert response_kind("GET /books/7 answered 404") == response_kind("GET /books/812 answered 404")
    assert response_kind("the script /index-BxKaQwZt.js answered 404") == "the script /index-_.js answered 404"
    assert response_kind("GET /books/7 answered 404") != response_kind("GET /books/7 answered 500")
    assert response_kind("GET /books/7 answered 404") != response_kind("GET /users/7 answered 404")
