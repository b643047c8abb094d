"""The policy in plain words, its advanced view as TOML, and the pause."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from audit import failures
from orders import policies
from orders.errors import ShopError
from orders.models import Pause, PolicyVersion
from orders.policy import wording
from orders.policy.format import parse_policy
from orders.policy.tables import PolicyError
from support_agent.access.roles import Ability
from support_agent.console.filters import QueryForm, page_of
from support_agent.console.forms import PauseForm, PolicyForm
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.console.policy import drafts
from support_agent.console.policy.review import TrialForm, review_of, shown_rules

VERSIONS_SHOWN = 20


class VersionFilter(QueryForm):
    version = forms.IntegerField(required=False)


@allow(get=Ability.READ, post=Ability.MANAGE)
def policy(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _submit_text(request)
    context = _versions(request)
    shown = parse_policy(context["stored"] if context["shown"] else "")
    context |= {"policy": shown, "sections": wording.sections(shown), "rules": shown_rules(shown)}
    return render(request, "console/policy.html", context)


@allow(get=Ability.MANAGE)
def advanced(request: HttpRequest) -> HttpResponse:
    context = _versions(request)
    context |= {"source": context["stored"], "base": context["active_number"]}
    return render(request, "console/policy_advanced.html", context)


def _versions(request: HttpRequest) -> dict[str, Any]:
    active = policies.active_version()
    number = VersionFilter(request.GET).given.get("version")
    shown = (number and PolicyVersion.objects.filter(number=number).first()) or active
    context: dict[str, Any] = {
        "page": page_of(request, PolicyVersion.objects.order_by("-number"), size=VERSIONS_SHOWN),
        "active": active,
        "active_number": active.number if active else 0,
        "shown": shown,
        "pause": Pause.objects.first(),
        "altered": policies.is_altered(),
        "has_draft": drafts.exists(request),
        # What is stored, as opposed to what was posted. The editor keeps an edit until it is this.
        "stored": shown.source if shown else policies.starter(),
    }
    to_check = shown if shown != active or context["altered"] else None
    if to_check and (problem := policies.problem_of(to_check.number)):
        failures.remember(problem.capitalize())
        context |= {"shown_is_altered": True, "stored": drafts.source_of(to_check.number)}
    return context


def _submit_text(request: HttpRequest) -> HttpResponse:
    data = PolicyForm(request.POST).cleaned()
    source, base, status = data["source"], data["base"], 200
    extra: dict[str, Any] = {"source": source, "base": base}
    try:
        # Only the exact text whose backtest the person saw may be activated.
        if data["act"] == "activate" and data["checked"] == source:
            if activate(request, source, base if data["replaces"] is None else data["replaces"]):
                return redirect("policy" if base is None else "policy_advanced")
            status = 409
        elif data["act"] == "activate":
            extra["edited_since"] = True
        extra |= review_of(source, data["replaces"] if base is None else base)
    except PolicyError as error:
        extra["problem"], status = error, 422
    context = _versions(request) | extra | {"refused": status == 409}
    return render(request, "console/policy_advanced.html", context, status=status)


def activate(request: HttpRequest, source: str, replaces: int | None) -> bool:
    """Activate and say so. False if someone else has activated a version since `replaces`."""
    before = policies.active_version()
    try:
        version = policies.activate(source, by=current_user(request), replaces=replaces)
    except policies.PolicyChanged:
        return False
    if version == before:
        messages.info(request, f"Version {version.number} has this text, so nothing changed.")
    else:
        messages.success(request, f"Policy version {version.number} is active.")
    return True


@allow(post=Ability.MANAGE)
def try_order(request: HttpRequest) -> HttpResponse:
    form = TrialForm(request.POST)
    context: dict[str, Any] = {"form": form}
    try:
        context["results"] = form.results() if form.is_valid() else []
    except ShopError as error:
        context["problem"] = str(error).removeprefix("$.order_id: ")
    return render(request, "console/policy/tried.html", context)


@allow(post=Ability.APPROVE)
def pause(request: HttpRequest) -> HttpResponse:
    paused = PauseForm(request.POST).cleaned()["paused"] != "no"
    if paused == policies.is_paused():
        messages.info(request, f"Refunds had already been {'paused' if paused else 'resumed'}.")
    policies.set_paused(paused, by=current_user(request))
    return go_back(request)
