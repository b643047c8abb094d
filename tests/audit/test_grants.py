import re

import pytest
from django.db import ProgrammingError, connection, transaction

from audit import log
from tests.support.auditing import new_stream, run
from tests.support.product import ROOT


@pytest.mark.postgresql
def test_the_documented_grants_are_enough_and_no_more(db, tmp_path):
    [grants] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/audit-log.md").read_text(), re.S)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"CREATE ROLE support_agent; {grants} SET LOCAL ROLE support_agent")
        stream = new_stream()
        log.erase(stream, [1], {})
        run("audit_export", stream, "--out", tmp_path / "bundle")
        assert run("audit_verify").startswith("The audit log verifies: 6 entries")
        for statement in (
            "UPDATE audit_entry SET kind = ''",
            "DELETE FROM audit_leaf",
            "UPDATE audit_body SET content = ''",
            "ALTER TABLE audit_entry DISABLE TRIGGER audit_entry_guard",
            "SET session_replication_role = replica",
        ):
            with pytest.raises(ProgrammingError, match=r"denied|owner"), transaction.atomic():
                cursor.execute(statement)
        transaction.set_rollback(True)


@pytest.mark.postgresql
def test_a_role_that_may_only_read_can_verify(stream):
    run("audit_seal")
    with connection.cursor() as cursor:
        cursor.execute("SET ROLE pg_read_all_data")
        try:
            printed = run("audit_verify")
        finally:
            cursor.execute("RESET ROLE")
    assert ("could not be stored" in printed, "log verifies: 3" in printed) == (True, True)
