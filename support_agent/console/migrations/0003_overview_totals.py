import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0004_append_only_leaves"),
        ("console", "0002_search_indexes"),
    ]

    operations = [
        migrations.CreateModel(
            name="CountedSoFar",
            fields=[
                (
                    "id",
                    models.PositiveSmallIntegerField(default=1, primary_key=True, serialize=False),
                ),
                ("time_zone", models.CharField(max_length=100)),
                ("leaves", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="DayCounts",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("counts", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="StreamCounts",
            fields=[
                (
                    "stream",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="counts",
                        serialize=False,
                        to="audit.stream",
                    ),
                ),
                ("length", models.PositiveIntegerField()),
                ("counts", models.JSONField()),
            ],
        ),
    ]
