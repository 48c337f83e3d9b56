from spendweb.accounts import tokens
from spendweb.devices import client_package
from spendweb.devices.models import Device, EnrolmentKey
from tests.routes import ADMINS, ANYONE, NO_ONE, SIGNED_IN, TOKENS
from tests.support.client import build_client_package

TABLE = [
    (ANYONE, "client-requirement client-wheel client-installer-* api-device-authorization api-device-token"),
    (SIGNED_IN, "connect connect-arrival devices device-activate"),
    (TOKENS, "api-device api-device-checkpoint"),
    (ADMINS, "connect-fleet enrolment-key-revoke device-revoke api-enrolment-key*"),
    (NO_ONE, "api-enrol device-confirm"),  # They need an enrolment key, and to be Vera.
]


def examples(organisation):
    build_client_package()
    token, _ = tokens.issue(organisation.vera, now=organisation.now)
    device = Device.objects.create(token=token, name="A laptop")
    key = EnrolmentKey.objects.create(name="Laptops", domains=["example.com"], created_at=organisation.now)
    wheel = {"filename": client_package.current().file.name}
    return {"client-wheel": wheel, "device-": device, "enrolment-key": key, "api-enrolment-key": key}
