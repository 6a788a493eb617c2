import re

import pytest

from twintrace.browser.destructive import DESTRUCTIVE_CONTROL, is_destructive_address


@pytest.mark.parametrize(
    "address",
    ["/items/7/delete", "/delete/7", "/?delete=7", "/admin.php?action=remove&id=7", "/deleteUser.php", "/a/purge-all/"],
)
def test_an_address_that_gives_a_destructive_command(address):
    assert is_destructive_address(f"http://localhost:3000{address}")


@pytest.mark.parametrize(
    "address",
    ["/", "/items?deleted=false", "/icons/delete.svg", "/src/remove/Dialog.tsx?t=1", "/api/can-delete", "/reset"],
)
def test_an_address_that_only_mentions_one(address):
    assert not is_destructive_address(f"http://localhost:3000{address}")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, True) for name in ("Delete project", "Move to trash", "Cancel my subscription", "Löschen", "削除")),
        *((name, False) for name in ("Deleted items", "Dropdown", "Cancel", "Close", "Banner", "Model", "Presets")),
    ],
)
def test_the_name_of_a_control(name, expected):
    assert bool(re.search(DESTRUCTIVE_CONTROL, name, re.IGNORECASE)) == expected
