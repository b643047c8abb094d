from typing import Any

from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods

from support_agent.access import invitations
from support_agent.access.models import Invitation
from support_agent.access.roles import Ability
from support_agent.console.filters import PAGE_SIZE
from support_agent.console.permissions import allow, current_user
from support_agent.mail import transport
from support_agent.people import emails, forms, single_sign_on
from support_agent.people.adapters import refusal

UNUSABLE = "This invitation cannot be used"
NOT_OPEN = "That invitation has already been accepted or withdrawn."


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def listing(request: HttpRequest) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form, limits = forms.InviteForm(data), forms.limits_form(data)
    if form.is_valid() and limits.is_valid():
        try:
            return _invite(request, **form.cleaned_data, limits=limits.limits())
        except ValidationError as error:
            form.add_error(None, error)
    waiting = Invitation.objects.filter(status=Invitation.Status.OPEN).select_related("invited_by")
    page = Paginator(waiting.order_by("-pk"), PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "limits": limits, "page": page, "can_send": transport.is_set_up()}
    return render(request, "people/invitations.html", context)


@allow(post=Ability.MANAGE)
def again(request: HttpRequest, key: int) -> HttpResponse:
    earlier = get_object_or_404(Invitation, pk=key)
    try:
        if earlier.status != Invitation.Status.OPEN:
            raise ValidationError(NOT_OPEN)
        return _invite(request, earlier.email, earlier.role, earlier.limits)
    except ValidationError as error:
        messages.error(request, error.messages[0])
        return redirect("invitations")


@allow(post=Ability.MANAGE)
def withdraw(request: HttpRequest, key: int) -> HttpResponse:
    invitation = get_object_or_404(Invitation, pk=key)
    if invitations.withdraw(invitation, by=current_user(request)):
        messages.success(request, f"The invitation of {invitation.email} is withdrawn.")
    else:
        messages.error(request, NOT_OPEN)
    return redirect("invitations")


def _invite(request: HttpRequest, email: str, role: str, limits: dict[str, int]) -> HttpResponse:
    invitation, secret = invitations.invite(email, role, limits, by=current_user(request))
    link = f"{settings.PUBLIC_URL}{reverse('invitation', args=[secret])}"
    context: dict[str, Any] = {"invitation": invitation, "link": link}
    subject = "Your invitation to support-agent"
    if problem := emails.send(email, subject, "people/invitation.txt", context):
        # The address that this administrator uses works even where SUPPORT_AGENT_URL is unset.
        link = request.build_absolute_uri(reverse("invitation", args=[secret]))
        return render(request, "people/link.html", context | {"link": link, "problem": problem})
    messages.success(request, f"The invitation was sent to {email}.")
    return redirect("invitations")


@never_cache
@sensitive_post_parameters()
@require_http_methods(["GET", "HEAD", "POST"])
def accept(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the invitation up, since mail scanners open links."""
    if not (invitation := invitations.find(secret)):
        return refusal(request, UNUSABLE, "Check that you copied the whole link.", 404)
    if problem := invitations.why_unusable(invitation):
        return refusal(request, UNUSABLE, problem, 410)
    with_provider = "with_provider" in request.POST
    form = forms.AcceptForm(request.POST or None, with_password=not with_provider)
    if form.is_valid():
        name = form.cleaned_data["username"]
        if with_provider:
            return single_sign_on.start(request, invitation=invitation.pk, name=name)
        try:
            user = invitations.accept(invitation.pk, name, form.cleaned_data["password1"])
        except ValidationError as error:
            form.add_error(None, error)
        else:
            logout(request)
            answer: HttpResponse = perform_login(request, user)
            return answer
    context = {"form": form, "invitation": invitation, "provider": single_sign_on.provider_name()}
    return render(request, "people/accept.html", context)
