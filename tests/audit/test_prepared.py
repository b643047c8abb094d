"""The short way to the database has to behave as the ORM does."""

import os

import psycopg
import pytest
from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.transaction import TransactionManagementError
from django.utils import timezone

from audit import log, prepared
from orders.models import Customer

pytestmark = pytest.mark.usefixtures("db")


@prepared.query
def named(name):
    return Customer.objects.filter(name=name).exclude(tier__contains="%")


@pytest.mark.parametrize(
    "name", ["O'Neil", "\\'; DROP TABLE x; --", "%s %(a)s %%", "耳机 🎧", "$1 ?"]
)
def test_text_stays_text_and_rows_come_back_as_the_orm_gives_them(name):
    prepared.insert(made := Customer(shop_id="U-1", name=name, created_at=timezone.now()))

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
