import re

import pytest

from orders.shop_tasks import leave_note
from support_agent.console.views.to_do import CARDS_A_PAGE
from tests.support.shop import add_order, refund, set_policy, signed_in

pytestmark = pytest.mark.usefixtures("db")


def test_follow_ups_and_then_requests_are_each_on_one_page():
    set_policy()
    credits = []
    for n in range(2):
        add_order(id=f"A-{n}", gateway="manual")
        credits.append(refund(f"A-{n}", everything=True, to="store_credit"))
    notes = [f"Check parcel {n}." for n in range(2 * CARDS_A_PAGE - 1)]
    for text in notes:
        leave_note(credits[0], text)
    staff = signed_in("staff")

    pages = [staff.get("/to-do", {"page": n}).text for n in (1, 2, 3)]

    shown = [re.findall(r'Check parcel \d+\.|(?<=id="request-)\w+', page) for page in pages]
    assert shown[0] == notes[:CARDS_A_PAGE]
    assert shown[1] == [*notes[CARDS_A_PAGE:], credits[0].pk]
    assert shown[2] == [credits[1].pk]
    assert "page=2" in pages[0]
