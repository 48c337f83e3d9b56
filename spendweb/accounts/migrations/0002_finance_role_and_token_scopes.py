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
    ]
