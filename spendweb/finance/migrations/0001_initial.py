from decimal import Decimal

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
from django.db import migrations, models

import spendweb.encryption


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("audit", "0002_append_only"),
    ]

    operations = [
        migrations.CreateModel(
            name="BillImport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("account", models.TextField()),
                ("kind", models.TextField()),
                ("is_fetched", models.BooleanField(default=False)),
                ("imported_at", models.DateTimeField()),
                ("first_day", models.DateField()),
                ("last_day", models.DateField()),
                ("has_more", models.BooleanField(default=False)),
                (
                    "digests",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
                (
                    "last_page_keys",
                    django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GapAlert",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "percent",
                    models.DecimalField(
                        decimal_places=1,
                        default=5,
                        max_digits=4,
                        validators=[
                            django.core.validators.MinValueValidator(Decimal("0.1")),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="alert when the gap is over (%)",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="InvoiceLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("month", models.DateField()),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("total", "Invoice total"),
                            ("tax", "Tax"),
                            ("credit", "Credit"),
                            ("seats", "Seats"),
                            ("other", "Other charge"),
                        ]
                    ),
                ),
                ("usd", models.DecimalField(decimal_places=2, max_digits=12)),
                ("note", models.CharField(blank=True, max_length=200)),
            ],
        ),
        migrations.CreateModel(
            name="AdminKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("provider", models.TextField()),
                ("account", models.TextField()),
                ("secret", spendweb.encryption.EncryptedTextField()),
                ("next_fetch_at", models.DateTimeField()),
                ("fetched_at", models.DateTimeField(null=True)),
                ("failed_at", models.DateTimeField(null=True)),
                ("error", models.TextField(default="")),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("provider", "account"), name="admin_key_once")],
            },
        ),
        migrations.CreateModel(
            name="Statement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("month", models.DateField()),
                ("version", models.PositiveIntegerField()),
                (
                    "closing",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="audit.entry"),
                ),
                (
                    "reopening",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="audit.entry"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="StatementCopy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_pooled", models.BooleanField()),
                ("content", models.BinaryField()),
                ("csv", models.BinaryField()),
                ("focus", models.BinaryField()),
                (
                    "statement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="copies", to="finance.statement"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="BillDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField(db_index=True)),
                ("is_money", models.BooleanField()),
                ("content", models.BinaryField()),
                (
                    "bill",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="days", to="finance.billimport"
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("bill", "day", "is_money"), name="bill_day_once")],
            },
        ),
        migrations.AddConstraint(
            model_name="statement",
            constraint=models.UniqueConstraint(fields=("month", "version"), name="statement_version_once"),
        ),
        migrations.AddConstraint(
            model_name="statement",
            constraint=models.UniqueConstraint(
                condition=models.Q(("reopening", None)), fields=("month",), name="month_closed_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="statementcopy",
            constraint=models.UniqueConstraint(fields=("statement", "is_pooled"), name="statement_copy_once"),
        ),
    ]
