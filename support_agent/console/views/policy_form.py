"""Editing the policy in forms. Each page changes a draft, which is reviewed and then activated."""

from copy import deepcopy
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone

from orders import money, policies
from orders.errors import InvalidRequest, NotFound
from orders.models import Order
from orders.policy.editing import Document, rewrite
from orders.policy.format import parse_policy, read_document
from orders.policy.tables import PolicyError
from orders.shop_words import ShopWords
from support_agent.access.roles import Ability
from support_agent.console.filters import MAX_SEARCH, QueryForm
from support_agent.console.forms import EntryNumber, PostForm, Text
from support_agent.console.permissions import allow
from support_agent.console.policy import drafts, pickers
from support_agent.console.policy.forms import COMMON_RULES, RuleForm, ShopForm, TermsForm
from support_agent.console.policy.review import changes_since, review_of, shown_rules
from support_agent.console.views.policy import activate

RULE_IS_GONE = "That rule has been renamed or removed."


class ButtonForm(PostForm):
    # A verb, and after a colon what it applies to.
    act = Text()
    currency = Text()


class StartQuery(QueryForm):
    currency = Text()
    start = Text()


class ActivationForm(PostForm):
    # The key of the text that was reviewed, and the version that was active then.
    checked = Text()
    replaces = EntryNumber()


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _currencies(request: HttpRequest) -> list[str]:
    """Those of the shop's orders, and any that the person has added to the page."""
    used = set(Order.objects.order_by().values_list("currency", flat=True).distinct())
    used |= {name.split(".")[1] for name in request.POST if name.startswith("limits.")}
    return sorted({*used, StartQuery(request.GET).given.get("currency", "")} & money.currencies())


def _place(document: Document, key: str) -> int:
    keys = [drafts.key_of(rule["name"]) for rule in document.get("rules", [])]
    if key not in keys:
        raise NotFound(RULE_IS_GONE)
    return keys.index(key)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def edit(request: HttpRequest) -> HttpResponse:
    """Every button saves the form to the draft first, so that nothing typed is lost."""
    draft = drafts.load(request)
    form = TermsForm(_posted(request), draft.document(), _currencies(request))
    if form.is_valid():
        form.apply()
        try:
            address = _press(ButtonForm(request.POST).cleaned(), form.document)
            drafts.save(request, draft, form.document)
            return redirect(address)
        except (PolicyError, NotFound) as error:
            form.add_error(None, str(error))
    context = {
        "form": form,
        "base": draft.base,
        "is_behind": draft.base != policies.active_number(),
        "has_draft": drafts.exists(request),
        "rules": shown_rules(parse_policy(draft.source)),
        "common_rules": COMMON_RULES,
        "added": StartQuery(request.GET).given.get("currency"),
        "more_currencies": sorted(money.currencies() - set(form.currencies)),
    }
    return render(request, "console/policy_edit.html", context, status=422 if form.errors else 200)


def _press(data: dict[str, Any], document: Document) -> str:
    """Do what the button asks to the document, and return the address to go to."""
    verb, _, subject = data["act"].partition(":")
    if verb == "currency":
        return reverse("policy_edit", query={"currency": data["currency"]}, fragment="limits")
    if verb == "add":
        return reverse("new_policy_rule") + (f"?{urlencode({'start': subject})}" if subject else "")
    if verb not in ("edit", "up", "down", "remove"):
        return reverse("policy_review")
    place = _place(document, subject)
    if verb == "edit":
        return reverse("policy_rule", args=[subject])
    moved = document["rules"].pop(place)
    if verb != "remove":
        document["rules"].insert(max(place - 1, 0) if verb == "up" else place + 1, moved)
    elif not document["rules"]:
        del document["rules"]
    return reverse("policy_edit", fragment="rules")


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def rule(request: HttpRequest, key: str = "") -> HttpResponse:
    draft = drafts.load(request)
    document = draft.document()
    rules = document.setdefault("rules", [])
    if key:
        edited = rules[_place(document, key)]
    else:
        start = StartQuery(request.GET).given.get("start", "")
        edited = {"name": start, **deepcopy(COMMON_RULES[start])} if start in COMMON_RULES else {}
        rules.append(edited)
    form = RuleForm(
        _posted(request),
        edited,
        other_names={other["name"].strip() for other in rules if other is not edited},
        limited=list(document.get("limits", {})),
        currencies=_currencies(request),
    )
    if form.is_valid():
        form.apply()
        try:
            drafts.save(request, draft, document)
            return redirect(reverse("policy_edit", fragment="rules"))
        except PolicyError as error:
            form.add_error(None, str(error))
    context = {"form": form, "base": draft.base, "is_new": not key}
    return render(request, "console/policy_rule.html", context, status=422 if form.errors else 200)


