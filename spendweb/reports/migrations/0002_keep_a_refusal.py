from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reports", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="weeklymail", name="refusal_code", field=models.PositiveSmallIntegerField(null=True)
        ),
    ]
