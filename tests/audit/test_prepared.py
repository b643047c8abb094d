"""The short way to the database has to behave as the ORM does."""

import os
from contextlib import suppress

import psycopg
import pytest
from django.db import (
    DataError,
    IntegrityError,
    InternalError,
    OperationalError,
    ProgrammingError,
    connection,
    transaction,
)
from django.db.transaction import TransactionManagementError
from django.utils import timezone

from audit import log
from audit.sql import prepared
from orders.models import Customer
from tests.support.shop import faults

pytestmark = pytest.mark.usefixtures("db")


@prepared.query
def named(name):
    return Customer.objects.filter(name=name).exclude(tier__contains="%")


@pytest.mark.parametrize(
    "name", ["O'Neil", "\\'; DROP TABLE x; --", "%s %(a)s %%", "耳机 🎧", "$1 ?"]
)
def test_text_stays_text_and_rows_come_back_as_the_orm_gives_them(name):
    prepared.save(made := Customer(shop_id="U-1", name=name, created_at=timezone.now()))

    [found] = named(name)
    for other in (made, Customer.objects.get()):
        assert {**vars(found), "_state": None} == {**vars(other), "_state": None}


def test_a_first_statement_opens_its_transaction_and_errors_keep_their_kind():
    def add_twice():
        with transaction.atomic():
            prepared.insert(Customer(shop_id="U-1"))
            prepared.insert(Customer(shop_id="U-1"))

    with pytest.raises(IntegrityError):
        add_twice()
    assert Customer.objects.count() == 0


def test_a_lock_is_refused_outside_a_transaction():
    stream = log.system_stream("policy")
    log.record(stream, "tried", {})
    with pytest.raises(TransactionManagementError):
        log.lock(stream)


@pytest.mark.postgresql
def test_a_lost_connection_is_an_operational_error_and_is_not_handed_out_again():
    def end_all_connections():
        with psycopg.connect(os.environ["DATABASE_URL"], autocommit=True) as other:
            other.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'"
            )

    named("")
    end_all_connections()
    with pytest.raises(OperationalError):
        named("")
    connection.close()

    named("")
    connection.close()
    end_all_connections()
    assert named("") == []


def stored():
    return list(Customer.objects.order_by("shop_id").values_list("shop_id", flat=True))


def test_a_write_is_seen_by_whatever_follows_it_and_undone_with_its_block():
    with transaction.atomic():
        prepared.insert(Customer(shop_id="before"))
        with transaction.atomic():
            prepared.insert(Customer(shop_id="undone"))
            transaction.set_rollback(True)
        prepared.insert(Customer(shop_id="read"))
        assert stored() == ["before", "read"]
        prepared.insert(Customer(shop_id="written last"))
    with transaction.atomic():
        prepared.insert(Customer(shop_id="rolled back"))
        transaction.set_rollback(True)
    assert stored() == ["before", "read", "written last"]


def test_a_write_that_fails_spoils_only_its_own_block():
    with transaction.atomic():
        prepared.insert(Customer(shop_id="U-1"))
        with pytest.raises(IntegrityError), transaction.atomic():
            prepared.insert(Customer(shop_id="U-2"), Customer(shop_id="U-1"))
        prepared.insert(Customer(shop_id="U-3"))
    assert stored() == ["U-1", "U-3"]


@pytest.mark.postgresql
def test_a_late_error_that_someone_swallows_still_fails_the_commit():
    committed = []

    @transaction.atomic
    def add_twice():
        transaction.on_commit(lambda: committed.append(True))
        prepared.insert(Customer(shop_id="U-1"), Customer(shop_id="U-1"))
        with suppress(IntegrityError):
            named("")

    with pytest.raises(InternalError, match="failed before the commit"):
        add_twice()
    assert (stored(), committed) == ([], [])


@pytest.mark.postgresql
def test_what_a_closed_connection_had_not_sent_is_never_sent():
    with transaction.atomic():
        prepared.insert(Customer(shop_id="U-1"))
        connection.close()
    for _ in range(connection.pool.max_size + 1):
        assert named("") == []
        connection.close()


def test_an_append_that_is_undone_leaves_no_gap_in_its_stream():
    stream = log.system_stream("policy")
    with transaction.atomic():
        log.record(stream, "first", {})
        with transaction.atomic():
            log.record(stream, "undone", {})
            transaction.set_rollback(True)
        with transaction.atomic():
            log.record(stream, "second", {})
        log.record(stream, "third", {})
    log.record(stream, "fourth", {})
    assert [entry.kind for entry in log.read(stream)] == ["first", "second", "third", "fourth"]
    assert faults() == []


@pytest.mark.postgresql
def test_a_write_with_a_row_that_cannot_be_sent_leaves_no_other_row_waiting():
    with pytest.raises(DataError, match="NUL"):
        prepared.insert(Customer(shop_id="U-1"), Customer(shop_id="U-\x00"))
    with transaction.atomic():
        assert stored() == []


@pytest.mark.postgresql
def test_statements_that_the_server_can_no_longer_run_are_prepared_again():
    prepared.insert(Customer(shop_id="U-1"))
    assert len(named("")) == 1
    with connection.cursor() as cursor:
        cursor.execute("DEALLOCATE ALL")
    with pytest.raises(ProgrammingError, match="does not exist"):
        named("")
    assert len(named("")) == 1