@allow(post=Ability.MANAGE)
def choices(request: HttpRequest, kind: str) -> HttpResponse:
    """A picker's list: what is ticked already, and then what matches the search."""
    if kind not in pickers.KINDS:
        raise Http404
    chosen = request.POST.getlist(f"when.{kind}")
    search = request.POST.get(f"search-{kind}", "").strip()[:MAX_SEARCH]
    context = {"options": pickers.options(kind, chosen, search, ShopWords())}
    return render(request, "console/policy/options.html", context)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def review(request: HttpRequest) -> HttpResponse:
    draft, context = drafts.load(request), dict[str, Any]()
    if request.method == "POST":
        data = ActivationForm(request.POST).cleaned()
        replaces = draft.base if data["replaces"] is None else data["replaces"]
        if data["checked"] != drafts.key_of(draft.source):
            context["edited_since"] = True
        elif activate(request, draft.source, replaces):
            drafts.discard(request)
            return redirect("policy")
        else:
            context["refused"] = True
    context |= review_of(draft.source, draft.base)
    context |= {
        "checked": drafts.key_of(draft.source),
        "has_draft": drafts.exists(request),
        "altered": policies.is_altered(),
    }
    status = 409 if request.method == "POST" else 200
    return render(request, "console/policy_review.html", context, status=status)


@allow(post=Ability.MANAGE)
def discard(request: HttpRequest) -> HttpResponse:
    drafts.discard(request)
    messages.info(request, "Your changes were discarded.")
    return redirect("policy")


@allow(post=Ability.MANAGE)
def restore(request: HttpRequest, number: int) -> HttpResponse:
    if drafts.exists(request):
        raise InvalidRequest(
            "You have changes that are not active. Activate or discard them first."
        )
    if (source := policies.logged_source(number)) is None:
        raise NotFound(f"The log has no intact copy of version {number}.")
    drafts.keep(request, drafts.Draft(source, policies.active_number()))
    return redirect("policy_review")


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def shop(request: HttpRequest) -> HttpResponse:
    """These settings decide no refund, so they are activated at once, without a review."""
    base = drafts.base_of(request)
    form = ShopForm(_posted(request), read_document(drafts.source_of(base)))
    context = {"form": form, "base": base, "zone": timezone.get_current_timezone_name()}
    if form.is_valid():
        try:
            if _save_shop(request, form, base):
                return redirect("policy_shop")
        except PolicyError as error:
            form.add_error(None, str(error))
        else:
            active = policies.active_number()
            theirs = changes_since(base, parse_policy(drafts.source_of(active)))
            context |= {"base": active, "refused": True, "their_changes": theirs}
    status = 409 if "refused" in context else 422 if form.errors else 200
    return render(request, "console/policy_shop.html", context, status=status)


def _save_shop(request: HttpRequest, form: ShopForm, base: int) -> bool:
    """Put the shop's table into the active policy. False if someone has changed it since `base`."""
    if policies.is_altered():
        raise PolicyError(f"{policies.ALTERED}. Review and activate it again first.")
    if not form.has_changed():
        messages.info(request, "Nothing changed.")
        return True
    active = policies.active_number()
    source = drafts.source_of(active)
    document, seen = read_document(source), read_document(drafts.source_of(base))
    form.apply()
    if document.pop("shop", None) not in (seen.get("shop"), form.document.get("shop")):
        return False
    document |= {"shop": form.document["shop"]} if "shop" in form.document else {}
    return activate(request, rewrite(source, document), active)
