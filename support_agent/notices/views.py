from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from support_agent.access.roles import Ability
from support_agent.console.permissions import allow, current_user
from support_agent.mail import transport
from support_agent.mail.choices import audience, choices_of
from support_agent.mail.models import Email, Topic
from support_agent.notices import alerts, changes, slack, slack_client
from support_agent.notices.forms import TopicsForm
from support_agent.notices.models import SlackPost, SlackTopic


@allow(get=Ability.READ, post=Ability.READ)
def notices(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    form = _own_form(user, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return _page(request, form, _slack_form())
    changes.choose(user, form.cleaned_data["topics"])
    messages.success(request, "Your choices are saved.")
    return redirect("notices")


@allow(post=Ability.MANAGE)
def choose_for_slack(request: HttpRequest) -> HttpResponse:
    user, form = current_user(request), _slack_form(request.POST)
    if not form.is_valid():
        return _page(request, _own_form(user), form)
    changes.choose_for_slack(form.cleaned_data["topics"], by=user)
    messages.success(request, "The choices for Slack are saved.")
    return redirect("notices")


@allow(post=Ability.MANAGE)
def send_test(request: HttpRequest) -> HttpResponse:
    changes.send_test(by=current_user(request))
    messages.success(request, "The test was posted. Look for it in the channel.")
    return redirect("notices")


@allow(post=Ability.MANAGE)
def send_again(request: HttpRequest) -> HttpResponse:
    messages.success(request, f"Queued again: {changes.send_again(by=current_user(request))}.")
    return redirect("notices")


def _own_form(user: User, data: QueryDict | None = None) -> TopicsForm:
    choices = choices_of(user)
    return TopicsForm(choices, [topic for topic, wanted in choices.items() if wanted], data)


def _slack_form(data: QueryDict | None = None) -> TopicsForm:
    return TopicsForm(slack.TOPICS, list(SlackTopic.objects.values_list("topic", flat=True)), data)


def _page(request: HttpRequest, form: TopicsForm, slack_form: TopicsForm) -> HttpResponse:
    context = {
        "form": form,
        "slack_form": slack_form,
        "mail_is_set_up": transport.is_set_up(),
        "administrators": audience(Topic.ALERTS),
        "standing": alerts.standing(),
        "failed_emails": Email.objects.exclude(due_at__isnull=False, error=""),
        "slack_is_set": bool(settings.SLACK_URL),
        "slack_problem": slack_client.address_problem(),
        "failed_posts": SlackPost.objects.exclude(due_at__isnull=False, error="").order_by("pk"),
    }
    status = 400 if form.errors or slack_form.errors else 200
    return render(request, "notices/notices.html", context, status=status)
