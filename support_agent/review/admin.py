from typing import cast

from django.contrib import admin
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView

from support_agent.access.site import AdminSite
from support_agent.review import hand_over, list_views, rights, status, views

site = cast(AdminSite, admin.site)
to_conversations = RedirectView.as_view(pattern_name="admin:audit_conversations")

site.add_page("", to_conversations, "home")
site.add_page("conversations/", views.conversations, "conversations", "Conversations")
site.add_page("conversations/export/", views.export_found, "export_found")
site.add_page("refunds/", require_safe(views.refunds), "refunds", "Refunds")
site.add_page("refunds/<slug:key>/", views.refund, "refund")
site.add_page("actions/", require_safe(views.actions), "actions", "Actions")
site.add_page("actions/<slug:key>/", views.action, "action")
site.add_page("lists/<slug:name>/export/", list_views.export, "export_list")
site.add_page("lists/<slug:name>/sample/", list_views.draw, "draw_sample")
site.add_page("samples/", list_views.all_samples, "samples", "Samples")
site.add_page("samples/<int:number>/", list_views.sample, "sample")
site.add_page("samples/<int:number>/export/", list_views.export_sample, "export_sample")
site.add_page("personal-data/", hand_over.download, "personal_data")
site.add_page("rights/", rights.rights, "rights", "Rights")
site.add_page("activity/", views.activity, "activity", "Activity")
site.add_page("status/", status.status, "status", "Status")
site.add_page("status/verify/", status.verify_now, "verify_now")
site.add_page("status/progress/", status.progress, "progress")
site.add_page("stream/<uuid:key>/review/", views.review, "review")
site.add_page("stream/<uuid:key>/export/", views.export, "export")
# The URLs that a ModelAdmin for Stream would have, so that the admin's own links to streams work.
site.add_page("stream/", to_conversations, "stream_changelist")
site.add_page("stream/<uuid:key>/change/", views.timeline, "stream_change")
site.add_page("stream/<uuid:key>/delete/", views.refuse_change, "stream_delete")
site.add_page("stream/add/", views.refuse_change, "stream_add")
