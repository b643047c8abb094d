from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from support_agent.console.views.account import SignOut
from support_agent.operations.metrics import metrics
from support_agent.operations.probes import healthz, livez
from support_agent.webhooks.views import receive

urlpatterns = [
    # The `answer_probes` middleware calls these three directly.
    path("livez", livez),
    path("healthz", healthz),
    path("metrics", metrics),
    path("favicon.ico", RedirectView.as_view(url="/static/console/mark.svg")),
    path("api/", include("support_agent.api.urls")),
    path("webhooks/<str:name>", receive, name="webhook"),
    # The admin's own view would leave the console's drafts in the browser.
    path("admin/logout/", SignOut.as_view()),
    path("admin/", admin.site.urls),
    path("", include("support_agent.people.urls")),
    path("", include("support_agent.setup.urls")),
    path("", include("support_agent.notices.urls")),
    path("", include("support_agent.bookkeeping.urls")),
    path("", include("support_agent.mail.urls")),
    path("", include("support_agent.storefront.urls")),
    path("", include("support_agent.console.urls")),
]


handler500 = "support_agent.lib.error_pages.server_error"
