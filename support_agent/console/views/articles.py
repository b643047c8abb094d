"""Help articles, trying a search, and the questions that found no answer."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from orders.errors import InvalidRequest
from support_agent.access.roles import Ability
from support_agent.console.filters import QueryForm, page_of
from support_agent.console.forms import PostForm
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.help import articles, files, importing, passages, search, unanswered
from support_agent.help.forms import ArticleForm
from support_agent.help.models import Article, UnansweredQuestion

# Leaves room for the rest of the form.
MAX_UPLOAD_BYTES = settings.MAX_BODY_BYTES - 100_000


class SearchQuery(QueryForm):
    q = forms.CharField(required=False, max_length=search.MAX_QUERY)


class QuestionQuery(QueryForm):
    question = forms.IntegerField(required=False)


class DeleteForm(PostForm):
    version = forms.IntegerField(widget=forms.HiddenInput)


@allow(get=Ability.MANAGE)
def listing(request: HttpRequest) -> HttpResponse:
    context = {
        "tab": "articles",
        "page": page_of(request, Article.objects.defer("body").order_by("title", "pk")),
        "suffixes": ",".join(files.SUFFIXES),
        "max_bytes": MAX_UPLOAD_BYTES,
    }
    return render(request, "console/articles.html", context)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def edit(request: HttpRequest, key: int | None = None) -> HttpResponse:
    posted = request.POST if request.method == "POST" else None
    stored = None if key is None else _stored(key, must_exist=posted is None)
    if posted is not None and stored:
        _require_editable(stored)
    # Validating changes the form's instance, and the page also shows the article as it is stored.
    form = ArticleForm(posted, instance=stored and Article.objects.filter(pk=stored.pk).first())
    wanted = QuestionQuery(request.GET).given.get("question", 0)
    question = unanswered.newest_first().filter(pk=wanted).first()
    outdated = key is not None and not stored
    if form.is_valid() and not outdated:
        try:
            return _save(request, form.instance, question)
        except articles.Outdated:
            outdated, stored = True, _stored(form.instance.pk, must_exist=False)
    context = {
        "form": form,
        "article": stored,
        "split": stored and passages.split(stored),
        "outdated": outdated,
        # Once the editor has been shown the other version, saving again replaces it.
        "version": stored.version if outdated and stored else form["version"].value() or 0,
        "question": question and unanswered.words_of(question),
    }
    status = 409 if outdated else 422 if form.errors else 200
    return render(request, "console/article.html", context, status=status)


def _stored(key: int, *, must_exist: bool) -> Article | None:
    found = Article.objects.filter(pk=key)
    return get_object_or_404(found) if must_exist else found.first()


def _require_editable(article: Article) -> None:
    if article.is_read_only:
        raise InvalidRequest("This text comes from Shopify. Change it there.")


def _save(
    request: HttpRequest, article: Article, question: UnansweredQuestion | None
) -> HttpResponse:
    by = current_user(request).pk
    articles.save(article, by=by)
    messages.success(request, f"Saved “{article}”.")
    if question and search.search(unanswered.words_of(question)):
        unanswered.dismiss(question.pk, by=by)
    elif question:
        messages.warning(request, "The question still finds no answer, so it stays on the list.")
    return redirect("article", article.pk)


@allow(post=Ability.MANAGE)
def delete(request: HttpRequest, key: int) -> HttpResponse:
    article = get_object_or_404(Article, pk=key)
    _require_editable(article)
    article.version = DeleteForm(request.POST).cleaned()["version"]
    articles.delete(article, by=current_user(request).pk)
    messages.success(request, f"Deleted “{article}”.")
    return redirect("articles")


@allow(post=Ability.MANAGE)
def upload(request: HttpRequest) -> HttpResponse:
    chosen = request.FILES.getlist("files")
    readers = {file.name or "": file.read for file in chosen}
    if not chosen or len(readers) < len(chosen):
        raise InvalidRequest("Choose one or more files, each with a name of its own.")
    report = importing.import_files(readers, by=current_user(request).pk)
    for problem in report.errors:
        messages.error(request, f"{problem['file']}: {problem['message']}")
    if report.refused < len(chosen):
        messages.success(request, str(report))
    return redirect("articles")


@allow(get=Ability.MANAGE)
def try_search(request: HttpRequest) -> HttpResponse:
    form = SearchQuery(request.GET)
    query = form.given.get("q", "")
    context = {"tab": "search", "form": form, "q": query, "found": query and search.search(query)}
    return render(request, "console/article_search.html", context)


@allow(get=Ability.MANAGE)
def questions(request: HttpRequest) -> HttpResponse:
    page = page_of(request, unanswered.newest_first())
    rows = [(question, unanswered.words_of(question)) for question in page]
    context = {"tab": "questions", "page": page, "rows": rows}
    return render(request, "console/questions.html", context)


@allow(post=Ability.MANAGE)
def dismiss(request: HttpRequest, key: int) -> HttpResponse:
    unanswered.dismiss(key, by=current_user(request).pk)
    return go_back(request)
