from ingest.push.wheel import build_wheel
from tests.routes import ANYONE, SIGNED_IN

TABLE = [
    (ANYONE, "client-requirement client-wheel"),
    (SIGNED_IN, "connect connect-arrival"),
]


def examples(organisation):
    return {"client-wheel": {"filename": build_wheel()[0]}}
