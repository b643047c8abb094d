from io import StringIO

import pytest
from django.core.management import call_command


@pytest.fixture
def run(db):
    def printed(*arguments):
        call_command(*map(str, arguments), stdout=(out := StringIO()))
        return out.getvalue()

    return printed
