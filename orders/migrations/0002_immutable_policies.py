from django.db import migrations

from audit.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("orders", "0001_initial")]

    operations = [refuse("orders_policyversion", "UPDATE", "DELETE")]
