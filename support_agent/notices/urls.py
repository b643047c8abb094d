from django.urls import path

from support_agent.notices import views

urlpatterns = [
    path("notices", views.notices, name="notices"),
    path("notices/slack", views.choose_for_slack, name="slack_topics"),
    path("notices/slack/test", views.send_test, name="slack_test"),
    path("notices/slack/again", views.send_again, name="slack_again"),
]
