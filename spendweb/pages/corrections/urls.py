from django.urls import path

from spendweb.pages.corrections import views

urlpatterns = [
    path("corrections", views.void_list, name="corrections"),
    path("corrections/void", views.new_void, name="corrections-void"),
    path("corrections/held", views.held, name="held"),
    path("corrections/accept", views.accept_held, name="corrections-accept"),
]
