from audit.models import Entry
from orders.models import PolicyText
from support_agent.help.models import Article
from tests.help.sample import texts
from tests.support.product import output_of
from tests.support.shop import signed_in
from tests.support.shopify_shop import sync


def test_articles_follow_the_stores_policy_texts(db, shopify):
    shopify.set_policy("SHIPPING_POLICY", "<p>We ship to Canada.</p>")
    sync()
    sync()
    assert texts("ship to Canada") == ["We ship to Canada."]
    assert Entry.objects.filter(kind__startswith="article.").count() == 1

    shopify.set_policy("SHIPPING_POLICY", "<p>We do not ship to Canada.</p>")
    sync()
    assert texts("ship to Canada") == ["We do not ship to Canada."]

    del shopify.policies["SHIPPING_POLICY"]
    sync()
    assert texts("ship to Canada") == []


def test_texts_synced_by_an_earlier_release_are_copied_by_migrate(db):
    output_of("migrate", "help_articles", "zero")
    PolicyText.objects.bulk_create([PolicyText(kind="a", title="A", html="We ship to Canada.")])

    output_of("migrate")

    assert texts("ship to Canada") == ["We ship to Canada."]


def test_they_cannot_be_changed_in_the_console(db):
    PolicyText.objects.create(kind="a", title="A", html="Theirs")
    admin, page = signed_in("admin"), f"/articles/{Article.objects.get().pk}"

    admin.post(page, {"title": "A", "body": "Mine", "version": 1})
    admin.post(f"{page}/delete", {"version": 1})

    assert Article.objects.get().body == "Theirs"
    assert "<textarea" not in admin.get(page).text
