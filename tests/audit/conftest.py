import pytest

from tests.support.auditing import new_stream


@pytest.fixture
def stream(db):
    return new_stream()
