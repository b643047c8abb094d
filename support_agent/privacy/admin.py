from typing import Any, cast
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils.text import smart_split

from audit.admin import ReadOnlyAdmin
from orders.errors import InvalidRequest, ShopError
from orders.models import Customer
from support_agent.access.roles import Ability, abilities_of
from support_agent.console.filters import MAX_SEARCH, customer_named, page_of
from support_agent.console.forms import PostForm, Text
from support_agent.conversations.models import Conversation
from support_agent.privacy import erasure, legal_holds, personal_data
from support_agent.privacy.models import LegalHold


class PersonalDataForm(PostForm):
    act = Text()
    reason = Text()
    confirm = Text(strip=True)


@admin.register(Customer)
class CustomerAdmin(ReadOnlyAdmin):
    """Erasure and legal holds. No admin LogEntry is written, since it would keep the name."""

    list_display = ["shop_id", "name", "email", "on_hold"]
    list_filter = [("legal_hold", admin.EmptyFieldListFilter)]
    list_select_related = ["legal_hold"]
    search_fields = ["shop_id", "name", "email"]
    ordering = ["-pk"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return Ability.MANAGE in abilities_of(request.user)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Customer], search_term: str
    ) -> tuple[QuerySet[Customer], bool]:
        """Search with the same lookups as the console, because those have trigram indexes."""
        words = [part.strip("'\"") for part in smart_split(search_term[:MAX_SEARCH])]
        return queryset.filter(*(customer_named(w) | Q(shop_id__icontains=w) for w in words)), False

    @admin.display(description="Legal hold")
    def on_hold(self, customer: Customer) -> str:
        return "Yes" if hasattr(customer, "legal_hold") else ""

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> Any:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if not (customer := self.get_object(request, object_id)):
            raise Http404
        if request.method != "POST":
            return self._customer_page(request, customer)
        try:
            messages.success(request, _act(request, customer))
        except (ShopError, BadRequest) as error:
            messages.error(request, str(error))
        return redirect(request.path)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.visitor_view)
        return [path("visitor/<uuid:key>/", view, name="erase_visitor"), *super().get_urls()]

    def visitor_view(self, request: HttpRequest, key: UUID) -> HttpResponse:
        """A visitor is named by a conversation, so that their address is in no URL."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        email = get_object_or_404(
            Conversation.objects.exclude(visitor_email=""), pk=key
        ).visitor_email
        try:
            if request.method != "POST":
                return self._page(request, email, title=f"Personal data of {email}", visitor=key)
            if PersonalDataForm(request.POST).cleaned()["confirm"] != email:
                raise InvalidRequest("Nothing was erased. Type the address to confirm.")
            erasure.erase_customer(email, by=cast(User, request.user))
            messages.success(request, "Erased.")
        except (ShopError, BadRequest) as error:
            messages.error(request, str(error))
            if request.method == "POST":
                return redirect(request.path)
        return redirect("admin:orders_customer_changelist")

    def _customer_page(self, request: HttpRequest, customer: Customer) -> HttpResponse:
        return self._page(
            request,
            customer.shop_id,
            title=f"Personal data of {customer}",
            customer=customer,
            erased=customer.erased_names.first(),
            hold=LegalHold.objects.filter(customer=customer).first(),
        )

    def _page(self, request: HttpRequest, id_or_email: str, **more: object) -> HttpResponse:
        found = personal_data.preview(id_or_email)
        conversations = Conversation.objects.filter(pk__in=found.conversations)
        context = {
            **self.admin_site.each_context(request),
            "opts": self.opts,
            **more,
            "id_or_email": id_or_email,
            "found": found,
            "page": page_of(request, conversations.order_by("-created_at", "-pk")),
            "obstacles": list(erasure.obstacles(found)),
        }
        return render(request, "admin/orders/customer/personal_data.html", context)


def _act(request: HttpRequest, customer: Customer) -> str:
    by, data = cast(User, request.user), PersonalDataForm(request.POST).cleaned()
    match data["act"]:
        case "hold":
            legal_holds.place(customer, data["reason"], by=by)
            return "The legal hold is in place."
        case "lift":
            legal_holds.lift(customer, by=by)
            return "The legal hold is lifted."
        case "erase" if data["confirm"] == customer.shop_id:
            erasure.erase_customer(customer.shop_id, by=by)
            return erasure.DONE
    raise InvalidRequest("Nothing was erased. Type the customer's id to confirm.")
