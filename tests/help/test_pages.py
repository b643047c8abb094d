import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from audit import log
from support_agent.conversations.models import Conversation
from support_agent.help import articles
from support_agent.help.models import Article, UnansweredQuestion
from support_agent.privacy import erasure, retention
from tests.help.sample import texts, write
from tests.support.messages_api import use
from tests.support.shop import (
    Chat,
    add_order,
    at_once,
    call_tool,
    every_stored_text,
    faults,
    later,
    signed_in,
    user,
)

FORM = {"title": "Shipping", "body": "We ship to Canada.", "published": "on", "version": 0}


@pytest.fixture
def admin(db):
    return signed_in("admin")


def ask(query, **who):
    call_tool("search_help", {"query": query}, **who)


def test_writing_changing_and_deleting_are_logged(admin):
    page = admin.post("/articles/new", FORM).url
    admin.post(page, FORM | {"body": "We ship to Peru.", "version": 1})
    assert texts("ship to Peru") == ["We ship to Peru."]
    admin.post(f"{page}/delete", {"version": 2})

    entries = log.read(log.system_stream("help"))
    assert [e.kind for e in entries] == ["article.added", "article.changed", "article.deleted"]
    assert {e.actor for e in entries} == {log.actor_of(user("admin").pk)}
    assert not Article.objects.exists()
    assert faults() == []


def test_the_second_editor_is_shown_both_versions(admin):
    page = admin.post("/articles/new", FORM).url
    admin.post(page, FORM | {"body": "First edit", "version": 1})

    second = admin.post(page, FORM | {"body": "Second edit", "version": 1})

    assert second.status_code == 409
    assert "First edit" in second.text
    assert "Second edit" in second.text
    admin.post(f"{page}/delete", {"version": 1})
    assert Article.objects.get().body == "First edit"
    admin.post(page, FORM | {"body": "Second edit", "version": second.context["version"]})
    assert Article.objects.get().body == "Second edit"


def test_of_two_saves_at_once_one_is_refused(db):
    write("Text")
    copies = [Article.objects.get(), Article.objects.get()]
    results = at_once([lambda copy=copy: articles.save(copy) for copy in copies])
    assert {type(result) for result in results} == {type(None), articles.Outdated}


def test_an_edit_of_a_deleted_article_is_not_lost(admin):
    answer = admin.post("/articles/7", FORM)
    assert answer.status_code == 409
    assert "We ship to Canada." in answer.text


@pytest.mark.parametrize("bad", [{"title": " "}, {"url": "javascript:alert(1)"}, {"title": "\0"}])
def test_a_refused_form_keeps_its_text(admin, bad):
    answer = admin.post("/articles/new", FORM | bad)
    assert answer.status_code == 422
    assert "We ship to Canada." in answer.text


def test_the_page_names_the_sentences_that_are_left_out(admin):
    article = write("Use a box. Return it within 14 days.")
    card = admin.get(f"/articles/{article.pk}").text.split('id="left-out"')[1].split("</section")[0]
    assert "Return it within 14 days." in card
    assert "States a window" in card
    assert "Use a box" not in card


def test_an_upload_keeps_the_good_files(admin):
    chosen = [SimpleUploadedFile("a.md", b"Text"), SimpleUploadedFile("b.pdf", b"%PDF")]
    page = admin.post("/articles/upload", {"files": chosen}, follow=True).text
    assert "1 created" in page
    assert "b.pdf: Its name must end" in page


def test_text_stays_text_on_every_page(admin):
    article = write("Lamps `<img src=x>`", "<img src=x>")
    ask("<img src=x> zebra crossing road safety rules")
    question = f"/articles/new?question={UnansweredQuestion.objects.get().pk}"
    pages = ["/articles", f"/articles/{article.pk}", "/articles/search?q=lamps", "/questions"]
    for path in [*pages, question]:
        page = admin.get(path).text
        assert "&lt;img src=x&gt;" in page
        assert "<img src=x>" not in page


def test_unanswered_questions_are_listed_newest_first_and_paged(admin, monkeypatch):
    monkeypatch.setattr("support_agent.console.filters.PAGE_SIZE", 2)
    write("We ship to Canada.")
    for query in ("apples", "pears", "ship to Canada", "plums"):
        ask(query)
    admin.get("/articles/search?q=cherries")

    first, second = admin.get("/questions"), admin.get("/questions?page=2")

    assert [asked for _, asked in first.context["rows"]] == ["plums", "pears"]
    assert [asked for _, asked in second.context["rows"]] == ["apples"]
    assert f"/conversations/{Conversation.objects.earliest('created_at').pk}" in second.text


def test_of_two_searches_in_one_round_only_the_unanswered_is_listed(admin, claude):
    write("We ship to Canada.")
    claude.will([use("search_help", {"query": q}) for q in ("apples", "Canada")], "Hello.")
    Chat().say("Apples to Canada?")
    assert [asked for _, asked in admin.get("/questions").context["rows"]] == ["apples"]


def test_a_question_leaves_the_list_when_dismissed_or_answered(admin):
    ask("apples")
    ask("ship to Canada")
    apples, canada = UnansweredQuestion.objects.order_by("pk")

    admin.post(f"/articles/new?question={canada.pk}", FORM)
    admin.post(f"/articles/new?question={apples.pk}", FORM)
    assert list(UnansweredQuestion.objects.all()) == [apples]

    admin.post(f"/questions/{apples.pk}/dismiss")
    assert not UnansweredQuestion.objects.exists()


@pytest.mark.parametrize("cause", ["erasure", "retention"])
def test_a_question_goes_with_its_conversation(db, settings, cause):
    customer = add_order().customer
    ask("is it safe with my pacemaker", customer=customer)
    assert UnansweredQuestion.objects.exists()

    if cause == "erasure":
        erasure.erase_customer(customer.shop_id)
    else:
        settings.RETENTION_DAYS = 30
        with later(days=31):
            retention.erase_old_content()

    assert "pacemaker" not in every_stored_text()
    assert not UnansweredQuestion.objects.exists()
