from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="FormatDrift",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("agent", models.CharField(max_length=80)),
                ("kind", models.CharField(max_length=20)),
                ("name", models.CharField(blank=True, max_length=80)),
                ("source_version", models.PositiveIntegerField()),
                ("first_seen_at", models.DateTimeField()),
                ("last_seen_at", models.DateTimeField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "kind", "name"), name="one_row_for_each_drift")
                ],
            },
        ),
    ]
