from django.urls import path, re_path

from support_agent.api import openapi, views

urlpatterns = [
    path("docs", openapi.page),
    path("v1/openapi.json", openapi.specification, name="openapi"),
    path("v1/conversations", views.Conversations.as_view()),
    path("v1/conversations/<uuid:key>", views.OneConversation.as_view()),
    path("v1/conversations/<uuid:key>/messages", views.Messages.as_view()),
    path("v1/tools/<str:name>", views.ToolCall.as_view()),
    path("v1/orders", views.Orders.as_view()),
    # An order's id may hold a slash.
    path("v1/orders/<path:order_id>", views.OneOrder.as_view()),
    path("v1/refunds", views.Refunds.as_view()),
    path("v1/refunds/<str:key>", views.OneRefund.as_view()),
    path("v1/refunds/<str:key>/approve", views.Approve.as_view()),
    path("v1/refunds/<str:key>/reject", views.Reject.as_view()),
    path("v1/denials/<int:key>/override", views.Override.as_view()),
    re_path("", views.not_found),
]
