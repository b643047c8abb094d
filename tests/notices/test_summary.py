import pytest

from orders.refunds import payout_problems
from support_agent.notices import summary
from support_agent.worker import schedule
from tests.bookkeeping.reading import on
from tests.support.shop import add_order, at_once, refund, set_policy, signed_in, user


@pytest.fixture(autouse=True)
def subscribed(db, settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    signed_in("auditor").post("/notices", {"topics": ["summary"]})
    signed_in("admin").post("/notices")


def test_it_goes_once_a_day_at_eight_in_the_shop_however_many_workers_run(mail, channel):
    channel.take("summary")

    def subjects(moment):
        with on(moment):
            assert at_once([summary.queue_if_due] * 4) == [None] * 4
            return [(message["to"], message["subject"]) for message in mail()]

    assert subjects("2027-03-01 22:59") == []
    assert subjects("2027-03-01 23:00") == [("auditor@example.com", "Summary of Monday 1 March")]
    assert subjects("2027-03-02 14:00") == []
    assert subjects("2027-03-02 23:30") == [("auditor@example.com", "Summary of Tuesday 2 March")]
    assert len(channel.texts) == 2


def test_it_has_yesterdays_real_money_and_what_is_waiting_and_names_nobody(mail):
    set_policy()
    for name, gateway, moment in (
        ("early", "manual", "2027-02-28 14:59"),
        ("paid", "manual", "2027-02-28 15:00"),
        ("sample", "sandbox", "2027-03-01 10:00"),
        ("unpaid", "manual", "2027-03-01 10:00"),
    ):
        with on(moment):
            add_order(id=name, gateway=gateway, customer={"id": name, "name": "Maya Chen"})
            payout = refund(name).parts[0]
            if name in ("early", "paid"):
                payout_problems.mark_paid(payout.pk, by=user("admin"))

    with on("2027-03-01 23:00"):
        summary.queue_if_due()
        [text] = [message.get_content() for message in mail()]

    assert "Refunded: 79.00 USD." in text
    assert "Store credit: nothing." in text
    assert "Refunds that need attention: 1." in text
    assert "Maya" not in text


def test_workers_run_it():
    assert summary.queue_if_due in [job for _, job in schedule.jobs()]
