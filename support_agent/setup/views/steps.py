"""The list of steps, and the pages of those that have no page elsewhere."""

from functools import partial
from typing import Any

from csp.decorators import csp_replace
from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.clickjacking import xframe_options_sameorigin

from orders.models import Order, Product, Store
from support_agent.access.roles import Ability
from support_agent.console.filters import MAX_COUNTED, count_text, count_up_to
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.help.models import Article
from support_agent.llm.loading import RULES
from support_agent.mail import mailbox
from support_agent.mail.models import Received
from support_agent.setup import checks, steps, variables
from support_agent.setup.forms import SwitchForm, TestEmailForm
from support_agent.setup.models import DismissedBanner
from support_agent.storefront.views.page import help_page
from support_agent.webhooks.models import Endpoint

# Each check that needs no input, and the page that shows its result.
CHECKS = {
    "shopify": (checks.shopify, "setup_orders"),
    "stripe": (checks.stripe, "setup_orders"),
    "model": (checks.model, "setup_model"),
    "mailbox": (checks.read_mailbox, "setup_email"),
}


@allow(get=Ability.MANAGE)
def checklist(request: HttpRequest) -> HttpResponse:
    progress = steps.progress()
    context = {
        "tab": "steps",
        "progress": progress,
        "settled": sum(each.settled for each in progress),
        "next": next((each for each in progress if not each.settled), None),
        "rules": settings.MODEL == RULES,
    }
    return render(request, "setup/checklist.html", context)


@allow(post=Ability.MANAGE)
def skip(request: HttpRequest, name: str) -> HttpResponse:
    steps.set_skipped(name, SwitchForm(request.POST)["on"].data, by=current_user(request))
    return redirect("setup")


@allow(post=Ability.MANAGE)
def dismiss(request: HttpRequest) -> HttpResponse:
    DismissedBanner.objects.get_or_create(user=current_user(request))
    return go_back(request)


@allow(post=Ability.MANAGE)
def check(request: HttpRequest, name: str) -> HttpResponse:
    if name not in CHECKS:
        raise Http404
    function, page = CHECKS[name]
    checks.run(name, function, by=current_user(request))
    return redirect(page)


@allow(get=Ability.MANAGE)
def orders(request: HttpRequest) -> HttpResponse:
    tables = {"orders": Order.objects, "products": Product.objects, "articles": Article.objects}
    counts = {name: count_up_to(MAX_COUNTED + 1, rows.all()) for name, rows in tables.items()}
    context = {
        **_services("shopify", "stripe"),
        "tab": "orders",
        "counts": {name: count_text(count) for name, count in counts.items()},
        "store": Store.objects.filter(domain=settings.SHOPIFY_SHOP).first(),
        "stripe_hook": Endpoint.objects.filter(kind=Endpoint.Kind.STRIPE, active=True).first(),
    }
    return render(request, "setup/orders.html", context)


@allow(get=Ability.MANAGE)
def model(request: HttpRequest) -> HttpResponse:
    context = {**_services("model"), "tab": "model", "rules": settings.MODEL == RULES}
    return render(request, "setup/model.html", {**context, "planner": settings.MODEL})


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def email(request: HttpRequest) -> HttpResponse:
    by = current_user(request)
    form = TestEmailForm(
        request.POST if request.method == "POST" else None, initial={"to": by.email}
    )
    if form.is_valid():
        checks.run("sending", partial(checks.send_email, form.cleaned_data["to"]), by=by)
        return redirect("setup_email")
    context = {
        **_services("mailbox", "sending"),
        "tab": "email",
        "form": form,
        "box": mailbox.current(),
        "received_at": Received.objects.values_list("received_at", flat=True).last(),
    }
    return render(request, "setup/email.html", context, status=422 if form.errors else 200)


@allow(get=Ability.MANAGE)
@csp_replace({"frame-src": ["'self'"]})
def widget(request: HttpRequest) -> HttpResponse:
    context = {
        "tab": "widget",
        "is_on": settings.CHAT_IS_ON,
        "origins": settings.CHAT_ORIGINS,
        "snippet": f'<script async src="{settings.PUBLIC_URL}/widget.js"></script>',
        "is_public": settings.PUBLIC_URL.startswith("https://"),
        "used_at": steps.last_chat(),
        "variables": variables.listed("widget"),
    }
    return render(request, "setup/widget.html", context)


@allow(get=Ability.MANAGE)
@xframe_options_sameorigin
@csp_replace({"img-src": ["'self'", "blob:"], "frame-ancestors": ["'self'"]})
def preview(request: HttpRequest) -> HttpResponseBase:
    """The chat itself. Its public page may be framed only by the shop's sites."""
    return help_page(request)


def _services(*names: str) -> dict[str, Any]:
    return {
        name: {"variables": variables.listed(name), "result": checks.last_result(name)}
        for name in names
    }
