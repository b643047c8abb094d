"""Webhooks in and subscriptions out.

A new secret is shown in the answer to the form that made it, so that no session ever holds it.
"""

from datetime import timedelta
from typing import Any

import httpx2
from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from support_agent.access.roles import Ability
from support_agent.console.filters import QueryForm, page_of
from support_agent.console.permissions import allow, current_user
from support_agent.setup import checks
from support_agent.setup.forms import (
    EndpointForm,
    EventsForm,
    RotateForm,
    SubscriptionForm,
    SwitchForm,
)
from support_agent.webhooks import endpoints, manual_retries, trying
from support_agent.webhooks.models import Delivery, Endpoint, OutgoingEvent, Subscription

PAGE = "setup_webhook"


class KindQuery(QueryForm):
    kind = forms.ChoiceField(choices=Endpoint.Kind.choices, required=False)


@allow(get=Ability.MANAGE)
def list_endpoints(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Endpoint.objects.order_by("name"))
    return render(request, "setup/endpoints.html", {"tab": "webhooks", "page": page})


@allow(get=Ability.MANAGE)
def list_subscriptions(request: HttpRequest) -> HttpResponse:
    page = page_of(request, Subscription.objects.order_by("name"))
    rows = [(subscription, _host(subscription)) for subscription in page]
    context = {"tab": "subscriptions", "page": page, "rows": rows}
    return render(request, "setup/subscriptions.html", context)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def new_endpoint(request: HttpRequest) -> HttpResponse:
    given = KindQuery(request.GET).given
    form = EndpointForm(_posted(request), initial={**given, "name": given.get("kind")})
    if form.is_valid():
        try:
            made = endpoints.add_endpoint(**form.cleaned_data, by=current_user(request))
            return _made(request, made, form, "The webhook is added.")
        except ValidationError as error:
            form.add_error(None, error)
    context = {"tab": "webhooks", "form": form, "public_url": settings.PUBLIC_URL}
    return render(request, "setup/new_endpoint.html", context, status=_status(form))


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def new_subscription(request: HttpRequest) -> HttpResponse:
    form = SubscriptionForm(_posted(request))
    if form.is_valid():
        try:
            made = endpoints.add_subscription(**form.cleaned_data, by=current_user(request))
            return _made(request, made, form, "The subscription is added.")
        except ValidationError as error:
            form.add_error(None, error)
    context = {"tab": "subscriptions", "form": form}
    return render(request, "setup/new_subscription.html", context, status=_status(form))


@allow(get=Ability.MANAGE)
def webhook(request: HttpRequest, name: str) -> HttpResponse:
    return _page(request, endpoints.get(name))


@allow(post=Ability.MANAGE)
def rotate(request: HttpRequest, name: str) -> HttpResponse:
    with transaction.atomic():
        form = RotateForm(endpoints.locked(name), request.POST)
        if form.is_outdated:
            messages.error(request, "Its secret had already been changed, so it was left as it is.")
            return redirect(PAGE, name)
        if form.is_valid():
            overlap = timedelta(hours=form.cleaned_data["overlap_hours"])
            secret = form.cleaned_data["secret"]
            try:
                endpoints.rotate_secret(name, overlap, secret, by=current_user(request))
            except ValidationError as error:
                form.add_error(None, error)
    if form.errors:
        return _page(request, endpoints.get(name), status=422, rotate_form=form)
    return _made(request, endpoints.get(name), form, "It has a new secret.")


@allow(post=Ability.MANAGE)
def revoke(request: HttpRequest, name: str) -> HttpResponse:
    endpoints.revoke(name, by=current_user(request))
    messages.success(request, "It is revoked, and its secret no longer counts.")
    return redirect(PAGE, name)


@allow(post=Ability.MANAGE)
def switch(request: HttpRequest, name: str) -> HttpResponse:
    endpoints.set_active(name, SwitchForm(request.POST)["on"].data, by=current_user(request))
    return redirect(PAGE, name)


@allow(post=Ability.MANAGE)
def choose_events(request: HttpRequest, name: str) -> HttpResponse:
    subscription, form = get_object_or_404(Subscription, name=name), EventsForm(request.POST)
    if not form.is_valid():
        return _page(request, subscription, status=422, events_form=form)
    endpoints.set_types(name, form.cleaned_data["types"], by=current_user(request))
    messages.success(request, "The events are saved.")
    return redirect(PAGE, name)


@allow(post=Ability.MANAGE)
def send_test(request: HttpRequest, name: str) -> HttpResponse:
    party, by = endpoints.get(name), current_user(request)
    checks.limit_rate(by)
    accepted, result = trying.send_test(party, by=by)
    if accepted:
        messages.success(request, f"The test event was accepted: {result}")
    else:
        hint = " Check SUPPORT_AGENT_URL and your proxy." if isinstance(party, Endpoint) else ""
        messages.error(request, f"The test event failed. {result}{hint}")
    return redirect(PAGE, name)


@allow(post=Ability.MANAGE)
def run_again(request: HttpRequest, key: int) -> HttpResponse:
    delivery = get_object_or_404(Delivery, pk=key)
    manual_retries.run_again(key, by=current_user(request))
    messages.success(request, "The event is queued again.")
    return redirect(PAGE, delivery.endpoint.name)


@allow(post=Ability.MANAGE)
def send_again(request: HttpRequest, key: int) -> HttpResponse:
    event = get_object_or_404(OutgoingEvent, pk=key)
    manual_retries.send_again(key, by=current_user(request))
    messages.success(request, "The event is queued again.")
    return redirect(PAGE, event.subscription.name)


def _made(
    request: HttpRequest, party: Endpoint | Subscription, form: forms.Form, news: str
) -> HttpResponse:
    """Show the secret, unless the person gave it or it is kept in the environment."""
    messages.success(request, news)
    if form.cleaned_data["secret"] or not party.secret:
        return redirect(PAGE, party.name)
    return _page(request, party, secret=party.secret)


def _page(
    request: HttpRequest, party: Endpoint | Subscription, status: int = 200, **more: Any
) -> HttpResponse:
    context: dict[str, Any] = {"party": party, "rotate_form": RotateForm(party)}
    rows: QuerySet[Any]
    if isinstance(party, Endpoint):
        template, rows = "setup/endpoint.html", party.deliveries.all()
        context |= {"tab": "webhooks", "address": trying.address_of(party)}
    else:
        template, rows = "setup/subscription.html", party.events.prefetch_related("attempts")
        events_form = EventsForm(initial={"types": party.types})
        context |= {"tab": "subscriptions", "host": _host(party), "events_form": events_form}
    context["page"] = page_of(request, rows.defer("body").order_by("-pk"))
    return render(request, template, context | more, status=status)


def _host(subscription: Subscription) -> str:
    """The rest of the address is often a secret too."""
    return httpx2.URL(subscription.url).host


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _status(form: forms.Form) -> int:
    return 422 if form.errors else 200
