import hashlib
from dataclasses import replace

import pytest

from audit import log
from audit.checkpoints import Invalid
from orders.models import Refund
from support_agent.privacy.erasure import erase_customer
from support_agent.review import list_rows, samples, sign_offs
from support_agent.review.models import Sample
from tests.review import histories
from tests.review.test_lists import listing_in, offline, rows_in
from tests.review.test_pages import words
from tests.support.auditing import entries, tamper
from tests.support.shop import signed_in


def draw(query="", name="refunds", **form):
    address = f"/admin/audit/lists/{name}/sample/?{query}"
    return signed_in("auditor").post(address, {"size": 2, **form}, follow=True)


def latest():
    return samples.load(Sample.objects.latest("pk").pk)


def review(item, act="sign_off", note="Fine"):
    client, query = signed_in("auditor"), f"?sample={latest().number}"
    client.get(f"/admin/audit/stream/{item.stream}/change/{query}")
    address = f"/admin/audit/stream/{item.stream}/review/{query}"
    return client.post(address, {"act": act, "note": note}, follow=True)


def export():
    return signed_in("auditor").post(f"/admin/audit/samples/{latest().number}/export/", follow=True)


def test_the_logged_seed_gives_the_sample_by_the_documented_rule(decided):
    draw("automatic=no")

    [entry] = log.scan("log.sample_drawn")
    ids = [decided[name].pk for name in ("one", "two", "rejected")]
    ids.sort(key=lambda key: hashlib.sha256(f"{entry.content['seed']}:{key}".encode()).hexdigest())
    assert entry.content["drawn"] == ids[:2]
    assert entry.content["filters"] == {"Automatic": "no"}
    assert entry.content["seed_chosen"] is False


def test_a_seed_repeats_a_draw_and_each_new_draw_has_its_own(decided):
    draw(), draw()
    first, second = (entry.content for entry in log.scan("log.sample_drawn"))

    page = draw(seed=first["seed"])

    assert first["seed"] != second["seed"]
    assert latest().content["drawn"] == first["drawn"]
    assert "chosen by the reviewer" in words(page)


def test_a_short_list_is_taken_whole(decided):
    assert "0 of 5 reviewed" in words(draw(size=50))


def test_a_customers_name_is_not_logged(decided):
    draw("customer=Buyer")

    assert latest().content["filters"] == {"Customer": "(not recorded)"}


@pytest.mark.parametrize(
    ("query", "form", "message"),
    [
        ("", {"size": 501}, "less than or equal to 500"),
        ("", {"seed": "a b"}, "Use only letters"),
        ("order=none", {}, "The list is empty"),
        ("currency=XQZ", {}, "the search is not valid"),
    ],
)
def test_a_bad_draw_says_why(chat, query, form, message):
    page = draw(query, **form)

    assert message in words(page)
    assert all(f'value="{value}"' in page.text for value in form.values())
    assert not Sample.objects.exists()


def test_too_long_a_list_is_refused(decided, monkeypatch):
    monkeypatch.setattr(samples, "MAX_POPULATION", 4)

    assert "at most 4" in words(draw())


def test_each_review_leads_to_the_next_and_the_last_back_to_the_sample(decided, tmp_path):
    draw()
    first, second = latest().items

    page = words(review(first, note="-Fine,\r\n“truly”"))
    assert "1 of 2 reviewed" in page
    assert f"Drawn here: {second.key}" in page
    page = words(review(second, "flag", "No photo"))
    assert "2 of 2 reviewed, 1 flagged" in page
    assert "Review the next" not in page

    bundle = export().getvalue()
    assert "Signed off: 1. Flagged: 1. Still to review: 0." in offline(bundle, tmp_path)
    row = rows_in(listing_in(bundle).csv)[1]
    assert row["review_note"] == "No photo"
    assert row["reviewer_name"] == "auditor"


def test_a_later_entry_reopens_an_item_on_the_page_and_in_the_bundle(chat, tmp_path):
    draw()
    review(latest().items[0])
    chat.say("Thanks")

    assert latest().items[0].review == sign_offs.REOPENED
    assert "Still to review: 1." in offline(export().getvalue(), tmp_path)


def test_a_sign_off_outlasts_an_erasure_of_its_note(chat, tmp_path):
    draw()
    review(latest().items[0], note="Spoke to Maya")
    erase_customer("U-117")

    bundle = export().getvalue()

    assert "Signed off: 1." in offline(bundle, tmp_path)
    assert b"Maya" not in bundle


def test_actions_can_be_sampled(shop, tmp_path):
    made = histories.approved_redirect()

    assert made.pk in words(draw(name="actions"))
    assert "a sample of 1 from 1 actions" in offline(export().getvalue(), tmp_path)


def test_a_row_left_out_or_a_false_sign_off_fails(decided):
    draw()
    review(latest().items[0], "flag")
    listing = listing_in(export().getvalue())
    shorter = "".join(listing.csv.splitlines(keepends=True)[:-1])

    with pytest.raises(Invalid, match="not those that the logged seed draws"):
        list_rows.check(replace(listing, csv=shorter))
    with pytest.raises(Invalid, match="differs from the log in its review"):
        list_rows.check(replace(listing, csv=listing.csv.replace('"flagged"', '"signed_off"')))


def test_an_altered_population_stops_the_export(decided):
    draw()
    Sample.objects.update(population=[Refund.objects.first().pk])

    assert "is not the one in the log" in words(export())


def test_a_sample_whose_entry_was_altered_is_marked(decided):
    draw()
    tamper(f"UPDATE audit_body SET content = '{{}}' WHERE entry_id IN {entries(latest().stream)}")

    assert "Altered" in words(signed_in("auditor").get("/admin/audit/samples/"))


def test_deleting_a_samples_row_does_not_take_it_off_the_list(decided):
    draw()
    number = latest().number
    Sample.objects.all().delete()

    assert f"Sample {number}" in words(signed_in("auditor").get("/admin/audit/samples/"))


@pytest.mark.parametrize("population", [7, []])
def test_a_population_that_is_no_list_of_ids_stops_the_export(decided, population):
    draw()
    Sample.objects.update(population=population)

    assert "drawn from has been deleted" in words(export())
