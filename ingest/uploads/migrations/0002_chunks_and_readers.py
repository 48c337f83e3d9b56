import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("uploads", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RenameModel("Piece", "UploadChunk"),
        migrations.CreateModel(
            name="ReaderVersion",
            fields=[
                ("source", models.TextField(primary_key=True, serialize=False)),
                ("version", models.IntegerField()),
            ],
        ),
        migrations.RemoveIndex(
            model_name="uploadchunk",
            name="piece_unfinished",
        ),
        migrations.RemoveField(
            model_name="uploadchunk",
            name="available_at",
        ),
        migrations.AddField(
            model_name="upload",
            name="was_interrupted",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="collector_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="conflicts",
            field=models.IntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="held",
            field=models.IntegerField(db_default=0),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="is_unclaimed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="token_id",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="unknown_counts",
            field=models.IntegerField(db_default=0),
        ),
        migrations.AlterField(
            model_name="upload",
            name="route",
            field=models.TextField(
                choices=[
                    ("file", "File or sync"),
                    ("page", "Upload page"),
                    ("usage", "Usage records"),
                    ("otlp", "OTLP"),
                    ("connector", "Connector"),
                ]
            ),
        ),
        migrations.AlterField(
            model_name="uploadchunk",
            name="upload",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="uploads.upload"
            ),
        ),
        migrations.AddIndex(
            model_name="uploadchunk",
            index=models.Index(
                condition=models.Q(("state", "done"), _negated=True),
                fields=["state", "user", "id"],
                name="chunk_unfinished",
            ),
        ),
    ]
