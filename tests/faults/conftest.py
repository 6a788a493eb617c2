import pytest
from faults.workplace import Workplace


@pytest.fixture
def place(tmp_path_factory):
    made = Workplace(tmp_path_factory.mktemp("at"))
    yield made
    made.close()
