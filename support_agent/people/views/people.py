from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from support_agent.access import accounts, rights, second_factor
from support_agent.access.roles import Ability, abilities_of, roles_of
from support_agent.console.filters import PAGE_SIZE
from support_agent.console.permissions import allow, current_user
from support_agent.people import forms, sessions, single_sign_on


def _people() -> QuerySet[Any]:
    apps = Authenticator.objects.filter(user=OuterRef("pk"), type=Authenticator.Type.TOTP)
    connected = SocialAccount.objects.filter(user=OuterRef("pk"))
    people = User.objects.annotate(has_second_factor=Exists(apps), connected=Exists(connected))
    return people.prefetch_related("groups", "approval_limits").order_by("-is_active", "username")


@allow(get=Ability.MANAGE)
def listing(request: HttpRequest) -> HttpResponse:
    page = Paginator(_people(), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "rows": [(user, roles_of(user), Ability.APPROVE in abilities_of(user)) for user in page],
        "required": second_factor.is_required(),
        "may_require": sessions.has_second_factor(request),
        "provider": single_sign_on.provider_name(),
    }
    return render(request, "people/people.html", context)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def person(request: HttpRequest, key: int) -> HttpResponse:
    user = get_object_or_404(_people(), pk=key)
    data = request.POST if request.method == "POST" else None
    now = {"email": user.email, "roles": roles_of(user), "active": user.is_active}
    form = forms.PersonForm(data, initial=now)
    limits = forms.limits_form(data, accounts.limits_of(user))
    if form.is_valid() and limits.is_valid():
        try:
            by = current_user(request)
            rights.change(user.pk, **form.cleaned_data, limits=limits.limits(), by=by)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            messages.success(request, f"{user.username} is saved.")
            still_manages = user != by or "admin" in form.cleaned_data["roles"]
            return redirect("people" if still_manages else "inbox")
    return render(request, "people/person.html", {"person": user, "form": form, "limits": limits})


@allow(post=Ability.MANAGE)
def reset_second_factor(request: HttpRequest, key: int) -> HttpResponse:
    user, by = get_object_or_404(User, pk=key), current_user(request)
    try:
        if user == by:
            raise ValidationError("Only another administrator can reset your second factor.")
        rights.reset_second_factor(user, by=by)
    except ValidationError as error:
        messages.error(request, error.messages[0])
    else:
        messages.success(request, f"{user.username} is signed out, and has no second factor now.")
    return redirect("person", key)


@allow(post=Ability.MANAGE)
def set_rule(request: HttpRequest) -> HttpResponse:
    form = forms.RuleForm(request.POST)
    required = form.is_valid() and form.cleaned_data["required"]
    if required and not sessions.has_second_factor(request):
        messages.error(request, "Turn on your own second factor first.")
    else:
        rights.require_second_factor(required, by=current_user(request))
        state = "now required" if required else "no longer required"
        messages.success(request, f"A second factor is {state} of those who approve money.")
    return redirect("people")
