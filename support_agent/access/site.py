from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import URLPattern, URLResolver, path, reverse

from support_agent.access.roles import Ability, abilities_of


class AdminSite(admin.AdminSite):
    site_header = site_title = "support-agent admin"
    index_title = "Audit and administration"

    def __init__(self, name: str = "admin") -> None:
        super().__init__(name)
        self._pages: list[URLPattern] = []
        self._menu: dict[str, str] = {}

    def add_page(self, route: str, view: Callable[..., Any], name: str, menu: str = "") -> None:
        """Add a page of the audit log. It is no model's form, so it can change no row."""
        self._pages.append(path(f"audit/{route}", self.admin_view(view), name=f"audit_{name}"))
        if menu:
            self._menu[f"admin:audit_{name}"] = menu

    def get_urls(self) -> list[URLPattern | URLResolver]:
        return [*self._pages, *super().get_urls()]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        if app_label or not self.has_permission(request):
            return apps
        pages = [
            {"name": title, "object_name": title, "admin_url": reverse(name), "view_only": True}
            for name, title in self._menu.items()
        ]
        section = {"name": "Audit log", "app_label": "audit", "models": pages}
        return [{**section, "app_url": reverse("admin:audit_home")}, *apps]

    def has_permission(self, request: HttpRequest) -> bool:
        return Ability.AUDIT in abilities_of(request.user)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        """The console's page does it, and logs it."""
        return redirect("password")
