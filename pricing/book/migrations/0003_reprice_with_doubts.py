from django.db import migrations


def upgrade(apps, schema_editor):
    editions = apps.get_model("book", "Edition").objects
    editions.filter(uploaded=True).exclude(credit__startswith="Built from genai-prices").update(is_partial=True)
    if editions.exists():
        # Regions, open models and gateways' names are priced by new rules, which no changed row would reach.
        apps.get_model("book", "Repricing").objects.create(cause="New pricing rules")


class Migration(migrations.Migration):
    dependencies = [("book", "0002_cloud_regions_and_undo")]

    operations = [migrations.RunPython(upgrade, migrations.RunPython.noop)]
