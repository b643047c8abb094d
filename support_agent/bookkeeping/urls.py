from django.urls import path

from support_agent.bookkeeping import views

urlpatterns = [
    path("report", views.report, name="report"),
    path("report.csv", views.export, name="report_csv"),
]
