from typing import Any

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest

from audit.admin import ReadOnlyAdmin
from orders.work import due_now
from support_agent.access.roles import Ability, abilities_of
from support_agent.mail.hand_offs import WAITING
from support_agent.mail.models import Email


@admin.register(Email)
class EmailAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "recipient", "about", "error", "next_try"]
    list_display_links = None
    ordering = ["-pk"]
    actions = ["send_again"]

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return Ability.MANAGE in abilities_of(request.user)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def about(self, email: Email) -> str:
        if email.cause == WAITING:
            return "Waiting customers"
        if email.subject:
            return email.subject
        if email.action_id:
            return f"Action {email.action_id}"
        return f"Refund {email.refund_id}" if email.refund_id else "The audit log"

    def next_try(self, email: Email) -> object:
        return email.due_at or "Given up"

    @admin.action(description="Send again", permissions=["view"])
    def send_again(self, request: HttpRequest, emails: QuerySet[Email]) -> None:
        queued = (emails.filter(lease=None)).update(**due_now())
        messages.success(request, f"Queued again: {queued}.")
