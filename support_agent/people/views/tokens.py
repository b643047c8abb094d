"""Everyone manages their own API tokens, and an administrator manages everyone's."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from support_agent.access import accounts
from support_agent.access.models import Token
from support_agent.access.roles import Ability, abilities_of
from support_agent.console.filters import PAGE_SIZE
from support_agent.console.permissions import allow, current_user
from support_agent.people import forms, sessions


@allow(get=Ability.READ, post=Ability.READ)
def listing(request: HttpRequest) -> HttpResponse:
    data, by = request.POST if request.method == "POST" else None, current_user(request)
    form = forms.TokenForm(data, owners=_owners(request), initial={"owner": by})
    if form.is_valid():
        try:
            return _add(request, form.cleaned_data["owner"], form.cleaned_data["role"])
        except ValidationError as error:
            form.add_error(None, error)
    live = _tokens(request).filter(revoked_at=None).order_by("-pk")
    page = Paginator(live, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "people/tokens.html", {"form": form, "page": page})


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def add_program(request: HttpRequest) -> HttpResponse:
    form = forms.ProgramForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        name, role = form.cleaned_data["username"], form.cleaned_data["role"]
        with transaction.atomic():
            return _add(request, accounts.add_program(name, role, by=current_user(request)), role)
    return render(request, "people/program.html", {"form": form})


@allow(post=Ability.READ)
def rotate(request: HttpRequest, key: int) -> HttpResponse:
    old = get_object_or_404(_tokens(request), pk=key)
    gave_code = sessions.has_second_factor(request)
    try:
        token, secret = accounts.rotate(old, by=current_user(request), gave_code=gave_code)
    except ValidationError as error:
        messages.error(request, error.messages[0])
        return redirect("tokens")
    return render(request, "people/token.html", {"token": token, "secret": secret, "old": old})


@allow(post=Ability.READ)
def revoke(request: HttpRequest, key: int) -> HttpResponse:
    token = get_object_or_404(_tokens(request), pk=key)
    accounts.revoke(token, by=current_user(request))
    messages.success(request, f"Token {token.pk} is revoked.")
    return redirect("tokens")


def _add(request: HttpRequest, owner: User, role: str) -> HttpResponse:
    """The answer itself shows the secret. A redirect would have to store it in the session."""
    gave_code = sessions.has_second_factor(request)
    token, secret = accounts.add_token(owner, role, by=current_user(request), gave_code=gave_code)
    return render(request, "people/token.html", {"token": token, "secret": secret})


def _owners(request: HttpRequest) -> QuerySet[User]:
    active = User.objects.filter(is_active=True).order_by("username")
    if Ability.MANAGE in abilities_of(request.user):
        return active
    return active.filter(pk=current_user(request).pk)


def _tokens(request: HttpRequest) -> QuerySet[Token]:
    return Token.objects.filter(user__in=_owners(request)).select_related("user")
