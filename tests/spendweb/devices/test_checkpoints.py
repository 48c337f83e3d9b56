from datetime import timedelta
from uuid import uuid4

from django.test import Client
from django.utils import timezone

from spendweb.devices import checkpoints
from spendweb.devices.models import Checkpoint
from tests.factories import bearer, person


def test_each_installation_advances_its_own_checkpoint_and_only_from_the_current_one(db):
    client, mine, other = Client(headers=bearer(person())), uuid4(), uuid4()

    def advance(number):
        body = {"installation": mine, "checkpoint": number}
        return client.post("/api/v1/device/checkpoint", body, content_type="application/json").status_code

    assert [advance(number) for number in (0, 1, 1, 5)] == [204, 204, 409, 409]
    assert [client.get(f"/api/v1/device?installation={id}").json()["checkpoint"] for id in (mine, other)] == [2, 0]
    for days, left in ((89, 1), (91, 0)):
        checkpoints.delete_unused(timezone.now() + timedelta(days=days))
        assert Checkpoint.objects.count() == left
