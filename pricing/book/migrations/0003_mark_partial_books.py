from django.apps.registry import Apps
from django.db import migrations


def mark(apps: Apps, schema_editor: object) -> None:
    """A whole book is one that the build script wrote."""
    uploaded = apps.get_model("book", "Edition").objects.filter(uploaded=True)
    uploaded.exclude(credit__startswith="Built from genai-prices").update(is_partial=True)


class Migration(migrations.Migration):
    dependencies = [("book", "0002_cloud_regions_and_undo")]

    operations = [migrations.RunPython(mark, migrations.RunPython.noop)]
