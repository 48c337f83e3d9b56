from django.apps.registry import Apps
from django.db import migrations

from spendweb.encryption import encrypt


def encrypt_secrets(apps: Apps, schema_editor: object) -> None:
    for row in apps.get_model("mfa", "Authenticator").objects.all():
        row.data |= {key: encrypt(row.data[key]) for key in ("secret", "seed") if key in row.data}
        row.save(update_fields=["data"])


def mark_plan_question_answered(apps: Apps, schema_editor: object) -> None:
    """The first release asked it on the set-up page."""
    if apps.get_model("accounts", "User").objects.filter(role="admin").exclude(last_login=None).exists():
        apps.get_model("accounts", "Organisation").objects.update(plan_question_answered=True)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0002_finance_role_and_token_scopes"), ("mfa", "0001_initial")]
    operations = [migrations.RunPython(encrypt_secrets), migrations.RunPython(mark_plan_question_answered)]
