import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="organisation",
            name="request_retention_months",
            field=models.PositiveIntegerField(blank=True, null=True),
        ),
        migrations.AddField(
            model_name="token",
            name="scope",
            field=models.CharField(
                choices=[
                    ("role", "Whatever its role may do"),
                    ("send", "Sending usage and checking budgets"),
                    ("scim", "Directory sync"),
                ],
                db_default="role",
                default="role",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="created_at",
            field=models.DateTimeField(null=True),
        ),
        # In a second step, or existing accounts would get the time of the upgrade.
        migrations.AlterField("user", "created_at", models.DateTimeField(auto_now_add=True, null=True)),
        migrations.AlterField(
            model_name="token",
            name="role",
            field=models.CharField(
                choices=[("member", "Member"), ("finance", "Finance"), ("lead", "Lead"), ("admin", "Admin")],
                default="member",
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="user",
            name="role",
            field=models.CharField(
                choices=[("member", "Member"), ("finance", "Finance"), ("lead", "Lead"), ("admin", "Admin")],
                default="member",
                max_length=10,
            ),
        ),
        migrations.AddField(
            model_name="organisation",
            name="plan_question_answered",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="team",
            name="is_active",
            field=models.BooleanField(db_default=True, default=True),
        ),
        migrations.AddField(
            model_name="user",
            name="invitation",
            field=models.CharField(
                blank=True,
                choices=[
                    ("", "Not invited by email"),
                    ("waiting", "Invitation being sent"),
                    ("sent", "Invited"),
                    ("failed", "Invitation could not be sent"),
                ],
                db_default="",
                max_length=10,
            ),
        ),
        migrations.CreateModel(
            name="DirectoryUser",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("lookup_name", models.TextField(unique=True)),
                ("attributes", models.JSONField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="directory_entries",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="DirectoryGroup",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("lookup_name", models.TextField(unique=True)),
                ("attributes", models.JSONField()),
                (
                    "team",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="accounts.team"
                    ),
                ),
                ("members", models.ManyToManyField(related_name="groups", to="accounts.directoryuser")),
            ],
        ),
    ]
