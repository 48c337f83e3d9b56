from ingest.uploads.store import refuse
from tests.routes import ADMINS, LEADS, NO_ONE, SIGNED_IN, TOKENS

TABLE = [
    (TOKENS, "api-uploads api-usage"),
    (SIGNED_IN, "upload upload-file upload-outcome uploads"),
    (ADMINS, "upload-retry"),
    (NO_ONE, "upload-receipt"),  # The upload page's receipt is its sender's alone.
]
PERSONAL = [(LEADS, "api-receipt")]


def examples(organisation):
    upload = refuse(organisation.vera.pk, "file", "Unknown kind.", "vera-file")
    return dict.fromkeys(("upload", "api-receipt"), upload)
