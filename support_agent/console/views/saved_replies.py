from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render

from support_agent.access.roles import Ability
from support_agent.console import saved_replies
from support_agent.console.filters import QueryForm, page_of
from support_agent.console.models import SavedReply
from support_agent.console.permissions import allow, current_user
from support_agent.conversations.models import Conversation


class OrderQuery(QueryForm):
    order = forms.IntegerField(required=False)


@allow(get=Ability.CHAT, post=Ability.CHAT)
def edit(request: HttpRequest, key: int | None = None) -> HttpResponse:
    """The list, beside the form for a new one or for the one that `key` names."""
    saved = None if key is None else get_object_or_404(SavedReply, pk=key)
    posted = request.POST if request.method == "POST" else None
    form = saved_replies.SavedReplyForm(posted, instance=saved)
    if form.is_valid():
        messages.success(request, f"Saved “{form.save()}”.")
        return redirect("saved_replies")
    context = {
        "form": form,
        "page": page_of(request, SavedReply.objects.all()),
        "placeholders": saved_replies.PLACEHOLDERS,
    }
    return render(
        request, "console/saved_replies.html", context, status=422 if form.errors else 200
    )


@allow(post=Ability.CHAT)
def delete(request: HttpRequest, key: int) -> HttpResponse:
    saved = get_object_or_404(SavedReply, pk=key)
    saved.delete()
    messages.success(request, f"Deleted “{saved}”.")
    return redirect("saved_replies")


@allow(get=Ability.CHAT)
def filled_in(request: HttpRequest, key: UUID, saved: int) -> HttpResponse:
    """Facts come only from the customer whom the conversation is bound to, and their own order."""
    customer, user = get_object_or_404(Conversation, pk=key).customer, current_user(request)
    wanted = OrderQuery(request.GET).given.get("order")
    order = customer.orders.filter(pk=wanted).first() if customer and wanted else None
    text = get_object_or_404(SavedReply, pk=saved).text
    text = saved_replies.fill_in(text, customer, order, user.first_name or user.get_username())
    if not (left := saved_replies.unfilled_in(text)):
        return JsonResponse({"text": text, "problem": ""})
    why = "Nothing is on record" if order else "No order is chosen, or nothing is on record,"
    why = why if customer else "They have not proved who they are, so nothing is filled in"
    return JsonResponse(
        {"text": text, "problem": f"{why} for {left}. Change that before you send."}
    )
