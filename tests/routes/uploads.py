from ingest.ledger.models import Void
from ingest.uploads.store import refuse
from tests.routes import ADMINS, LEADS, NO_ONE, SIGNED_IN, TOKENS

TABLE = [
    (TOKENS, "api-uploads api-usage"),
    (SIGNED_IN, "upload upload-file upload-outcome uploads"),
    (ADMINS, "upload-retry uploads-retry-all"),
    (ADMINS, "corrections corrections-void corrections-accept held"),
    (ADMINS, "api-voids api-voids-preview api-void api-accept-held"),
    (NO_ONE, "upload-receipt"),  # The upload page's receipt is its sender's alone.
]
PERSONAL = [(LEADS, "api-receipt")]


def examples(organisation):
    upload = refuse(organisation.vera.pk, "file", "Unknown kind.", "vera-file")
    void = Void.objects.create(reason="A test run", created_at=upload.received_at, created_by=organisation.vera)
    return {"upload": upload, "api-receipt": upload, "api-void": void}
