import django.core.validators
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("plans", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="billingrule",
            name="is_declaration",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AlterField(
            model_name="billingrule",
            name="agent",
            field=models.CharField(blank=True, max_length=256),
        ),
        migrations.AlterField(
            model_name="billingrule",
            name="billing",
            field=models.CharField(
                choices=[("metered", "Pay per use"), ("subscription", "Subscription")], max_length=20
            ),
        ),
        migrations.AlterField(
            model_name="billingrule",
            name="only_unknown",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="billingrule",
            name="valid_from",
            field=models.DateTimeField(blank=True, null=True, verbose_name="from"),
        ),
        migrations.AlterField(
            model_name="plan",
            name="agent",
            field=models.CharField(max_length=256),
        ),
        migrations.AlterField(
            model_name="plan",
            name="is_default",
            field=models.BooleanField(default=False, verbose_name="default"),
        ),
        migrations.AlterField(
            model_name="plan",
            name="monthly_fee_usd",
            field=models.DecimalField(
                blank=True,
                decimal_places=2,
                max_digits=10,
                null=True,
                validators=[django.core.validators.MinValueValidator(0)],
                verbose_name="fee",
            ),
        ),
        migrations.AlterField(
            model_name="plan",
            name="usage_billed",
            field=models.BooleanField(default=False),
        ),
        migrations.AlterField(
            model_name="seat",
            name="monthly_fee_usd",
            field=models.DecimalField(
                decimal_places=2,
                max_digits=10,
                validators=[django.core.validators.MinValueValidator(0)],
                verbose_name="fee",
            ),
        ),
        migrations.AlterConstraint(
            model_name="billingrule",
            name="only_a_person_is_overruled",
            constraint=models.CheckConstraint(
                condition=models.Q(("user__isnull", False), ("only_unknown", True), _connector="OR"),
                name="only_a_person_is_overruled",
                violation_error_message="A rule for everyone can only cover unknown billing. Choose a person.",
            ),
        ),
    ]
