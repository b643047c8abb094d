from django import forms
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from orders import policies
from orders.errors import ShopError
from orders.models import Order
from support_agent.access.roles import Ability
from support_agent.console.customer_choice import CustomerChoice
from support_agent.console.filters import QueryForm
from support_agent.console.forms import NewConversationForm
from support_agent.console.inbox import inbox_context
from support_agent.console.permissions import allow, current_user, is_htmx
from support_agent.conversations import intake
from support_agent.conversations.models import Conversation, Run


class CustomerQuery(QueryForm):
    customer = forms.CharField(required=False)
    picked = forms.CharField(required=False, strip=False)
    only = forms.CharField(required=False)


@allow(get=Ability.READ)
def inbox(request: HttpRequest) -> HttpResponse:
    return render(request, "console/inbox.html", {**inbox_context(request), **_first_steps()})


@allow(get=Ability.CHAT, post=Ability.CHAT)
def new(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        given = CustomerQuery(request.GET).given
        choice = CustomerChoice(given.get("customer", ""), given.get("picked", ""))
        if given.get("only") == "choices":
            return render(request, "console/customer_choices.html", {"choice": choice})
        return _new_page(request, choice=choice, opened_for=choice.typed)
    form = NewConversationForm(request.POST)
    data = form.cleaned()
    choice = CustomerChoice(data["customer"], data["picked"])
    try:
        address = _start(request, form, choice)
    except ShopError as error:
        if is_htmx(request):
            raise
        # A redirect would lose the message.
        return _new_page(request, choice=choice, text=data["text"], problem=error)
    return HttpResponseClientRedirect(address) if is_htmx(request) else redirect(address)


def _new_page(request: HttpRequest, **form: object) -> HttpResponse:
    context = {**inbox_context(request), **_first_steps(), "composing": True, **form}
    return render(request, "console/inbox.html", context, status=422 if "problem" in form else 200)


def _start(request: HttpRequest, form: NewConversationForm, choice: CustomerChoice) -> str:
    """Start the conversation, unless this submission already has, and return its address."""
    text, customer, by = form.cleaned()["text"], choice.customer(), current_user(request)
    turn = form.submission_id(f"{customer.shop_id if customer else ''}\n{text}")
    try:
        with transaction.atomic():
            if not Run.objects.filter(turn=turn).exists():
                channel = Conversation.Channel.CONSOLE
                intake.start_conversation(channel, text, by=by, customer=customer, turn=turn)
    except IntegrityError:
        pass  # After a double click, the other request created the conversation first.
    return reverse("conversation", args=[Run.objects.get(turn=turn).conversation_id])


@allow(get=Ability.READ)
def status(request: HttpRequest) -> HttpResponse:
    """The counts and banners alone, for pages whose content need not refresh."""
    return render(request, "console/base.html")


def _first_steps() -> dict[str, object]:
    return {
        "has_orders": Order.objects.exists(),
        "has_policy": policies.active_policy()[1].has_terms,
    }
