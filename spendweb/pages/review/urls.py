from django.urls import path

from spendweb.pages.review import views
from spendweb.pages.ui import plotly_script

urlpatterns = [
    path("", views.review, name="review"),
    path("review.csv", views.table_csv, name="review-csv"),
    path("coverage", views.coverage_page, name="coverage"),
    path("weekly-mail", views.weekly_email_page, name="weekly-mail"),
    path(plotly_script.ROUTE, plotly_script.plotly_script, name="plotly-script"),
]
